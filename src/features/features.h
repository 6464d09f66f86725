#pragma once

#include "data/batch.h"
#include "features/events/event_data.h"

namespace hotrow {

struct UserAndItem {
  int64_t user = kMissingId, item = kMissingId;
};

/// Turns raw rows into a model's inputs.
struct Features {
  explicit Features(Columns of, EventData with = {})
      : columns(std::move(of)), layout(columns), joined(std::move(with)) {}

  /// `list_ids` is what the rows' ListWords point into.
  void fill(std::span<const int64_t* const> rows, const int64_t* list_ids, Batch& batch) const;
  /// The same for rows of which only the user and the item are known. Either may be kMissingId.
  void fill(std::span<const UserAndItem> keys, Batch& batch) const;
  /// The events that a row's history has, for a column of Source::kEvents.
  std::span<const Event> history(const int64_t* row, const Column& column) const {
    return joined.events.before(row[layout.user], std::bit_cast<double>(row[layout.time]),
                                column.history_length);
  }

  Columns columns;
  RawLayout layout;
  EventData joined;
  bool has_weights = false;
  bool has_groups = false;
  double weight_scale = 1;
};

/// A vector's scaled values are kept within this of 0, so that one outlier cannot derail training.
constexpr float kLargestVectorValue = 100;
/// The id in the bag of a vector that is not missing.
constexpr int64_t kVectorId = kFirstDerivedId;

/// The ids in each bag of a column that is not a list, and the most in a history.
int64_t bag_length(const Column& column);

}  // namespace hotrow
