#include "task/binary/score_histogram.h"

#include <algorithm>
#include <cmath>

#include "dist/job.h"

namespace hotrow {
namespace {

constexpr int64_t kMostBands = 200;

}  // namespace

void ScoreHistogram::add(float logit, float label) {
  const double bin = kBinsBelowZero - 1 + std::ceil(double{logit} * kBinsPerUnit);
  bins_[static_cast<size_t>(std::clamp<double>(bin, 0, 2 * kBinsBelowZero - 1))] +=
      {1, label > 0 ? 1 : 0, probability_of(logit)};
}

void ScoreHistogram::describe(Job& job, Metrics& metrics) const {
  std::vector<ScoreBand> bins(bins_.size());
  for (size_t at = 0; const ScoreBand& bin : job.concatenate(bins_, "the ranks' score counts"))
    bins[at++ % bins.size()] += bin;
  const int64_t band_rows = metrics.samples / kMostBands + 1;
  int64_t right = 0;
  for (int number = 0; const ScoreBand& bin : bins) {
    right += number++ < kBinsBelowZero ? bin.rows - bin.positives : bin.positives;
    if (bin.rows == 0) continue;
    if (metrics.bands.empty() || metrics.bands.back().rows >= band_rows)
      metrics.bands.emplace_back();
    metrics.bands.back() += bin;
  }
  Figure& accuracy = metrics.figures.emplace_back(Figure{.name = kAccuracy, .is_written = false});
  if (metrics.samples > 0) accuracy.value = static_cast<double>(right) / metrics.samples;
}

}  // namespace hotrow
