#include "features/parsed_table.h"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "base/text.h"
#include "data/table/table_scan.h"

namespace hotrow {
namespace {

enum CacheFile { kRowFile, kListFile, kTextFile, kCacheFiles };
enum CacheFact { kDescription, kHasWeights, kHasGroups, kFirstList };

/// Enough that a bucket's edge is within a fraction of a percent of its quantile.
constexpr int64_t kRowsFitted = 1 << 18;

class CacheWriter {
 public:
  CacheWriter(const Columns& columns, const Path& directory)
      : columns_(columns), layout_(columns), lists_(columns.used.size()) {
    for (int file = 0; file < kCacheFiles; ++file)
      cache_.files.push_back(File::temporary(directory));
  }

  void note_columns(const Selection& selection) {
    has_weights_ |= selection.has(layout_.weight);
    has_groups_ |= selection.has(layout_.group);
  }

  void append(RawRows& raw) {
    for (size_t slot = 0; slot < columns_.used.size(); ++slot) {
      const Column& column = columns_.used[slot];
      if (column.role != Role::kList && column.role != Role::kVector) continue;
      for (int64_t row = 0; row < raw.rows; ++row) {
        int64_t& word = raw.words[row * layout_.width + slot];
        lists_[slot].add(ListWord::count(word));
        if (column.source == Source::kRow) word += ListWord::of(list_ids_, 0);
      }
    }
    list_ids_ += std::ssize(raw.list_ids);
    cache_.files[kRowFile].append(std::as_bytes(std::span(raw.words)));
    cache_.files[kListFile].append(std::as_bytes(std::span(raw.list_ids)));
    cache_.files[kTextFile].append(raw.texts);
  }

  TableCache finish(const std::string& description) {
    cache_.facts = {description, has_weights_ ? "yes" : "", has_groups_ ? "yes" : ""};
    for (const BagMeter& meter : lists_) {
      const BagLengths list = meter.lengths();
      cache_.facts.push_back(
          fmt::format("{} {} {} {}", list.mean, list.densest_mean, list.longest, list.excess));
    }
    return std::move(cache_);
  }

