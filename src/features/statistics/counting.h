#pragma once

#include "data/mapped_rows.h"
#include "features/statistics/id_statistics.h"

namespace hotrow {

struct CountingOptions {
  int64_t most_bytes = 0;  ///< Of the statistics. Beyond it, the rarest ids and pairs are left out.
  RankingOptions ranking;  ///< Its memory, its directory and its pause.
};

/// Statistics of the plan that have counted no row yet.
IdStatistics empty_statistics(StatisticsPlan plan, const Schema& schema);

/// About what share of these rows `statistics` has counted.
double share_counted(const IdStatistics& statistics, const Dataset& train);
/// The same for rows with other columns than the counted ones had. It can tell only where new rows
/// would often have new ids or pairs, which is also where counting a row twice does harm.
bool knows_all_ids(const IdStatistics& statistics, const Dataset& train);

/// Adds the rows, with slots for their new ids and pairs as far as there is room.
void count_rows(IdStatistics& statistics, const Dataset& train, const Labels& labels,
                const CountingOptions& options);

/// As they were before they counted these rows. Nothing if they had counted no others.
std::optional<IdStatistics> without_rows(IdStatistics statistics, const Dataset& rows,
                                         const Labels& labels);

/// The inputs of the rows that the statistics have counted, which must not see their own labels.
/// They lie in two nameless files, so their memory does not grow with the data.
class TrainingStatistics {
 public:
  /// Leaves `statistics` as it found them.
  static std::vector<File> make_files(IdStatistics& statistics, const Dataset& train,
                                      const Labels& labels, const RankingOptions& options);

  TrainingStatistics(std::span<const File> files, int64_t inputs);

  /// Appends the inputs to the dense features of a batch of these rows.
  void add_inputs(std::span<const int64_t> rows, Batch& batch) const;

 private:
  MappedRows places_;  ///< Of each row, in `values_`.
  MappedRows values_;
};

}  // namespace hotrow
