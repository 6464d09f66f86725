#include "task/ranking.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include "data/batch.h"

namespace hotrow {
namespace {

/// One group's rows, with the highest output first.
using Ranking = std::span<const RankedRow>;

/// The rows from `first` on that tie with it.
Ranking tied_from(Ranking rows, size_t first) {
  size_t end = first;
  while (end < rows.size() && rows[end].output == rows[first].output) ++end;
  return rows.subspan(first, end - first);
}

/// Tied rows share their gains evenly.
double ndcg_of(Ranking rows, size_t cutoff) {
  std::vector<double> best(std::min(cutoff, rows.size()));
  std::ranges::partial_sort_copy(rows | std::views::transform(&RankedRow::gain), best,
                                 std::greater());
  double reached = 0, ideal = 0;
  for (size_t place = 0; place < best.size();) {
    const Ranking tied = tied_from(rows, place);
    double gain = 0;
    for (const RankedRow& row : tied) gain += 1.0 * row.gain / tied.size();
    for (const size_t end = std::min(place + tied.size(), best.size()); place < end; ++place) {
      reached += gain / std::log2(place + 2);
      ideal += best[place] / std::log2(place + 2);
    }
  }
  return ideal > 0 ? reached / ideal : 0;
}

/// Of the first row with the group's highest gain, as the mean over all orders of tied rows.
double reciprocal_rank(Ranking rows) {
  const float top = std::ranges::max(rows, {}, &RankedRow::gain).gain;
  if (top == 0) return 0;
  for (size_t first = 0;; first += tied_from(rows, first).size()) {
    const Ranking tied = tied_from(rows, first);
    const auto hits = static_cast<double>(std::ranges::count(tied, top, &RankedRow::gain));
    if (hits == 0) continue;
    double mean = 0, none_yet = 1;
    for (size_t i = 0; none_yet > 0; ++i) {
      const double chance = hits / (tied.size() - i);
      mean += none_yet * chance / (first + i + 1);
      none_yet *= 1 - chance;
    }
    return mean;
  }
}

std::optional<double> auc_of(Ranking rows) {
  AucSum sum;
  for (const RankedRow& row : std::views::reverse(rows)) sum.add(row.output, row.gain, 1);
  return sum.auc();
}

}  // namespace

void AucSum::add(float output, double label, double weight) {
  if (output != output_) {
    wins_ += tied_positives_ * (negatives_ - tied_negatives_ / 2);
    tied_positives_ = tied_negatives_ = 0;
  }
  output_ = output;
  tied_positives_ += weight * label;
  positives_ += weight * label;
  tied_negatives_ += weight * (1 - label);
  negatives_ += weight * (1 - label);
}

std::optional<double> AucSum::auc() const {
  return ratio(wins_ + tied_positives_ * (negatives_ - tied_negatives_ / 2),
               positives_ * negatives_);
}

void add_ranking_figures(std::vector<RankedRow> rows, int64_t cutoff, bool has_auc,
                         Metrics& metrics) {
  if (rows.empty()) return;
  // By every field, so that sums do not depend on the ranks' order.
  std::ranges::sort(rows, std::greater(),
                    [](const RankedRow& row) { return std::tie(row.group, row.output, row.gain); });
  double groups = 0, ndcg = 0, mrr = 0, groups_with_auc = 0, rows_with_auc = 0, auc_sum = 0;
  for (auto first = rows.begin(), end = first; first != rows.end(); first = end) {
    end = std::find_if(first, rows.end(),
                       [&](const RankedRow& row) { return row.group != first->group; });
    if (first->group == kMissingId) continue;
    const Ranking group(first, end);
    ++groups;
    ndcg += ndcg_of(group, cutoff);
    mrr += reciprocal_rank(group);
    const std::optional<double> auc = has_auc && group.size() > 1 ? auc_of(group) : std::nullopt;
    if (!auc) continue;
    ++groups_with_auc;
    rows_with_auc += group.size();
    auc_sum += *auc * group.size();
  }
  if (has_auc) {
    metrics.figures.push_back({kGroupedAuroc, ratio(auc_sum, rows_with_auc)});
    metrics.figures.push_back({.name = kGroups, .value = groups_with_auc, .is_count = true});
  }
  metrics.figures.push_back({kNdcgAt + std::to_string(cutoff), ratio(ndcg, groups)});
  metrics.figures.push_back({kMrr, ratio(mrr, groups)});
}

}  // namespace hotrow
