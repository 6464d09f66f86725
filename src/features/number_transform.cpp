#include "features/number_transform.h"

#include <numeric>
#include <ranges>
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

void sort_usable(std::vector<double>& values) {
  // Far from overflow in the sums of a fit.
  std::erase_if(values, [](double value) { return !(std::abs(value) < 1e290); });
  std::ranges::sort(values);
}

/// Joins pairs of buckets, those with the fewest of these values first, until there are few enough.
void join_idle_buckets(std::vector<double>& edges, std::span<const double> sorted) {
  while (std::ssize(edges) >= NumberTransform::kMostBuckets) {
    const auto cost = [&](size_t edge) {
      const double low = edges[edge - 1], high = edges[edge + 1];
      return std::pair(
          std::ranges::lower_bound(sorted, high) - std::ranges::lower_bound(sorted, low),
          high - low);
    };
    edges.erase(edges.begin() +
                std::ranges::min(std::views::iota(size_t{1}, edges.size() - 1), {}, cost));
  }
}

}  // namespace

NumberTransform NumberTransform::fit(std::vector<double> values) {
  sort_usable(values);
  if (values.empty()) return {.shifts = {0}};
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

NumberTransform NumberTransform::following(std::vector<double> values, bool is_clock) const {
  constexpr int64_t kNewBuckets = 32;
  sort_usable(values);
  const int64_t count = std::ssize(values);
  const std::span<const double> below(values.begin(), std::ranges::lower_bound(values, least));
  const std::span<const double> above(std::ranges::upper_bound(values, most), values.end());
  NumberTransform moved = *this;
  for (const bool is_above : {false, true}) {
    const std::span<const double> beyond = is_above ? above : below;
    // A few values of any sample lie beyond the last one's.
    if (std::ssize(beyond) < std::max<int64_t>(count / 20, 16)) continue;
    (is_above ? moved.most : moved.least) = is_above ? beyond.back() : beyond.front();
    // One value for all rows is a clock too, such as a date.
    if (is_clock || values.front() == values.back()) continue;
    moved.edges.push_back(
        is_above ? std::max(std::midpoint(most, beyond.front()), std::nextafter(most, HUGE_VAL))
                 : std::max(std::midpoint(beyond.back(), least),
                            std::nextafter(beyond.back(), HUGE_VAL)));
    std::ranges::copy(even_edges(beyond, kNewBuckets * std::ssize(beyond) / count),
                      std::back_inserter(moved.edges));
  }
  if (moved == *this) return moved;
  std::ranges::sort(moved.edges);
  join_idle_buckets(moved.edges, values);
  // Far out, the dense input would be large and hardly vary.
  const NumberTransform own = fit(std::move(values));
  if (!is_clock && own.varies() && std::abs(own.center - center) > 4 * scale)
    std::tie(moved.center, moved.scale) = std::pair(own.center, own.scale);
  return moved.is_valid() ? moved : *this;
}

int64_t NumberTransform::id_in(const NumberTransform& other, int64_t id) const {
  if (!is_bucket_id(id)) return id;
  const auto level = static_cast<size_t>((id - kFirstDerivedId) / kMostBuckets);
  if (level >= std::min(shifts.size(), other.shifts.size())) return id;
  const int64_t first = (id - kFirstDerivedId) % kMostBuckets << shifts[level];
  const int64_t last = std::min(first + (int64_t{1} << shifts[level]) - 1, std::ssize(edges));
  const int64_t middle = std::min((first + last) / 2, last);
  return other.bucket_id(other.bucket(middle == 0 ? least : edges[middle - 1]), level);
}

std::vector<int64_t> NumberTransform::bucket_ids() const {
  std::vector<int64_t> ids;
  for (size_t level = 0; level < shifts.size(); ++level) {
    for (int64_t first = 0; first <= std::ssize(edges); first += int64_t{1} << shifts[level])
      ids.push_back(bucket_id(first, level));
  }
  return ids;
}

}  // namespace hotrow
