#include "inputs/event_inputs.h"

#include <absl/container/flat_hash_set.h>

#include <ranges>
#include "base/text.h"
#include "features/events/event_files.h"
#include "inputs/host_parsing.h"
#include "inputs/table_inputs.h"

namespace hotrow {
namespace {

/// A validation ranks every item for each of its users. Beyond this many pairs it takes fewer
/// users,
constexpr double kMostValidatedPairs = 2e9;
/// but enough to tell epochs apart.
constexpr double kFewestValidatedUsers = 10'000;

struct LogShape {
  int64_t users = 0, lone_users = 0, ties = 0, steps = 0;
  std::vector<int64_t> users_by_steps = std::vector<int64_t>(kLongestDefaultHistory + 1);

  explicit LogShape(const EventLog& log) {
    log.for_each_user([&](std::span<const Event> events) {
      const int64_t own = std::ssize(events) - 1;
      ++(own == 0 ? lone_users : users);
      steps += own;
      ++users_by_steps[std::min(own, kLongestDefaultHistory)];
      for (int64_t i = 0; i < own; ++i) ties += events[i].time == events[i + 1].time ? 1 : 0;
    });
  }

  /// The length that holds the whole history of 99% of the users. Later places would hardly be
  /// trained.
  int64_t usual_length() const {
    int64_t length = kLongestDefaultHistory;
    for (int64_t longer = 0; length > 1 && 100 * (longer += users_by_steps[length]) < users;)
      --length;
    return length;
  }
};

void check_order(const LogShape& shape, const std::string& files, const Columns& columns,
                 Console& console) {
  if (shape.users == 0) {
    throw DataError(
        "{}: no user has more than one event, so there is no next item to learn. Check that "
        "--user_column, {}, names the user, and not the row.",
        files, quote(columns.user.name));
  }
  if (shape.ties == shape.steps) {
    throw DataError(
        "{}: all events of each user have the same {}, so they have no order. Give a --time_column "
        "that tells them apart.",
        files, quote(columns.time));
  }
  if (shape.lone_users > 0) {
    console.say(
        "Note: {} of the {} users have only one event, which teaches nothing about the next.",
        format_count(shape.lone_users), format_count(shape.users + shape.lone_users));
  }
  if (shape.ties > 0) {
    console.say(
        "Note: {} of the events have the same {} as the one before. Those get a fixed, arbitrary "
        "order.",
        format_count(shape.ties), quote(columns.time));
  }
}

}  // namespace

EventInputs::EventInputs(const DataOptions& options, Job& job, Console& console)
    : options_(options),
      job_(job),
      console_(console),
      side_files_{table_sources(options.users, options.frames),
                  table_sources(options.items, options.frames)} {}

void EventInputs::open_side_tables(const Columns& columns, EventData saved) {
  BadRows bad_rows{options_.skip_bad_rows};
  data_ = with_side_tables(std::move(saved), side_files_, columns,
                           {.bad_rows = bad_rows, .note = [&](const std::string& note) {
                              console_.say("Note: {}", note);
                            }});
  report_skipped(bad_rows, "the user and item features", console_);
}

void EventInputs::check_joins(const ParsedTable& rows) const {
  const Columns& columns = rows.columns();
  const RawLayout layout(columns);
  const auto check = [&](const SideTable* table, int slot, const Column& key, const char* option) {
    if (table == nullptr || !job_.is_leader()) return;
    int64_t unmatched = 0;
    rows.scan([&](const int64_t* row) { unmatched += table->rows.contains(row[slot]) ? 0 : 1; });
    if (unmatched == rows.rows()) {
      throw DataError("{}: no value of {} is in --{}. Write the ids alike in both.",
                      rows.describe(), quote(key.name), option);
    }
    if (unmatched == 0) return;
    console_.say(
        "Note: {}: --{} lacks the {} of {} of the {} rows, whose features count as missing.",
        rows.describe(), option, quote(key.name), format_count(unmatched),
        format_count(rows.rows()));
  };
  check(data_.users.get(), layout.user, columns.user, "user_data");
  check(data_.items.get(), layout.item, columns.item, "item_data");
}

EventLog EventInputs::on_host(absl::FunctionRef<File(const Path&)> make) const {
  return EventLog(parse_once_on_host(job_, [&] {
                    Parsed parsed;
                    parsed.files.push_back(make(cache_directory(options_)));
                    return parsed;
                  }).files.front());
}

EventLog EventInputs::events_of(const ParsedTable* rows) const {
  if (rows == nullptr) return {};
  return on_host([&](const Path& directory) {
    EventSorter sorter(directory);
    EventFilter filter(rows->columns());
    rows->scan([&](const int64_t* row) {
      if (const auto event = filter.event_of(row)) sorter.add(*event);
    });
    if (const std::string note = filter.note(rows->describe()); !note.empty())
      console_.say("Note: {}", note);
    console_.stop_if_interrupted();
    return sorter.finish();
  });
}

EventLog EventInputs::merged(const EventLog& a, const EventLog& b) const {
  if (a.all().empty() || b.all().empty()) return a.all().empty() ? b : a;
  return on_host([&](const Path& directory) { return a.merged(b, directory); });
}

void EventInputs::forget(const ParsedTable& rows, const DataClock& clock, double seconds) {
  const Columns& columns = rows.columns();
  if (!columns.keeps_events()) return;
  const auto is_recent = [&](const Event& event) {
    return clock.seconds(event.time) > clock.now() - seconds;
  };
  const RawLayout layout(columns);
  absl::flat_hash_set<int64_t> users, items;
  rows.scan([&](const int64_t* row) {
    users.insert(row[layout.user]);
    items.insert(row[layout.item]);
  });
  for (const Event& event : data_.events.all() | std::views::filter(is_recent)) {
    users.insert(event.user);
    items.insert(event.item);
  }
  const int64_t length = std::ranges::max(columns.used, {}, &Column::history_length).history_length;
  std::vector<Event> kept;
  const auto texts = std::make_shared<IdTexts>();
  data_.events.for_each_user([&](std::span<const Event> events) {
    if (!users.contains(events.front().user)) return;
    if (data_.user_texts && data_.user_texts->contains(events.front().user))
      texts->insert(*data_.user_texts->find(events.front().user));
    for (int64_t later = std::ssize(events); const Event& event : events) {
      if ((--later < length || is_recent(event)) &&
          (!columns.predicts_next_item() || items.contains(event.item)))
        kept.push_back(event);
    }
  });
  data_.events = EventLog(std::move(kept));
  data_.user_texts = texts;
}

void EventInputs::add_histories(const Tables& tables) {
  for (ParsedTable* rows : {tables.train, tables.val}) {
    if (rows != nullptr) rows->set_events(data_.events = merged(data_.events, events_of(rows)));
  }
  if (tables.test != nullptr) tables.test->set_events(merged(data_.events, events_of(tables.test)));
  if (tables.train == nullptr || !job_.is_leader()) return;
  const Columns& columns = tables.train->columns();
  const RawLayout layout(columns);
  bool has_history = false;
  tables.train->scan([&](const int64_t* row) {
    has_history =
        has_history ||
        !data_.events.before(row[layout.user], std::bit_cast<double>(row[layout.time]), 1).empty();
  });
  if (has_history) return;
  throw DataError(
      "{}: no row has an earlier event of its user, so every history would be empty. Check that {} "
      "names the user, and that {} tells a user's rows apart.",
      tables.train->describe(), quote(columns.user.name), quote(columns.time));
}

void EventInputs::list_keys(const Features& features) {
  std::vector<UserAndItem> keys;
  absl::flat_hash_set<int64_t> items;
  const auto add_item = [&](int64_t item) {
    if (items.insert(item).second) keys.push_back({.item = item});
  };
  for (const Event& event : features.joined.events.all()) add_item(event.item);
  items_ = std::ssize(keys);
  if (data_.items) std::ranges::for_each(data_.items->ids, add_item);
  if (data_.users) {
    for (const int64_t user : data_.users->ids) keys.push_back({.user = user});
  }
  counted_rows_ = rows_of_keys(features, std::move(keys));
}

std::vector<Window> EventInputs::training_windows(const EventLog& fresh, const Settings& settings,
                                                  int64_t length,
                                                  std::vector<Window>& held_out) const {
  int64_t users = 0;
  fresh.for_each_user(
      [&](auto own) { users += data_.events.of(own.front().user).size() > 1 ? 1 : 0; });
  const double affordable = std::max(kMostValidatedPairs / items_, kFewestValidatedUsers) / users;
  const double share = settings.holds_out ? options_.val_fraction.value_or(affordable) : 0;
  std::vector<Window> windows;
  fresh.for_each_user([&](std::span<const Event> own) {
    const int64_t user = own.front().user;
    std::span<const Event> events = data_.events.of(user);
    const int64_t earlier =
        std::ranges::lower_bound(events, own.front(), std::less()) - events.begin();
    if (events.size() > 1 && RandomKey{}.at(kHoldOut).at(user).unit() <= share) {
      events = events.first(events.size() - 1);
      held_out.push_back({user, events, true});
    }
    add_training_windows(events, length, windows, std::min(earlier, std::ssize(events) - 1));
  });
  if (!settings.holds_out) return windows;
  if (windows.empty() || held_out.empty()) {
    throw DataError(
        "With the last event of {} of the {} users held out, there is nothing left to {}. Give "
        "more "
        "events or another --val_fraction, which is the share of the users, or 0 for none.",
        format_count(std::ssize(held_out)), format_count(users),
        windows.empty() ? "train on" : "validate on");
  }
  console_.say(
      "There is no --val_data, so the last event of {} of the {} users is held out for validation.",
      format_count(std::ssize(held_out)), format_count(users));
  return windows;
}

std::unique_ptr<Dataset> EventInputs::first_events(const EventLog& own, const Features& all,
                                                   const ParsedTable& rows) const {
  std::vector<Window> windows;
  int64_t new_users = 0;
  own.for_each_user([&](std::span<const Event> events) {
    // A new user's first event has nothing before it, but the second has.
    for (const Event& event : events.first(std::min<size_t>(events.size(), 2))) {
      const Window window = window_before(all.joined.events, event);
      if (!window.events.empty()) return windows.push_back(window);
    }
    ++new_users;
  });
  if (windows.empty()) {
    throw DataError(
        "{}: no event has an earlier one of its user, here or in the training data. Check {} and "
        "{}.",
        rows.describe(), quote(all.columns.user.name), quote(all.columns.time));
  }
  if (new_users > 0) {
    console_.say("Note: {}: {} users have no earlier event to predict from, and are left out.",
                 rows.describe(), format_count(new_users));
  }
  return std::make_unique<Windows>(all, std::move(windows),
                                   rows.describe() + ", each user's first event");
}

Splits EventInputs::cut_windows(const Tables& tables, const Settings& settings, bool has_length,
                                Columns& columns) {
  const EventLog val = events_of(tables.val), test = events_of(tables.test);
  // A saved model has the events that it was validated on, which must not be trained on now.
  for (const EventLog* held : {&val, &test}) {
    if (data_.events.all().empty() || held->all().empty()) continue;
    data_.events =
        on_host([&](const Path& directory) { return data_.events.without(*held, directory); });
  }
  const EventLog own = events_of(tables.train);
  data_.events = merged(data_.events, own);
  const auto texts = std::make_shared<IdTexts>(data_.user_texts ? *data_.user_texts : IdTexts());
  for (const ParsedTable* rows : {tables.train, tables.val}) {
    if (rows != nullptr && job_.is_leader()) rows->name_users(*texts);
  }
  data_.user_texts = texts;

  Splits splits;
  if (tables.train != nullptr) {
    const LogShape shape(data_.events);
    check_order(shape, tables.train->describe(), columns, console_);
    console_.say("The log has {} events of {} users.", format_count(std::ssize(data_.events.all())),
                 format_count(shape.users + shape.lone_users));
    int64_t& length = columns.used[0].history_length;
    if (!has_length) length = shape.usual_length();
    const Features features(columns, data_);
    list_keys(features);
    std::vector<Window> held_out;
    const std::string name = tables.train->describe();
    auto train = std::make_unique<Windows>(
        features,
        training_windows(settings.update ? own : data_.events, settings, length, held_out),
        fmt::format("{}, each a history of up to {} events", name, length));
    for (int64_t row = 0; row < train->rows(); ++row)
      training_steps_ += std::ssize(train->steps(row));
    splits.train = std::move(train);
    if (!held_out.empty())
      splits.val = std::make_unique<Windows>(features, std::move(held_out), name + ", held out");
  }
  data_.events = merged(data_.events, val);
  if (tables.val != nullptr) splits.val = first_events(val, Features(columns, data_), *tables.val);
  if (tables.test == nullptr) return splits;
  Features with_test(columns, data_);
  with_test.joined.events = merged(data_.events, test);
  splits.test = first_events(test, with_test, *tables.test);
  return splits;
}

void EventInputs::add_facts(DataFacts& facts) const {
  facts.training_steps = training_steps_;
  facts.items = items_;
}

void EventInputs::count_all_events(const IdMap& ids) {
  std::vector<int64_t> counts(ids.table_rows().front());
  for (const Event& event : data_.events.all()) ++counts[ids.row_of(0, event.item)];
  data_.item_counts = std::make_shared<std::vector<int64_t>>(std::move(counts));
}

std::shared_ptr<const Catalogue> EventInputs::catalogue(const Columns& columns, const IdMap& ids,
                                                        const Dataset* train) {
  if (const auto* windows = dynamic_cast<const Windows*>(train)) {
    std::vector<int64_t> counts(ids.table_rows().front());
    for (int64_t row = 0; row < windows->rows(); ++row) {
      const std::span<const Event> steps = windows->steps(row);
      // Each event is the next item of one step, but for a user's first.
      const size_t first = steps.size() == (*windows)[row].events.size() ? 0 : 1;
      for (size_t i = first; i <= steps.size(); ++i) ++counts[ids.row_of(0, steps.data()[i].item)];
    }
    data_.item_counts = std::make_shared<std::vector<int64_t>>(std::move(counts));
  }
  return std::make_shared<Catalogue>(
      make_catalogue(Features(columns, data_), ids, *data_.item_counts));
}

}  // namespace hotrow
