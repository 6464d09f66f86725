#pragma once

#include <optional>

#include "data/dataset.h"

namespace hotrow {

/// Rows from all over a data set, copied to host memory. Ids are as the input has them.
class RowSample {
 public:
  /// Up to `count` of the first `among` rows, and fewer where bags are long. The same on every rank
  /// and for every seed. Empty if a row is bad: the pass that uses that row reports it.
  static std::optional<RowSample> draw(const Dataset& data, int64_t among, int64_t count);

  int64_t rows() const { return rows_; }
  /// It is made of runs of this many neighbours, which may resemble each other.
  int64_t run_rows() const { return run_rows_; }
  /// Splits it in two. Runs stay whole, or the halves would be more alike than the splits are.
  bool is_in_first_half(int64_t row) const { return row / run_rows_ % 2 == 0; }
  int64_t label_count() const { return label_count_; }

  float dense(int64_t row, int64_t feature) const { return dense_[row * dense_count_ + feature]; }
  float label(int64_t row, int64_t label) const { return labels_[row * label_count_ + label]; }
  float weight(int64_t row) const { return weights_.empty() ? 1 : weights_[row]; }
  std::span<const int64_t> bag(int64_t row, int64_t feature) const {
    const uint32_t* offset = &offsets_[feature][row];
    return {ids_[feature].data() + offset[0], offset[1] - offset[0]};
  }
  /// All bags of a feature, end to end.
  const std::vector<int64_t>& ids(int64_t feature) const { return ids_[feature]; }

 private:
  RowSample(const Schema& schema, int64_t run_rows);
  void append(const Batch& batch);

  int64_t rows_ = 0;
  int64_t run_rows_;
  int64_t dense_count_;
  int64_t label_count_;
  std::vector<float> dense_, labels_, weights_;
  std::vector<std::vector<uint32_t>> offsets_;
  std::vector<std::vector<int64_t>> ids_;
};

}  // namespace hotrow
