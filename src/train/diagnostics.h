#pragma once

#include <string>
#include <vector>

#include "model/model.h"
#include "train/console.h"
#include "train/run_output.h"

// What dlrm_main.py's debugging flags ask for.

namespace hotrow {

/// The names of the files that these options write.
std::vector<std::string> diagnostic_files(const OutputOptions& options,
                                          const EmbeddingConfig& embedding);

/// --print_sharding_plan.
void print_tables(const EmbeddingConfig& embedding, const Optimizer& optimizer,
                  const std::string& device, Console& console);

/// --log_params: prints statistics of each dense tensor and its gradient, and saves both.
void log_parameters(const Model& model, Stream& stream, float gradient_scale,
                    const RunOutput& output, Console& console);

/// --collect_multi_hot_freqs_stats: how often training met each row.
class RowCounts {
 public:
  explicit RowCounts(const EmbeddingConfig& embedding);

  void add(const Batch& batch);
  /// Writes the counts from before the multi-hot expansion, and from after it.
  void save(const EmbeddingTables& tables, Stream& stream, const RunOutput& output) const;

 private:
  std::vector<std::vector<double>> counts_;
};

}  // namespace hotrow
