#pragma once

#include <absl/functional/function_ref.h>

#include "data/dataset.h"

namespace hotrow {

/// Keeps a training row's own label out of its statistics. Rows are divided into parts, and a row
/// sees only the other parts. With a time column the parts are periods, and it sees only the
/// earlier ones.
class RowParts {
 public:
  explicit RowParts(const Dataset& train);

  bool are_periods() const { return are_periods_; }
  int64_t count() const { return are_periods_ ? std::ssize(starts_) + 1 : kFolds; }
  /// Of a batch's row `place`, which is row `row` of the data.
  int64_t of(const Batch& batch, int64_t place, int64_t row) const;

  /// Calls `emit` for each part while the totals have only what that part may see. They have all
  /// rows before and after, and change(part, sign) adds a part to them or takes it out.
  void visit(const auto& change, const auto& emit) const {
    for (int64_t part = 0; are_periods_ && part < count(); ++part) change(part, -1);
    for (int64_t part = 0; part < count(); ++part) {
      if (!are_periods_) change(part, -1);
      emit(part);
      change(part, 1);
    }
  }

 private:
  static constexpr int64_t kFolds = 16;

  bool are_periods_ = false;
  std::vector<double> starts_;  ///< Of the periods after the first.
};

/// Gives `visit` batches of up to `most` rows, spread evenly over the data, with their numbers.
void scan_rows(const Dataset& data, int64_t most,
               absl::FunctionRef<void(const Batch&, std::span<const int64_t> rows)> visit);

}  // namespace hotrow
