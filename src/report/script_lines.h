#pragma once

#include <memory>

#include "base/console.h"
#include "spec/settings.h"
#include "task/metrics.h"

namespace hotrow {

/// The lines that a preset's script would print, for the programs that read its logs. This base is
/// a run with no preset. Epochs are those done so far.
class ScriptLines {
 public:
  /// All ranks call it.
  static std::unique_ptr<ScriptLines> of(const std::optional<Preset>& preset, Console& console);
  virtual ~ScriptLines() = default;

  /// Whether each step's loss is wanted, and bars that are drawn as tqdm draws them.
  virtual bool follows_each_step() const { return false; }

  virtual void before_data(const Settings& /*settings*/, int /*ranks*/) {}
  virtual void before_training(int64_t /*rows*/) {}
  virtual void before_epoch(int64_t /*epochs*/) {}
  virtual void after_step(double /*loss*/) {}
  virtual void throughput(int64_t /*step*/, int64_t /*samples*/, double /*overall*/,
                          double /*recent*/) {}
  virtual void after_steps(double /*seconds*/) {}
  /// `steps_in_epoch` is 0 unless the epoch is still going.
  virtual void before_validation(double /*epochs*/, int64_t /*steps_in_epoch*/) {}
  virtual void after_validation(double /*epochs*/, const Metrics& /*metrics*/) {}
  virtual void reached_target(double /*epochs*/) {}
  virtual void after_epoch(int64_t /*epochs_before*/) {}
  virtual void after_training(double /*epochs*/) {}
  virtual void after_test(const Metrics& /*metrics*/) {}
};

}  // namespace hotrow
