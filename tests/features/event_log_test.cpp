#include "features/events/event_log.h"

#include <gmock/gmock.h>

#include <random>

#include "data/catalogue.h"

namespace hotrow {
namespace {

std::vector<Event> random_events(int64_t count) {
  std::mt19937 engine(count);
  std::vector<Event> events(count);
  for (Event& event : events) {
    event = {static_cast<int64_t>(engine() % 9) - 4, static_cast<double>(engine() % 30),
             static_cast<int64_t>(engine() % 50)};
  }
  return events;
}

EventLog sorted_in_runs(const std::vector<Event>& events, int64_t run_events) {
  EventSorter sorter(testing::TempDir(), run_events);
  for (const Event& event : events) sorter.add(event);
  return EventLog(sorter.finish());
}

std::vector<std::tuple<int64_t, double, int64_t>> fields_of(std::span<const Event> events) {
  std::vector<std::tuple<int64_t, double, int64_t>> fields;
  for (const auto& [user, time, item] : events) fields.emplace_back(user, time, item);
  return fields;
}

TEST(EventLog, NeitherTheOrderOfTheRowsNorTheSizeOfARunChangesIt) {
  std::vector<Event> events = random_events(1000);
  const EventLog want = sorted_in_runs(events, 1000);
  EXPECT_THAT(fields_of(want.all()), testing::UnorderedElementsAreArray(fields_of(events)));
  for (const int64_t run_events : {1, 7, 250, 999}) {
    std::ranges::shuffle(events, std::mt19937(run_events));
    EXPECT_EQ(fields_of(sorted_in_runs(events, run_events).all()), fields_of(want.all()));
  }
  EXPECT_THAT(sorted_in_runs({}, 4).all(), testing::IsEmpty());
}

TEST(EventLog, AHistoryIsTheLatestOfTheStrictlyEarlierEvents) {
  const std::vector<Event> events = random_events(200);
  const EventLog log = sorted_in_runs(events, 64);
  for (int64_t user = -5; user <= 5; ++user) {
    for (const double time : {0.0, 1.0, 7.0, 29.0, HUGE_VAL, double{NAN}}) {
      std::vector<double> want, got;
      for (const Event& event : events) {
        if (event.user == user && event.time < time) want.push_back(event.time);
      }
      std::ranges::sort(want);
      want.erase(want.begin(), want.end() - std::min<int64_t>(std::ssize(want), 5));
      for (const Event& event : log.before(user, time, 5))
        got.push_back(event.user == user ? event.time : -1);
      EXPECT_EQ(got, want) << user << " at " << time;
    }
  }
}

TEST(Catalogue, CorrectedSamplesEstimateTheSumOverAllItemsWithEvents) {
  std::vector<int64_t> counts(300);
  for (int64_t item = Catalogue::kFirstItem; item < 300; ++item)
    counts[item] = item % 10 == 0 ? 0 : 900 / item;
  counts[7] = 5000;  // Over half of all events.
  const Catalogue catalogue(counts, {});
  constexpr int kDraws = 4000;
  std::vector<double> weights(counts.size());
  for (int draw = 0; draw < kDraws; ++draw) {
    ItemChoice choice;
    catalogue.draw(RandomKey{1}.at(draw), 64, choice);
    // The commonest item takes a few of the draws, and not half.
    ASSERT_LE(std::ranges::count(choice.candidates, ItemChoice::kNoItem), 12);
    for (size_t i = 0; i < 64 && choice.candidates[i] != ItemChoice::kNoItem; ++i)
      weights[choice.candidates[i]] += std::exp(choice.corrections[i]) / kDraws;
  }
  // The rarest item is drawn about 450 times, so this is five standard deviations.
  for (size_t item = 0; item < counts.size(); ++item)
    EXPECT_NEAR(weights[item], counts[item] > 0 ? 1 : 0, 0.24) << item;
}

}  // namespace
}  // namespace hotrow
