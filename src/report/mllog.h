#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/console.h"
#include "spec/settings.h"

namespace hotrow {

/// MLPerf's events, in the order of MLCommons' dlrm_main.py. Epochs are those done so far.
class Mllog {
 public:
  /// All ranks say that they have started.
  explicit Mllog(Console& console);

  /// Starts the run's clock, so it comes before the data is opened.
  void start_run(const Settings& settings);
  void count_training_rows(int64_t rows);
  void start_epoch(int64_t epochs);
  void end_epoch(int64_t epochs);
  void start_validation(double epochs);
  void end_validation(double epochs, std::optional<double> auroc, int64_t rows);
  /// Only the first call counts.
  void end_run(double epochs, bool has_reached_target);

 private:
  void point(const char* key, const nlohmann::json& value);

  Console& console_;
  bool has_counted_validation_ = false;
  bool has_ended_ = false;
};

}  // namespace hotrow
