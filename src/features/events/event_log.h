#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/file.h"
#include "base/random.h"

namespace hotrow {

struct Event {
  int64_t user = 0;
  double time = 0;
  int64_t item = 0;

  /// By user and then by time. Events of one time follow a hash, so that their order depends
  /// neither on that of the rows nor on how items are numbered.
  bool operator<(const Event& other) const {
    if (user != other.user) return user < other.user;
    if (time != other.time) return time < other.time;
    return RandomKey{mix64(user)}.at(item).value < RandomKey{mix64(user)}.at(other.item).value;
  }
};

/// Events in their order, which never change. Copies share them.
class EventLog {
 public:
  EventLog() = default;
  /// The file or the vector must be in order.
  explicit EventLog(const File& file);
  explicit EventLog(std::vector<Event> events);

  std::span<const Event> all() const { return events_; }
  std::span<const Event> of(int64_t user) const;
  /// The last `most` of the user's events that are strictly earlier. None for a time that is NaN.
  std::span<const Event> before(int64_t user, double time, int64_t most) const;
  void for_each_user(absl::FunctionRef<void(std::span<const Event>)> visit) const;

  // Each of these makes a nameless file for an EventLog.
  /// An event that both logs have counts once.
  File merged(const EventLog& other, const Path& directory) const;
  File without(const EventLog& other, const Path& directory) const;

 private:
  std::shared_ptr<const void> owner_;
  std::span<const Event> events_;
};

/// Puts events in order in bounded memory, by merging sorted runs from a file.
class EventSorter {
 public:
  explicit EventSorter(Path directory, int64_t run_events = int64_t{1} << 21)
      : directory_(std::move(directory)),
        run_events_(run_events),
        runs_(File::temporary(directory_)) {}

  void add(const Event& event);
  /// A nameless file for an EventLog.
  File finish();

 private:
  void end_run();

  Path directory_;
  int64_t run_events_;
  File runs_;
  std::vector<Event> run_;
};

}  // namespace hotrow
