#include "task/score_histogram.h"

#include <algorithm>
#include <cmath>

#include "dist/job.h"

namespace hotrow {
namespace {

constexpr int64_t kMostBands = 200;

}  // namespace

void ScoreHistogram::add(float output, double label, double prediction) {
  const double bin = kBinsBelowZero - 1 + std::ceil(double{output} * kBinsPerUnit);
  bins_[static_cast<size_t>(std::clamp<double>(bin, 0, 2 * kBinsBelowZero - 1))] +=
      {1, label, prediction};
}

std::vector<ScoreBand> ScoreHistogram::bands(Job& job) const {
  std::vector<ScoreBand> bins(bins_.size());
  int64_t rows = 0;
  for (size_t at = 0; const ScoreBand& bin : job.concatenate(bins_, "the ranks' score counts")) {
    bins[at++ % bins.size()] += bin;
    rows += bin.rows;
  }
  std::vector<ScoreBand> bands;
  for (const ScoreBand& bin : bins) {
    if (bin.rows == 0) continue;
    if (bands.empty() || bands.back().rows > rows / kMostBands) bands.emplace_back();
    bands.back() += bin;
  }
  return bands;
}

}  // namespace hotrow
