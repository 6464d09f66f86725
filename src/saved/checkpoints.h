#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/console.h"
#include "saved/data_digest.h"
#include "saved/model_files.h"

namespace hotrow {

/// All that a run needs to go on, but for its weights and their optimiser state.
struct TrainingState {
  static constexpr int64_t kVersion = 1;
  /// Its key in `fixed`.
  static constexpr const char* kAveraging = "--average_weights";

  StepState step;
  int64_t epoch = 0;
  int64_t steps_in_epoch = 0;
  /// step.samples and step.loss_sum when the epoch began.
  int64_t samples_before_epoch = 0;
  double loss_before_epoch = 0;
  int64_t global_batch = 0;
  int64_t metrics_bytes = 0;  ///< Of metrics.jsonl. Later lines are of steps that will be redone.
  /// What decides the order of the data and the meaning of the optimiser's state, by name.
  std::map<std::string, std::string> fixed;
  std::string schedule;               ///< A description, to mention a change.
  std::vector<std::string> warnings;  ///< So far. A file may lack them.

  // A file of the first release lacks the rest.
  /// The options that the user wrote, but for those that cannot change the result.
  std::optional<std::map<std::string, std::string>> options;
  std::map<std::string, DataDigest> data;  ///< By split.
  /// The checksum of the best epoch so far, which lies within the checkpoint. Empty without one.
  std::string best_epoch;

  /// Nothing if it was written by a release that could not average weights.
  std::optional<bool> has_averages() const {
    if (!fixed.contains(kAveraging)) return std::nullopt;
    return fixed.at(kAveraging) == "true";
  }
};

struct Checkpoint {
  StartingPoint model;
  TrainingState state;
};

/// OUTPUT_DIR/checkpoints. All ranks call each method together.
class Checkpoints {
 public:
  static constexpr const char* kDirectoryName = "checkpoints";
  static constexpr const char* kEarlierName = "checkpoints.previous";
  /// Of the best epoch so far, both among the checkpoints and within each.
  static constexpr const char* kBestName = "best";

  Checkpoints(const Path& output_directory, int64_t kept, Job& job)
      : directory_(output_directory / kDirectoryName), kept_(kept), job_(job) {}

  /// The latest that is whole. Damaged ones are named, and if all are, that is an error.
  std::optional<Checkpoint> find_latest(Console& console) const;
  /// Removes the oldest beyond those to keep, once this one is whole. Returns its path. `best` is
  /// the directory of the best epoch so far, or empty.
  Path save(const Weights& model, Stream& stream, const IdMap& ids, SavedExtras extras,
            Manifest manifest, TrainingState state, const Path& best) const;
  /// Moves an earlier run's to kEarlierName, where --resume will not take them for this one's. They
  /// go once this run has saved something.
  void set_aside() const;

 private:
  /// By step.
  std::map<int64_t, Path> list() const;

  Path directory_;
  int64_t kept_;
  Job& job_;
};

}  // namespace hotrow
