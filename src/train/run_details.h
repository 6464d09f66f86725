#pragma once

#include "base/stopwatch.h"
#include "report/run_output.h"

namespace hotrow {

struct Run;

/// What `hotrow report` shows of a run beyond its metrics and its summary, kept up to date on the
/// disk while the run lasts.
class RunDetails {
 public:
  /// All ranks call it, before the others.
  void gather(const Run& run);
  const std::vector<MemoryPlan>& memory() const { return memory_; }
  void note_validation(const Metrics& metrics, const Worth& worth);
  /// Writes them if there is a new warning, or after some seconds. It may be called on every step.
  void refresh(const Run& run, const TrainSummary& summary);
  void write(const Run& run, const TrainSummary& summary);
  /// For a run that will have no summary.
  void end(const Run& run, const TrainSummary& summary, std::string ending);

 private:
  std::vector<MemoryPlan> memory_;  ///< By rank.
  std::vector<int64_t> cached_rows_;
  std::optional<Metrics> val_;
  Worth worth_;
  std::string ending_;
  std::optional<Stopwatch> since_written_;
  size_t warnings_written_ = 0;
};

}  // namespace hotrow
