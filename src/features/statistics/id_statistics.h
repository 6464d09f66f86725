#pragma once

#include "features/id_map.h"
#include "task/labels.h"

// Counts and smoothed label means of ids and of their combinations, which a model gets as more
// dense inputs. docs/guides/tuning.md explains them, and docs/reference/model-format.md in full.

namespace hotrow {

/// One id of a sparse feature's bag.
struct StatisticKey {
  int64_t feature = 0;
  bool is_last = false;  ///< A number's own id comes last, and its finest bucket first.

  bool operator==(const StatisticKey&) const = default;
  int64_t id_in(const Batch& batch, int64_t row) const {
    const uint32_t* bag = &batch.offsets[feature * batch.rows + row];
    return bag[0] == bag[1] ? kMissingId : batch.ids[is_last ? bag[1] - 1 : bag[0]];
  }
};

struct Statistic {
  static constexpr size_t kMostKeys = 4;

  std::vector<StatisticKey> keys;
  double smoothing = 1;     ///< The prior counts as this many rows.
  double count_center = 0;  ///< The usual ln(1 + count).
};

/// What a mean is taken of: Task::target() for one output of one label.
struct StatisticTarget {
  int64_t label = 0, output = 0;
  bool is_rate = false;
  double prior = 0, deviation = 1;

  /// NaN if the row lacks the label.
  float of(const Labels& labels, const Batch& batch, int64_t row) const {
    const float value = batch.labels[row * labels.size() + label];
    return std::isnan(value) ? value : labels[label].target(value, output);
  }
};

struct StatisticsPlan {
  std::vector<Statistic> statistics;
  std::vector<StatisticTarget> targets;

  /// Of each statistic: its count, and a mean for each target.
  int64_t inputs_each() const { return 1 + std::ssize(targets); }
  int64_t inputs() const { return std::ssize(statistics) * inputs_each(); }
  /// The statistic of all keys but the last of this one, which has over two. It comes earlier.
  int64_t prefix_of(int64_t statistic) const;
  /// The distinct ones.
  std::vector<StatisticKey> keys() const;
  /// "user, item, user x item"
  std::string describe(const Schema& schema) const;
};

/// The statistics of all training rows. Each has a slot of totals for each id or pair that it
/// knows.
struct IdStatistics {
  /// Sums are whole numbers of this unit, so that their order does not matter, and taking rows out
  /// again leaves no trace of them.
  static constexpr double kUnit = 0x1p-20;
  static constexpr int64_t kUnknownSlot = IdMap::kRareRow;
  static constexpr int64_t kNoPair = -1;

  StatisticsPlan plan;
  IdMap ids;  ///< By sparse feature. An id's row is its slot.
  /// By statistic, from pair_key() to the slot. More than two ids are a pair of the last one and
  /// the others' slot.
  IdMap pairs;
  /// By statistic, [slots, totals_width()]: the rows, then for each target its weight and its sum.
  std::vector<std::vector<int64_t>> totals;
  int64_t least_count = 1;  ///< A slot with fewer rows counts as unknown.
  /// The lowest hashes of the counted rows and runs of rows, ascending. They tell if rows come
  /// again.
  std::vector<int64_t> fingerprints;

  static int64_t pair_key(int64_t first_row, int64_t second_row) {
    return first_row == kUnknownSlot || second_row == kUnknownSlot ? kNoPair
                                                                   : first_row << 32 | second_row;
  }
  int64_t totals_width() const { return 1 + 2 * std::ssize(plan.targets); }
  int64_t slots(int64_t statistic) const;
  /// About how much host memory it takes.
  int64_t bytes() const;

  /// Fills [statistics, rows] with each row's slots. The batch's ids are not yet table rows.
  /// Statistics of `unmapped_keys` keys get their pair_key() instead, and those of more are left
  /// out.
  void find_slots(const Batch& batch, std::vector<int64_t>& slots,
                  size_t unmapped_keys = Statistic::kMostKeys + 1) const;
  /// Writes inputs_each() values.
  void inputs_of(int64_t statistic, int64_t slot, float* inputs) const;
  /// Appends the inputs to the dense features of rows that were not counted.
  void add_inputs(Batch& batch) const;
};

/// Makes room for `more` values after each row's dense features, and returns how many it had.
int64_t widen_dense(Batch& batch, int64_t more);

}  // namespace hotrow
