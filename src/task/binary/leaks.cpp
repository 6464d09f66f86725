#include "task/binary/leaks.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/parallel_tasks.h"
#include "base/text.h"

namespace hotrow {
namespace {

/// Even a very strong honest feature is wrong more often.
constexpr double kMostWrong = 0.025;
constexpr double kFewestOfEachLabel = 20;

/// Learns each id's labels on one half of the sample, and guesses those of the other half. Returns
/// the mean of the shares of positive and of negative rows that it gets wrong.
double share_guessed_wrong(const RowSample& sample, int64_t feature, bool is_number,
                           int64_t label) {
  using ByLabel = std::array<double, 2>;
  // A number's first id is its finest bucket.
  const auto ids_of = [&](int64_t row) {
    const auto bag = sample.bag(row, feature);
    return is_number ? bag.first(std::min<size_t>(bag.size(), 1)) : bag;
  };
  absl::flat_hash_map<int64_t, ByLabel> counts;
  ByLabel learned{}, tried{}, wrong{};
  for (int64_t row = 0; row < sample.rows(); ++row) {
    const int truth = sample.label(row, label) > 0 ? 1 : 0;
    ++(sample.is_in_first_half(row) ? learned : tried)[truth];
    if (!sample.is_in_first_half(row)) continue;
    for (const int64_t id : ids_of(row)) ++counts[id][truth];
  }
  if (std::min(tried[0], tried[1]) < kFewestOfEachLabel) return 1;
  // The ids that were seen once stand for those that were not seen, such as the numbers of orders.
  ByLabel unseen{};
  for (const auto& [id, count] : counts) {
    if (count[0] + count[1] == 1) ++unseen[count[1] > 0 ? 1 : 0];
  }
  const auto mean_share = [&] { return (wrong[0] / tried[0] + wrong[1] / tried[1]) / 2; };
  for (int64_t row = 0; row < sample.rows() && mean_share() <= kMostWrong; ++row) {
    if (sample.is_in_first_half(row)) continue;
    double lean = 0;
    for (const int64_t id : ids_of(row)) {
      const auto found = counts.find(id);
      const ByLabel& count = found == counts.end() ? unseen : found->second;
      const double positive = count[1] * learned[0];
      const double negative = count[0] * learned[1];
      if (positive + negative > 0) lean += (positive - negative) / (positive + negative);
    }
    const int truth = sample.label(row, label) > 0 ? 1 : 0;
    wrong[truth] += lean == 0 ? 0.5 : (lean > 0) != (truth == 1);
  }
  return mean_share();
}

}  // namespace

std::string check_leaks(const RowSample& train, const Schema& schema) {
  const int64_t labels = train.label_count();
  std::vector<std::string> leaks(schema.sparse.size() * labels);
  run_parallel_tasks(std::ssize(leaks), [&](int64_t i) {
    const std::string& name = schema.sparse[i / labels];
    const double wrong = share_guessed_wrong(
        train, i / labels, std::ranges::count(schema.dense, name) > 0, i % labels);
    if (wrong > kMostWrong) return;
    leaks[i] = fmt::format("{} alone tells {} in {:.1f}% of rows", quote(name),
                           quote(schema.labels[i % labels]), 100 * (1 - wrong));
  });
  std::erase(leaks, "");
  if (leaks.empty()) return "";
  return fmt::format(
      "a feature seems to give the label away: {}. If it is known only after the outcome, the "
      "model will fail in use: leave it out with --ignore.",
      list_some(leaks, 10));
}

}  // namespace hotrow
