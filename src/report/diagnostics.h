#pragma once

#include <string>
#include <vector>

#include "base/console.h"
#include "model/model.h"
#include "report/run_output.h"

// What dlrm_main.py's debugging flags ask for.

namespace hotrow {

/// The names of the files that these options write.
std::vector<std::string> diagnostic_files(const OutputOptions& options,
                                          const EmbeddingConfig& embedding, int rank);

/// --log_params: prints statistics of each dense tensor and its gradient, and saves both. All
/// ranks call it.
void log_parameters(const Model& model, Stream& stream, float gradient_scale,
                    const RunOutput& output, Console& console);

/// --collect_multi_hot_freqs_stats: how often this rank's samples met each row.
class RowCounts {
 public:
  explicit RowCounts(const EmbeddingConfig& embedding);

  void add(const Batch& batch);
  /// Writes the counts from before the multi-hot expansion, and from after it.
  void save(const ModelConfig& model, int rank, const RunOutput& output) const;

 private:
  std::vector<std::vector<double>> counts_;
};

}  // namespace hotrow