 private:
  const Columns& columns_;
  RawLayout layout_;
  TableCache cache_;
  std::vector<BagMeter> lists_;
  int64_t list_ids_ = 0;
  bool has_weights_ = false;
  bool has_groups_ = false;
};

/// Where a label is a constant, or is nothing like the one that a saved model was scaled for.
std::optional<std::string> note_on_values(const Column& column, std::span<const double> values,
                                          std::span<const double> weights, bool is_saved) {
  if (std::ranges::min(values) == std::ranges::max(values)) {
    return fmt::format(
        "Note: the label {} has one value only in the training rows, so a model can learn only to "
        "predict that value.",
        quote(column.name));
  }
  if (!is_saved) return std::nullopt;
  const Label& saved = column.label;
  const Label fresh = Task::of(column.name, saved)->fitted(values, weights, false);
  if (std::abs(std::log(fresh.scale / saved.scale)) < std::log(4) &&
      std::abs(fresh.center - saved.center) < 2 * saved.scale)
    return std::nullopt;
  return fmt::format(
      "Note: the label {} has the centre {:.4g} and the scale {:.4g}, and the saved model was "
      "trained with {:.4g} and {:.4g}. If its unit has changed, convert it or train a new model, "
      "since predictions will be poor.",
      quote(column.name), fresh.center, fresh.scale, saved.center, saved.scale);
}

}  // namespace

std::string describe_files(const std::vector<TableSource>& files) {
  if (files.size() == 1) return files[0].name;
  return fmt::format("{} files, {} to {}", files.size(), files.front().name, files.back().name);
}

TableCache parse_table(const std::vector<TableSource>& files, const Columns& columns,
                       const TableParsing& parsing) {
  CacheWriter writer(columns, parsing.cache_dir);
  int64_t total = 0;
  for (const TableSource& source : files) total += source.stored_bytes();
  int64_t done = 0;
  for (const TableSource& source : files) {
    const auto file = TableFile::open(source, used_names(columns));
    if (!file->note().empty()) parsing.note(file->note());
    const Selection selection = select_columns(*file, columns, parsing.purpose);
    writer.note_columns(selection);
    file->select(selection);
    scan_blocks(
        *file,
        [&](const RowBlock& block) {
          RawRows raw = encode_rows(block, columns, parsing.purpose);
          parsing.joined.join(columns, raw.words);
          return raw;
        },
        [&](RawRows& raw) {
          for (const auto& [row, message] : raw.bad_rows) parsing.bad_rows.add(message);
          writer.append(raw);
          parsing.progress(done + file->stored_bytes_read(), total);
          return true;
        });
    done += file->stored_bytes_read();
  }
  TableCache cache = writer.finish(describe_files(files));
  if (cache.files[kRowFile].size() > 0) return cache;
  throw DataError(
      "{}: there is no row that can be read. {}", describe_files(files),
      parsing.bad_rows.count > 0 ? parsing.bad_rows.first : "Check that it is the right file.");
}

ParsedTable::ParsedTable(const TableCache& cache, const Columns& columns, EventData joined)
    : features_(columns, std::move(joined)),
      schema_(columns.schema()),
      rows_(MappedFile(cache.files[kRowFile]), features_.layout.width * int64_t{sizeof(int64_t)}),
      list_ids_(cache.files[kListFile]),
      texts_(cache.files[kTextFile]),
      description_(cache.facts[kDescription]) {
  features_.has_weights = !cache.facts[kHasWeights].empty();
  features_.has_groups = !cache.facts[kHasGroups].empty();
  for (size_t i = kFirstList; i < cache.facts.size(); ++i) {
    std::istringstream fact(cache.facts[i]);
    fact.imbue(std::locale::classic());
    BagLengths& list = lists_.emplace_back();
    fact >> list.mean >> list.densest_mean >> list.longest >> list.excess;
  }
}

BagLengths ParsedTable::bag_lengths(int64_t feature) const {
  const Column& column = columns().used[feature];
  return column.role == Role::kList && column.source != Source::kEvents ? lists_[feature]
                                                                        : bag_length(column);
}

void ParsedTable::read(std::span<const int64_t> rows, Batch& batch) const {
  thread_local std::vector<const int64_t*> starts;
  starts.clear();
  for (const int64_t row : rows) {
    rows_.prefetch(row);
    starts.push_back(words(row));
  }
  features_.fill(starts, list_ids(), batch);
  // A scan may pass over the rows that are held out.
  if (rows.size() > 16 && std::ranges::is_sorted(rows))
    rows_.scanned(rows.front(), rows.back() + 1);
}

int64_t ParsedTable::count_ids(std::span<const int64_t> rows, int64_t feature) const {
  const Column& column = columns().used[feature];
  if (column.role != Role::kList) return std::ssize(rows) * bag_length(column);
  int64_t ids = 0;
  for (const int64_t row : rows) {
    ids += column.source == Source::kEvents ? std::ssize(features_.history(words(row), column))
                                            : ListWord::count(words(row)[feature]);
  }
  return ids;
}

void ParsedTable::scan(absl::FunctionRef<void(const int64_t*)> visit) const {
  for (int64_t row = 0; row < rows(); ++row) {
    visit(words(row));
    rows_.scanned(row, row + 1);
  }
}

TableCache ParsedTable::part(const TableCache& cache, absl::FunctionRef<bool(double)> is_in,
                             std::string description, const Path& directory) const {
  TableCache own{.facts = cache.facts};
  own.facts[kDescription] = std::move(description);
  File& file = own.files.emplace_back(File::temporary(directory));
  std::vector<int64_t> block;
  scan([&](const int64_t* row) {
    if (is_in(std::bit_cast<double>(row[features_.layout.time])))
      block.insert(block.end(), row, row + features_.layout.width);
    if (block.size() < 1 << 16) return;
    file.append(std::as_bytes(std::span(block)));
    block.clear();
  });
  file.append(std::as_bytes(std::span(block)));
  for (const CacheFile shared : {kListFile, kTextFile})
    own.files.push_back(
        File::open(fmt::format("/proc/self/fd/{}", cache.files[shared].descriptor())));
  return own;
}

double ParsedTable::vector_scale(std::span<const int64_t> rows, int64_t slot) const {
  const Column& column = columns().used[slot];
  std::vector<double> sizes;
  std::vector<float> values(column.vector_size);
  for (const int64_t row : rows) {
    const int64_t word = words(row)[slot];
    if (ListWord::count(word) == 0) continue;
    std::memcpy(values.data(),
                features_.joined.lists_of(column, list_ids()) + ListWord::first(word),
                values.size() * sizeof(float));
    double squares = 0;
    for (const double value : values) squares += value * value;
    if (squares > 1e-60) sizes.push_back(std::sqrt(squares / column.vector_size));
  }
  if (sizes.empty()) return 1;
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
  return sizes[sizes.size() / 2];
}

DataClock ParsedTable::clock() const {
  if (columns().time.empty()) return {};
  return {rows(), [&](int64_t row) { return time_of(row); },
          !columns().time_spelling.time_format.empty()};
}

void ParsedTable::fit_transforms(const RowSubset& training, const Columns& saved, bool follows) {
  const std::vector<int64_t> sample = training.sample(kRowsFitted);
  run_parallel_tasks(std::ssize(columns().used), [&](int64_t slot) {
    Column& column = features_.columns.used[slot];
    const bool is_saved = saved.twin_of(column) != nullptr;
    if (column.role == Role::kVector && !is_saved)
      column.transform.scale = vector_scale(sample, slot);
    if (!column.is_dense()) return;
    std::vector<double> values(sample.size());
    std::ranges::transform(sample, values.begin(),
                           [&](int64_t row) { return number(row, static_cast<int>(slot)); });
    NumberTransform& transform = column.transform;
    if (!is_saved || !transform.varies()) {
      NumberTransform fitted = NumberTransform::fit(values);
      if (!is_saved || fitted.varies()) return void(transform = std::move(fitted));
    }
    const bool is_clock = column.role == Role::kTime || column.name == columns().time;
    if (follows) transform = transform.following(std::move(values), is_clock);
  });
}

std::vector<std::string> ParsedTable::fit_labels(const RowSubset& training, const Columns& saved) {
  const std::vector<int64_t> sample = training.sample(kRowsFitted);
  std::vector<std::string> notes;
  for (int slot = 0; slot < std::ssize(columns().used); ++slot) {
    Column& column = features_.columns.used[slot];
    if (column.role != Role::kLabel) continue;
    const bool keeps_scales = saved.twin_of(column) != nullptr;
    std::vector<double> values, weights;
    double total = 0, present = 0;
    int64_t overruled = 0;
    for (const int64_t row : sample) {
      const double weight =
          features_.has_weights ? features_.weight_scale * number(row, features_.layout.weight) : 1;
      const double value = RawLayout::label(words(row), slot, column);
      total += weight;
      if (std::isnan(value)) continue;
      overruled += number(row, slot) > value ? 1 : 0;
      present += weight;
      values.push_back(value);
      weights.push_back(weight);
    }
    const auto note = [&](int64_t rows, const std::string& what, const std::string& outcome) {
      if (rows == 0) return;
      notes.push_back(fmt::format("Note: the label {} is {} in {}{} of the {} training rows. {}",
                                  quote(column.name), what,
                                  std::ssize(sample) < training.size() ? "about " : "",
                                  format_count(rows * training.size() / std::ssize(sample)),
                                  format_count(training.size()), outcome));
    };
    if (present == 0 && !keeps_scales) {
      throw DataError("{}: the training rows all lack the label {}. Fill it in, or leave it out.",
                      description_, quote(column.name));
    }
    note(std::ssize(sample) - std::ssize(values), "missing",
         "It is learned from the rows that have it.");
    note(overruled, "1 without a click",
         "--multi_task esmm counts those as 0. It takes the first label for the click, so check "
         "their order.");
    if (present == 0) continue;
    Label& label = column.label;
    if (const auto said = note_on_values(column, values, weights, keeps_scales))
      notes.push_back(*said);
    label.loss_factor = 1;
    label = Task::of(column.name, label)->fitted(values, weights, keeps_scales);
    label.loss_factor *= total / present;
    note(std::ranges::count_if(values,
                               [&](double y) { return y < label.lowest || y > label.highest; }),
         fmt::format("far from its other values, beyond {:.4g} or {:.4g},", label.lowest,
                     label.highest),
         "Training clips those values to these limits, so that they cannot derail it.");
  }
  return notes;
}

void ParsedTable::scale_weights(const RowSubset& training) {
  if (!features_.has_weights) return;
  double sum = 0;
  for (int64_t row = 0; row < rows(); ++row) {
    if (training.contains(row)) sum += number(row, features_.layout.weight);
    rows_.scanned(row, row + 1);
  }
  if (sum < 1e-200)
    throw DataError("{}: every training row has the weight 0. Check --weight_column.",
                    description_);
  features_.weight_scale = static_cast<double>(training.size()) / sum;
}

std::vector<int64_t> ParsedTable::sample_words(const RowSubset& rows, int64_t most) const {
  std::vector<int64_t> sample;
  for (const int64_t row : rows.sample(most))
    sample.insert(sample.end(), words(row), words(row) + features_.layout.width);
  return sample;
}

void ParsedTable::name_ids(IdMap& ids) const {
  IdMap::Texts& texts = ids.texts();
  texts.resize(ids.vocabularies().size());
  for (size_t feature = 0; feature < texts.size(); ++feature)
    texts[feature].resize(ids.vocabularies()[feature].size());
  int64_t entries = 0;
  for_each_text(texts_.text(), [&](const TextHead& head, std::string_view text) {
    if (++entries % (1 << 20) == 0) texts_.drop_pages();
    if (head.feature >= std::ssize(texts) || ids.owner_of(head.feature) != head.feature) return;
    const int64_t place = ids.row_of(head.feature, head.id) - IdMap::kFirstIdRow;
    if (place >= 0) texts[head.feature][place] = text;
  });
  texts_.drop_pages();
  features_.joined.name_ids(ids);
}

void ParsedTable::name_users(IdTexts& texts) const {
  for_each_text(texts_.text(), [&](const TextHead& head, std::string_view text) {
    if (head.feature == features_.layout.user) texts.try_emplace(head.id, text);
  });
}

}  // namespace hotrow
