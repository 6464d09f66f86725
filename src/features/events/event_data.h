#pragma once

#include "features/events/event_log.h"
#include "features/id_map.h"
#include "features/raw_rows.h"

namespace hotrow {

/// What hashed ids stand for.
using IdTexts = absl::flat_hash_map<int64_t, std::string>;

/// The raw values that each user or each item has in the columns of one Source.
struct SideTable {
  /// With no rows yet.
  SideTable(const Columns& columns, Source source);

  /// Replaces the row that this id may have. Its lists must already point into `list_ids`.
  void set_row(int64_t id, std::span<const int64_t> values);
  /// All are missing for an id that it lacks.
  const int64_t* values_of(int64_t id) const;

  std::vector<int64_t> slots;  ///< Of its columns, among the model's.
  std::vector<int64_t> ids;
  std::vector<int64_t> words;  ///< A row of missing values, and then one for each of `ids`.
  std::vector<int64_t> list_ids = {kMissingId};
  absl::flat_hash_map<int64_t, int64_t> rows;  ///< In `words`, by id.
  IdTexts texts;
};

/// What a model adds to a row by its user and its item. Copies share the data.
struct EventData {
  std::shared_ptr<const SideTable> users, items;  ///< Null for a model without.
  EventLog events;
  // Only a next-item model has these two.
  std::shared_ptr<const IdTexts> user_texts;
  std::shared_ptr<const std::vector<int64_t>> item_counts;  ///< As in Catalogue.

  /// Fills in the side tables' columns of some raw rows.
  void join(const Columns& columns, std::span<int64_t> words) const;
  /// What the ListWords of a column point into, where those of the row's own point into `own`.
  const int64_t* lists_of(const Column& column, const int64_t* own) const {
    if (column.source == Source::kUserData) return users->list_ids.data();
    return column.source == Source::kItemData ? items->list_ids.data() : own;
  }
  /// Gives the vocabularies the texts that the side tables have.
  void name_ids(IdMap& ids) const;
};

/// Finds the events among raw rows.
class EventFilter {
 public:
  explicit EventFilter(const Columns& columns);

  /// Nothing for a row that lacks its user, its item or its time, or whose first label is a binary
  /// one and not positive.
  std::optional<Event> event_of(const int64_t* row);
  /// Says how many rows lacked one of the three, or nothing if none did.
  std::string note(const std::string& files) const;

 private:
  const Columns& columns_;
  RawLayout layout_;
  std::optional<int64_t> label_;
  int64_t incomplete_ = 0;
};

}  // namespace hotrow
