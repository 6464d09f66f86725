#pragma once

#include "train/run.h"
#include "train/shared_scratch.h"

namespace hotrow {

/// What --time_budget does after a run's own model: it trains more, each with one setting changed
/// from the best so far, and averages the best of them. They all read the run's parsed data, and
/// only one is in memory at a time. All ranks call each method together.
class Search {
 public:
  using MakeWorkspace = std::function<std::unique_ptr<Workspace>(const Settings&, Console&)>;

  /// When the run's own model must stop training, in seconds since its start.
  static std::optional<double> first_deadline(const Settings& settings);

  /// Takes the trained model of `run` as its first trial. The caller may then free its workspace.
  Search(const Run& run, const TrainSummary& summary, double seconds_training);

  /// Trains until the time is used up, and returns a run of the averaged model, which lasts as long
  /// as this does. `summary` gets its validation and the trials.
  Run finish(const MakeWorkspace& make_workspace, TrainSummary& summary);

 private:
  struct Tried {
    Trial trial;
    Settings settings;
    std::optional<Metrics> val;
    std::vector<float> outputs;  ///< On validation rows. Empty once it cannot become a member.
  };

  Path directory_of(size_t trial) const { return scratch_.path() / std::to_string(trial); }
  /// Saves and scores a trained model. False after a signal.
  bool keep(const Run& run, const TrainSummary& summary, double seconds);
  /// The best settings, with the next change that is allowed, and a new seed.
  Settings next_settings();
  bool try_settings(const Settings& settings, double deadline, const MakeWorkspace& make_workspace);
  /// The trials that are still kept, the best first.
  std::vector<size_t> ranking() const;
  std::vector<size_t> choose_members(const TrainSummary& summary) const;
  void print_trials() const;

  Run base_;  ///< Its workspace may be gone.
  SharedScratch scratch_;
  std::vector<Tried> tried_;
  std::vector<float> labels_;  ///< Of those validation rows.
  size_t changes_ = 0;
  double seconds_to_keep_ = 0;
  Settings final_settings_;
  std::unique_ptr<Workspace> final_work_;
};

}  // namespace hotrow
