#include "task/next_item.h"

#include "base/console.h"
#include "base/text.h"
#include "dist/job.h"
#include "task/ranking.h"

namespace hotrow {
namespace {

constexpr const char* kUnknownItems = "unknown_next_items";
constexpr const char* kRepeatedItems = "repeated_next_items";

/// With its @k.
std::string cutoff_of(const Metrics& metrics) {
  const std::string& name = metrics.figures.front().name;
  return name.substr(name.find('@'));
}

}  // namespace

void NextItemTally::add(int64_t rank, int64_t popular_rank, bool is_repeat) {
  ++totals_.users;
  totals_.unknown += rank == 0 ? 1 : 0;
  totals_.repeats += is_repeat ? 1 : 0;
  for (const auto& [sums, place] :
       {std::pair{&totals_.model, rank}, {&totals_.popular, popular_rank}}) {
    if (place > 0) sums->reciprocals += 1.0 / place;
    if (place == 0 || place > cutoff_) continue;
    sums->hits += 1;
    sums->gains += 1 / std::log2(place + 1);
  }
}

Metrics NextItemTally::metrics(Job& job) const {
  constexpr const char* kAwaited = "the ranks' figures";
  Totals all;
  for (const Totals& own : job.value_of_each(totals_, kAwaited)) {
    for (const auto count : {&Totals::users, &Totals::unknown, &Totals::repeats})
      all.*count += own.*count;
    for (const auto sums : {&Totals::model, &Totals::popular}) {
      for (const auto sum : {&Sums::hits, &Sums::gains, &Sums::reciprocals})
        all.*sums.*sum += own.*sums.*sum;
    }
  }
  std::vector<char> is_shown(is_shown_.size());
  for (size_t i = 0; const char is_own : job.concatenate(is_shown_, kAwaited))
    is_shown[i++ % is_shown.size()] |= is_own;

  Metrics metrics{.samples = all.users};
  const std::string at = std::to_string(cutoff_);
  const auto add_sums = [&](const std::string& prefix, const Sums& sums) {
    metrics.figures.insert(metrics.figures.end(),
                           {{prefix + "hr@" + at, ratio(sums.hits, all.users)},
                            {prefix + kNdcgAt + at, ratio(sums.gains, all.users)},
                            {prefix + kMrr, ratio(sums.reciprocals, all.users)}});
  };
  add_sums("", all.model);
  metrics.figures.push_back(
      {"coverage@" + at, ratio(std::ranges::count(is_shown, 1), std::ssize(is_shown))});
  add_sums("popular_", all.popular);
  metrics.figures.push_back({kUnknownItems, all.unknown, true});
  metrics.figures.push_back({kRepeatedItems, all.repeats, true});
  return metrics;
}

void print_next_item(const Metrics& metrics, const std::string& split, Console& console) {
  const std::string at = cutoff_of(metrics);
  const auto phrase = [&](const std::string& prefix) {
    return fmt::format(
        "HR{0} {1:.4f}; NDCG{0} {2:.4f}; MRR {3:.4f}", at, metrics[prefix + "hr" + at].value_or(0),
        metrics[prefix + "ndcg" + at].value_or(0), metrics[prefix + kMrr].value_or(0));
  };
  console.say("Next item over {} set: {}; coverage {:.3f}", split, phrase(""),
              metrics["coverage" + at].value_or(0));
  console.say("  The most popular items, for the same {} users: {}", format_count(metrics.samples),
              phrase("popular_"));
  const auto share = [&](const char* name) {
    return 100 * metrics[name].value_or(0) / metrics.samples;
  };
  if (share(kUnknownItems) >= 1) {
    console.say_once(
        fmt::format("Note: {:.1f}% of the next items in the {} set are unknown to the model, and "
                    "count as misses. With --item_data it can score items that have no events.",
                    share(kUnknownItems), split));
  }
  if (share(kRepeatedItems) >= 5) {
    console.say_once(
        fmt::format("Note: {:.1f}% of the next items in the {} set are ones that the user had "
                    "seen. They are ranked here, but `recommend` leaves them out. To predict "
                    "repeats, train with --exclude_seen=false.",
                    share(kRepeatedItems), split));
  }
}

Task::Standing next_item_standing(const Metrics& val) {
  const double ndcg = val["ndcg" + cutoff_of(val)].value_or(0);
  return {ndcg, 1 - ndcg};
}

Headline next_item_headline(const Metrics& metrics) {
  return {"NDCG" + cutoff_of(metrics), metrics["ndcg" + cutoff_of(metrics)], true};
}

}  // namespace hotrow
