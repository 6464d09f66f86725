#pragma once

#include <absl/functional/function_ref.h>

#include <cmath>
#include <mutex>

#include "features/columns.h"
#include "features/id_map.h"
#include "features/usual_values.h"

namespace hotrow {

/// What some rows hold in the column of one sparse feature.
struct ColumnTally {
  struct UnknownValue {
    uint64_t lot = 0;
    int64_t id = 0;
    std::string text;  ///< As the data has it. Empty if that is not known.
  };

  int64_t rows = 0, missing = 0;
  int64_t ids = 0, unknown = 0;  ///< Without missing ones, and without a number's buckets.
  /// Some hundreds of the unknown ones, drawn evenly: those with the lowest lots.
  std::vector<UnknownValue> unknown_sample;
  int64_t numbers = 0, too_low = 0, too_high = 0;
  double least = INFINITY, most = -INFINITY;
  int64_t logs = 0;
  double log_sum = 0, log_squares = 0;

  UsualValues shares() const;
};

/// Counts each feature's missing, unknown and out-of-range values, over every row that it is given.
/// Threads may add rows at once.
class ColumnWatch {
 public:
  /// Spells an id of a row of the batch. It is asked of few.
  using TextOf = absl::FunctionRef<std::string(int64_t feature, int64_t row, int64_t id)>;

  /// `columns` is null for Criteo's rows. An id is unknown unless it has one of its table's first
  /// `known_rows`, which are by default all.
  ColumnWatch(const Columns* columns, const IdMap& ids, std::vector<int64_t> known_rows = {});

  /// Replaces the batch's ids with table rows, and counts them. Batches with different values of
  /// `place` are sampled independently.
  void map_ids(Batch& batch, uint64_t place, TextOf text_of);
  /// Counts the numbers and times of a row of a table's raw words, and of the rows that follow it
  /// at every `width` words.
  void add_numbers(std::span<const int64_t> words, int64_t width,
                   const std::vector<bool>& repeats = {});

  /// Counts the rows of another watch too. Like tallies(), not while rows are being added.
  void absorb(const ColumnWatch& other);
  void clear() { std::ranges::fill(tallies_, ColumnTally()); }

  /// Without, it only counts.
  bool samples_unknown_values = true;

  const std::vector<ColumnTally>& tallies() const { return tallies_; }
  /// Null for Criteo's rows.
  const Column* column(int64_t feature) const {
    return columns_ == nullptr ? nullptr : &columns_->used[feature];
  }

 private:
  const Columns* columns_;
  const IdMap& ids_;
  std::vector<int64_t> known_rows_;
  std::vector<ColumnTally> tallies_;
  std::vector<std::mutex> locks_;
};

/// As data of this Dataset::id_form() writes it.
std::string criteo_id_text(int64_t id, std::string_view id_form);

}  // namespace hotrow
