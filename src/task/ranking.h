#pragma once

#include <span>

#include "task/metrics.h"

namespace hotrow {

/// A row of an evaluation that has a group, such as its user.
struct RankedRow {
  int64_t group;
  float output;
  float gain;  ///< Its label, at least 0.
};

/// A pair counts as the product of its rows' weights, and a tie as half of that. A label between 0
/// and 1 makes a row part positive and part negative. Rows come in ascending order of their
/// outputs.
class AucSum {
 public:
  void add(float output, double label, double weight);
  std::optional<double> auc() const;

 private:
  float output_ = 0;
  double positives_ = 0, negatives_ = 0, wins_ = 0;
  double tied_positives_ = 0, tied_negatives_ = 0;
};

constexpr const char* kGroupedAuroc = "grouped_auroc";
constexpr const char* kGroups = "groups";
constexpr const char* kMrr = "mrr";
/// The cut-off follows.
constexpr const char* kNdcgAt = "ndcg@";

/// Adds NDCG at `cutoff` and MRR, and with `has_auc` the grouped AUC. See docs/guides/labels.md.
void add_ranking_figures(std::vector<RankedRow> rows, int64_t cutoff, bool has_auc,
                         Metrics& metrics);

}  // namespace hotrow
