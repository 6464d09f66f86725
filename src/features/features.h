#pragma once

#include "data/batch.h"
#include "features/raw_rows.h"

namespace hotrow {

/// Turns raw rows into a model's inputs.
struct Features {
  explicit Features(Columns of) : columns(std::move(of)), layout(columns) {}

  /// `list_ids` is what the rows' ListWords point into.
  void fill(std::span<const int64_t* const> rows, const int64_t* list_ids, Batch& batch) const;

  Columns columns;
  RawLayout layout;
  bool has_weights = false;
  bool has_groups = false;
  double weight_scale = 1;
};

/// The ids in each bag of a column that is not a list.
int64_t bag_length(const Column& column);

}  // namespace hotrow
