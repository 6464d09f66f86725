#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/file.h"
#include "report/html/chart.h"
#include "task/metrics.h"

namespace hotrow {

/// What a run has written so far. Runs of earlier releases have no details, which are then empty.
struct SavedRun {
  using Figures = std::vector<std::pair<std::string, double>>;
  struct Rank {
    int64_t table_bytes, dense_bytes, batch_bytes, cached_rows;
  };
  struct Table {
    std::string feature;
    int64_t rows, bytes;
    std::string place;
  };
  struct Scores {
    std::string label;
    std::string task;
    std::vector<ScoreBand> bands;

    bool are_probabilities() const { return task == "binary" || task == "multiclass"; }
  };

  static SavedRun read(const Path& directory);

  std::string name;
  std::string ending;  ///< Empty while the run goes on, and if it was killed.
  /// By names such as "val/auroc", over the epochs.
  std::map<std::string, std::vector<ChartPoint>> curves;
  /// By the names of summary.json: the final ones, or while it is going the latest.
  std::map<std::string, double> figures;
  std::vector<std::string> warnings;
  Figures feature_worth;
  std::string worth_metric = "AUC";
  /// Each label's figures on the validation set, and each trial's of --time_budget, by its name.
  std::vector<std::pair<std::string, Figures>> labels, trials;

  std::string hardware, precision;
  std::map<std::string, std::string> options;
  std::vector<Rank> ranks;
  std::vector<Table> tables;
  Figures step_seconds;
  std::vector<Scores> scores;  ///< On the validation set, or without one on the test set.
};

/// Whether any run has validated or tested this figure.
bool has_figure(const std::vector<SavedRun>& runs, const std::string& figure);
/// The cutoffs, such as "@10", at which any run has a figure such as "ndcg".
std::set<std::string> cutoffs_of(const std::vector<SavedRun>& runs, const std::string& figure);
/// A figure's name for a reader: "NDCG@10" for "ndcg@10".
std::string title_of(const std::string& figure);

}  // namespace hotrow
