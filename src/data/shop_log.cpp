#include "data/shop_log.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <array>
#include <iterator>
#include <optional>
#include <utility>

#include "base/normal.h"

namespace hotrow {
namespace {

constexpr std::array kShopCategories = {"books",   "garden", "toys",  "kitchen", "music", "sports",
                                        "fashion", "tools",  "games", "beauty",  "pets",  "office"};
constexpr uint32_t kShopUsers = 5000;
/// In each category.
constexpr uint32_t kFirstItems = 40, kNewItemsEachDay = 4;
constexpr int64_t kDaySeconds = 86400;
constexpr int64_t kOpeningTime = 1'767'225'600;  // 2026-01-01.

struct ShopItem {
  uint32_t category = 0;
  uint32_t number = 0;  ///< Within the category, in the order of arrival.

  uint32_t id() const { return number * kShopCategories.size() + category; }
};

/// What is the same in every log of one world.
class Shop {
 public:
  explicit Shop(uint64_t world) : key_(RandomKey{world}.at(kShopLog)) {}

  uint32_t favourite(uint32_t user, int which) const {
    return key_.at(kTaste).at(user).at(which).below(kShopCategories.size());
  }
  double price(ShopItem item) const {
    return 30 * std::exp(0.7 * standard_normal(key_.at(kPrice).at(item.id())));
  }
  /// One of three older items that go with it.
  ShopItem companion(ShopItem item, RandomKey draw) const {
    const uint32_t older = 1 + key_.at(kCompanion).at(item.id()).at(draw.below(3)).below(8);
    return {item.category, (item.number >= older ? item.number : kFirstItems) - older};
  }
  double logit(uint32_t user, ShopItem item, bool is_on_desktop) const {
    const bool is_liked = item.category == favourite(user, 0);
    return -3 + standard_normal(key_.at(kAppeal).at(item.id())) +
           0.6 * standard_normal(key_.at(kEagerness).at(user)) + (is_liked ? 0.9 : 0) -
           0.5 * std::log(price(item) / 30) + (is_on_desktop ? 0.4 : 0);
  }

 private:
  enum Trait { kTaste, kPrice, kCompanion, kAppeal, kEagerness };

  RandomKey key_;
};

/// A user's run of views.
class ShopVisit {
 public:
  ShopVisit(const Shop& shop, RandomKey key)
      : user(key.at(0).below(kShopUsers)), is_on_desktop(key.at(1).unit() < 0.4), shop_(&shop) {}

  ShopItem next_item(RandomKey key, int64_t day) {
    if (last_ && key.at(0).unit() < 0.6) return *(last_ = shop_->companion(*last_, key.at(1)));
    const double taste = key.at(2).unit();
    const uint32_t category = taste < 0.8 ? shop_->favourite(user, taste < 0.5 ? 0 : 1)
                                          : key.at(3).below(kShopCategories.size());
    const uint32_t newest = kFirstItems + kNewItemsEachDay * day - 1;
    const auto age = static_cast<uint32_t>(newest * std::pow(key.at(4).unit(), 2));
    return *(last_ = ShopItem{category, newest - age});
  }

  uint32_t user;
  bool is_on_desktop;

 private:
  const Shop* shop_;
  std::optional<ShopItem> last_;
};

}  // namespace

ClickLogSummary write_shop_log(const Path& file, const ClickLogOptions& options, int64_t first_day,
                               int64_t days) {
  constexpr int64_t kMostRowsKept = 1'000'000;
  constexpr double kViewsInAVisit = 4;
  const Shop shop(options.world);
  const RandomKey rows = RandomKey{options.seed}.at(kShopLog).at(first_day);
  AtomicFile output(file);
  std::string text = "time,user_id,item_id,category,price,device,bought\n";
  ClickLogSummary summary;
  std::optional<ShopVisit> visit;
  for (int64_t row = 0; row < options.rows; ++row) {
    const RandomKey key = rows.at(row);
    if (!visit || key.at(0).unit() < 1 / kViewsInAVisit) visit.emplace(shop, key.at(1));
    const int64_t second = first_day * kDaySeconds +
                           static_cast<int64_t>(1.0 * row / options.rows * days * kDaySeconds);
    const ShopItem item = visit->next_item(key.at(2), second / kDaySeconds);
    const double logit = shop.logit(visit->user, item, visit->is_on_desktop);
    const int bought = key.at(3).unit() < 1 / (1 + std::exp(-logit)) ? 1 : 0;
    fmt::format_to(
        std::back_inserter(text), "{},u{},i{},{},{:.2f},{},{}\n",
        absl::FormatTime("%Y-%m-%dT%H:%M:%S", absl::FromUnixSeconds(kOpeningTime + second),
                         absl::UTCTimeZone()),
        visit->user, item.id(), kShopCategories[item.category], shop.price(item),
        visit->is_on_desktop ? "desktop" : "phone", bought);
    if (text.size() > 1 << 20) output.file().append(std::exchange(text, {}));
    summary.click_rate += 1.0 * bought / options.rows;
    if (row >= kMostRowsKept) continue;
    summary.logits.push_back(static_cast<float>(logit));
    summary.labels.push_back(static_cast<float>(bought));
  }
  output.file().append(text);
  output.commit();
  return summary;
}

}  // namespace hotrow
