#include "features/number_transform.h"

#include <numeric>
#include <span>

namespace hotrow {
namespace {

/// Ends a bucket once it has its share of the values that are left, but never among equal ones. A
/// value that is that common by itself gets a bucket of its own.
std::vector<double> even_edges(std::span<const double> sorted, int64_t buckets) {
  constexpr int64_t kFewestValues = 16;
  std::vector<int64_t> ends;
  for (int64_t i = 1; i <= std::ssize(sorted); ++i) {
    if (i == std::ssize(sorted) || sorted[i] != sorted[i - 1]) ends.push_back(i);
  }
  std::vector<double> edges;
  int64_t start = 0;
  for (size_t run = 0; run + 1 < ends.size() && std::ssize(edges) + 1 < buckets; ++run) {
    const int64_t buckets_left = buckets - std::ssize(edges);
    const bool each_fits = std::ssize(ends) - static_cast<int64_t>(run) <= buckets_left;
    const int64_t share =
        std::max(each_fits ? 1 : (std::ssize(sorted) - start) / buckets_left, kFewestValues);
    if (ends[run] - start < share && ends[run + 1] - ends[run] < share) continue;
    start = ends[run];
    // Halfway, so that a value's rounding in another format does not change its bucket.
    const double middle = std::midpoint(sorted[start - 1], sorted[start]);
    edges.push_back(middle > sorted[start - 1] ? middle : sorted[start]);
  }
  return edges;
}

}  // namespace

NumberTransform NumberTransform::fit(std::vector<double> values) {
  // Far from overflow in the sums below.
  std::erase_if(values, [](double value) { return !(std::abs(value) < 1e290); });
  if (values.empty()) return {.shifts = {0}};
  std::ranges::sort(values);
  const int64_t count = std::ssize(values);
  NumberTransform transform{values.front(), values.back(), values[count / 2]};
  // The middle half's width, or where that is all one value, the typical distance of the others.
  double spread = (values[count * 3 / 4] - values[count / 4]) / 1.35;
  std::vector<double> distances;
  for (const double value : values) {
    if (spread == 0 && value != transform.center)
      distances.push_back(std::abs(value - transform.center));
  }
  std::ranges::sort(distances);
  if (!distances.empty()) spread = distances[distances.size() / 2];
  transform.scale = spread > 0 ? std::max(spread, (transform.most - transform.least) * 1e-12) : 1;

  // Few values get a bucket each, since they may be codes. A quantity is smoother with fewer.
  const int64_t most = std::clamp<int64_t>(count / 128, 4, kMostBuckets);
  int64_t distinct = 1;
  for (int64_t i = 1; i < count; ++i) distinct += values[i] != values[i - 1] ? 1 : 0;
  transform.edges = even_edges(
      values, distinct <= most ? most : std::min(most, std::max<int64_t>(count / 512, 32)));
  transform.shifts = {0};
  for (int64_t shift = 2; std::ssize(transform.edges) >> shift > 0; shift += 2)
    transform.shifts.push_back(shift);
  return transform;
}

}  // namespace hotrow
