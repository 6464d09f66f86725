#include "data/criteo/click_log.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/criteo/criteo_npy.h"
#include "data/criteo/criteo_text.h"
#include "data/reading.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

std::string click_text(const ClickLogOptions& options, int threads) {
  const ScratchDir dir;
  const ThreadCount thread_count(threads);
  write_click_log_text(dir.path() / "log", options);
  return contents_of(dir.path() / "log");
}

Batch click_rows(const ClickLogOptions& options) {
  const ScratchDir dir;
  write_click_log_text(dir.path() / "log", options);
  return read_all_rows(*open_criteo_text({dir.path() / "log"}, dir.path()));
}

TEST(ClickLog, DependsOnItsOptionsAndNotOnThreads) {
  const std::string text = click_text({3000, 1, 2}, 1);
  EXPECT_TRUE(click_text({3000, 1, 2}, 3) == text);
  EXPECT_TRUE(text.starts_with(click_text({10, 1, 2}, 1)));
  EXPECT_FALSE(text.starts_with(click_text({10, 2, 2}, 1)));
  EXPECT_FALSE(text.starts_with(click_text({10, 1, 3}, 1)));
}

TEST(ClickLog, BothFormatsHoldTheSameRows) {
  const ScratchDir dir;
  const ClickLogOptions options{66'000, 4, 0};  // More than is generated, or parsed, at once.
  const ClickLogSummary summary = write_click_log_npy(dir.path() / "new", "train", options);
  Batch text = click_rows(options);
  std::ranges::replace(text.ids, kMissingId, 0);
  const Splits npy = open_criteo_npy(dir.path() / "new", CriteoLayout::kKaggle);
  EXPECT_TRUE(same_rows(read_all_rows(*npy.train), text));
  EXPECT_TRUE(summary.labels == text.labels);
  EXPECT_DOUBLE_EQ(summary.click_rate, std::ranges::count(text.labels, 1) / 66'000.0);
}

TEST(ClickLog, ClicksFollowTheHiddenLogits) {
  const ScratchDir dir;
  const ClickLogSummary summary = write_click_log_text(dir.path() / "log", {20'000});
  std::array<double, 2> rows{}, clicks{}, expected{}, variance{};
  for (size_t i = 0; i < summary.logits.size(); ++i) {
    const double chance = 1 / (1 + std::exp(-summary.logits[i]));
    const bool likely = chance > 0.25;
    rows[likely] += 1;
    clicks[likely] += summary.labels[i];
    expected[likely] += chance;
    variance[likely] += chance * (1 - chance);
  }
  for (const int i : {0, 1}) EXPECT_NEAR(clicks[i], expected[i], 5 * std::sqrt(variance[i]));
  EXPECT_GT(clicks[1] / rows[1], 2 * clicks[0] / rows[0]);
}

TEST(ClickLog, IdsFollowAPowerLaw) {
  constexpr int64_t kRows = 20'000;
  Batch batch = click_rows({kRows});
  std::map<int64_t, int64_t> counts;
  for (const int64_t id : batch.ids_of(3)) ++counts[id];  // A table of 7,424 rows.
  const int64_t present = kRows - counts.at(kMissingId);
  counts.erase(kMissingId);
  std::vector<int64_t> ranked;
  ranked.reserve(counts.size());
  for (const auto& [id, count] : counts) ranked.push_back(count);
  std::ranges::sort(ranked, std::greater());
  for (const int rank : {1, 2, 5}) {
    const double want = present * std::log((rank + 1.0) / rank) / std::log(7425);
    EXPECT_NEAR(ranked[rank - 1], want, 5 * std::sqrt(want));
  }
}

TEST(ClickLog, AFailureLeavesNoFile) {
  const ScratchDir dir;
  EXPECT_THAT([&] { write_click_log_npy(dir.path(), "day_0", {0}); },
              throws_with<OptionError>("0 rows"));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

}  // namespace
}  // namespace hotrow
