#include "features/events/windows.h"

namespace hotrow {
namespace {

static_assert(Catalogue::kFirstItem == IdMap::kFirstIdRow);

/// A batch may repeat any row of a side table, so only the longest bag bounds it.
BagLengths side_bag_lengths(const Features& features, int64_t slot) {
  const Column& column = features.columns.used[slot];
  if (column.role != Role::kList) return bag_length(column);
  const SideTable& table =
      *(column.source == Source::kUserData ? features.joined.users : features.joined.items);
  BagMeter meter;
  for (size_t at = slot - table.slots.front(); at < table.words.size(); at += table.slots.size())
    meter.add(ListWord::count(table.words[at]));
  BagLengths lengths = meter.lengths();
  lengths.excess = std::numeric_limits<int32_t>::max();
  return lengths;
}

class KeyRows final : public Dataset {
 public:
  KeyRows(Features features, std::vector<UserAndItem> keys)
      : features_(std::move(features)),
        schema_(features_.columns.schema()),
        keys_(std::move(keys)) {}

  const Schema& schema() const override { return schema_; }
  int64_t rows() const override { return std::ssize(keys_); }
  BagLengths bag_lengths(int64_t feature) const override {
    return side_bag_lengths(features_, feature);
  }
  std::string describe() const override { return "users and items"; }

  void read(std::span<const int64_t> rows, Batch& batch) const override {
    std::vector<UserAndItem> keys(rows.size());
    std::ranges::transform(rows, keys.begin(), [&](int64_t row) { return keys_[row]; });
    features_.fill(keys, batch);
  }

 private:
  Features features_;
  Schema schema_;
  std::vector<UserAndItem> keys_;
};

}  // namespace

Windows::Windows(Features features, std::vector<Window> windows, std::string description)
    : features_(std::move(features)),
      schema_(features_.columns.schema()),
      windows_(std::move(windows)),
      description_(std::move(description)) {
  BagMeter meter;
  for (int64_t row = 0; row < std::ssize(windows_); ++row) meter.add(std::ssize(steps(row)));
  lengths_ = {meter.lengths()};
  for (int64_t slot = 1; slot < std::ssize(schema_.sparse); ++slot)
    lengths_.push_back(side_bag_lengths(features_, slot));
}

std::span<const Event> Windows::steps(int64_t row) const {
  const std::span<const Event> events = windows_[row].events;
  return events.last(std::min(std::ssize(events), features_.columns.used[0].history_length));
}

int64_t Windows::count_ids(std::span<const int64_t> rows, int64_t feature) const {
  if (feature > 0) return Dataset::count_ids(rows, feature);
  int64_t ids = 0;
  for (const int64_t row : rows) ids += std::ssize(steps(row));
  return ids;
}

void Windows::read(std::span<const int64_t> rows, Batch& batch) const {
  std::vector<UserAndItem> users(rows.size());
  std::ranges::transform(rows, users.begin(),
                         [&](int64_t row) { return UserAndItem{windows_[row].user}; });
  features_.fill(users, batch);
  // Each row has one id for the item so far, and gets those of its steps instead.
  const int64_t more = count_ids(rows, 0) - batch.rows;
  batch.ids.erase(batch.ids.begin(), batch.ids.begin() + batch.rows);
  batch.ids.insert(batch.ids.begin(), batch.rows + more, 0);
  for (uint32_t& offset : std::span(batch.offsets).subspan(batch.rows + 1)) offset += more;
  batch.choice.next_items.clear();
  for (uint32_t done = 0, ids = 0; const int64_t row : rows) {
    for (const Event& event : steps(row)) batch.ids[ids++] = event.item;
    batch.offsets[++done] = ids;
    batch.choice.next_items.push_back(windows_[row].has_next ? windows_[row].next().item
                                                             : kMissingId);
  }
}

void add_training_windows(std::span<const Event> events, int64_t length,
                          std::vector<Window>& windows, int64_t first) {
  for (int64_t end = std::ssize(events) - 1; end >= std::max<int64_t>(first, 1); end -= length)
    windows.push_back({events.front().user, events.first(end), true});
}

Window window_before(const EventLog& log, const Event& event) {
  const std::span<const Event> all = log.of(event.user);
  return {event.user, {all.begin(), std::ranges::lower_bound(all, event, std::less())}, true};
}

std::unique_ptr<Dataset> rows_of_keys(Features features, std::vector<UserAndItem> keys) {
  return std::make_unique<KeyRows>(std::move(features), std::move(keys));
}

Catalogue make_catalogue(const Features& features, const IdMap& ids, std::vector<int64_t> counts) {
  counts.resize(ids.table_rows().front());
  Batch rows;
  if (features.joined.items) {
    std::vector<UserAndItem> items(Catalogue::kFirstItem);
    for (const int64_t id : ids.vocabularies().front()) items.push_back({.item = id});
    features.fill(items, rows);
    ids.apply(rows);
  }
  return {std::move(counts), std::move(rows)};
}

}  // namespace hotrow
