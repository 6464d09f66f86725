#include "task/leaks.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

namespace hotrow {
namespace {

/// Even a very strong honest feature is wrong more often.
constexpr double kMostWrong = 0.025;
constexpr double kFewestOfEachClass = 20;
/// Only the commonest classes are looked at.
constexpr size_t kLeakClasses = 8;
using ByClass = std::array<float, kLeakClasses>;

/// Numbers the classes that have enough rows to judge by, and gives the other rows -1.
size_t keep_common_classes(const RowSample& sample, std::vector<int>& classes) {
  std::vector<int64_t> tried(std::ranges::max(classes) + 1);
  for (int64_t row = 0; row < sample.rows(); ++row) {
    if (classes[row] >= 0 && !sample.is_in_first_half(row)) ++tried[classes[row]];
  }
  std::vector<int> numbers(tried.size(), -1);
  size_t kept = 0;
  for (; kept < std::min(kLeakClasses, tried.size()); ++kept) {
    const auto commonest = std::ranges::max_element(tried);
    if (std::exchange(*commonest, 0) < kFewestOfEachClass) break;
    numbers[commonest - tried.begin()] = static_cast<int>(kept);
  }
  for (int& one : classes) one = one < 0 ? -1 : numbers[one];
  return kept;
}

/// Each row's bucket among equal ones of the sample. A model's own buckets are too coarse to tell
/// where one class ends and the next begins.
std::vector<int64_t> fine_buckets(const RowSample& sample, int64_t feature, int64_t dense) {
  const int64_t rows = sample.rows(), count = std::clamp<int64_t>(rows / 16, 1, 256);
  std::vector<float> sorted(rows);
  for (int64_t row = 0; row < rows; ++row) sorted[row] = sample.dense(row, dense);
  std::ranges::sort(sorted);
  std::vector<int64_t> buckets(rows);
  for (int64_t row = 0; row < rows; ++row) {
    const auto bag = sample.bag(row, feature);
    const int64_t rank =
        std::ranges::lower_bound(sorted, sample.dense(row, dense)) - sorted.begin();
    buckets[row] = bag.empty() || bag[0] == kMissingId ? kMissingId : rank * count / rows;
  }
  return buckets;
}

}  // namespace

// Learns each id's classes on one half of the sample, and guesses those of the other half. Every
// class counts the same, however rare it is.
std::optional<double> share_given_away(const RowSample& sample, int64_t feature,
                                       std::optional<int64_t> dense,
                                       const std::vector<int>& classes) {
  std::vector<int> truths = classes;
  const size_t count = keep_common_classes(sample, truths);
  if (count < 2) return std::nullopt;
  const std::vector<int64_t> buckets =
      dense ? fine_buckets(sample, feature, *dense) : std::vector<int64_t>();
  const auto ids_of = [&](int64_t row) {
    return dense ? std::span(buckets).subspan(row, 1) : sample.bag(row, feature);
  };
  absl::flat_hash_map<int64_t, ByClass> seen;
  ByClass learned{}, tried{};
  for (int64_t row = 0; row < sample.rows(); ++row) {
    if (truths[row] < 0) continue;
    ++(sample.is_in_first_half(row) ? learned : tried)[truths[row]];
    if (!sample.is_in_first_half(row)) continue;
    for (const int64_t id : ids_of(row)) ++seen[id][truths[row]];
  }
  // The ids that were seen once stand for those that were not seen, such as the numbers of orders.
  ByClass unseen{};
  for (const auto& [id, rows] : seen) {
    const auto top = std::ranges::max_element(rows);
    if (*top == 1 && std::ranges::count(rows, 1) == 1) ++unseen[top - rows.begin()];
  }
  double wrong = 0;
  for (int64_t row = 0; row < sample.rows() && wrong <= kMostWrong; ++row) {
    if (truths[row] < 0 || sample.is_in_first_half(row)) continue;
    ByClass votes{};
    for (const int64_t id : ids_of(row)) {
      const auto found = seen.find(id);
      ByClass shares = found == seen.end() ? unseen : found->second;
      float sum = 0;
      for (size_t i = 0; i < count; ++i) sum += shares[i] /= std::max(learned[i], 1.0F);
      for (size_t i = 0; i < count && sum > 0; ++i) votes[i] += shares[i] / sum;
    }
    const auto cast = std::span(votes).first(count);
    const float top = std::ranges::max(cast);
    const double right = votes[truths[row]] < top ? 0 : 1.0 / std::ranges::count(cast, top);
    wrong += (1 - right) / tried[truths[row]] / count;
  }
  return wrong <= kMostWrong ? std::optional(1 - wrong) : std::nullopt;
}

}  // namespace hotrow
