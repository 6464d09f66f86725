#include "features/events/event_log.h"

#include <algorithm>
#include <queue>

namespace hotrow {
namespace {

/// A container for std::back_inserter that writes to a nameless file.
class EventWriter {
 public:
  using value_type = Event;  // NOLINT(readability-identifier-naming): the standard's name.

  explicit EventWriter(const Path& directory) : file_(File::temporary(directory)) {}

  void push_back(const Event& event) {
    constexpr size_t kBlockEvents = 1 << 14;
    block_.push_back(event);
    if (block_.size() == kBlockEvents) flush();
  }
  File finish() {
    flush();
    return std::move(file_);
  }

 private:
  void flush() {
    file_.append(std::as_bytes(std::span(block_)));
    block_.clear();
  }

  File file_;
  std::vector<Event> block_;
};

}  // namespace

EventLog::EventLog(const File& file) {
  const auto mapped = std::make_shared<MappedFile>(file);
  owner_ = mapped;
  events_ = {reinterpret_cast<const Event*>(mapped->bytes().data()),
             mapped->bytes().size() / sizeof(Event)};
}

EventLog::EventLog(std::vector<Event> events) {
  const auto kept = std::make_shared<std::vector<Event>>(std::move(events));
  owner_ = kept;
  events_ = *kept;
}

std::span<const Event> EventLog::of(int64_t user) const {
  const auto [first, end] = std::ranges::equal_range(events_, user, {}, &Event::user);
  return {first, end};
}

std::span<const Event> EventLog::before(int64_t user, double time, int64_t most) const {
  const auto end = std::ranges::partition_point(events_, [&](const Event& event) {
    return event.user < user || (event.user == user && event.time < time);
  });
  const auto earliest = end - std::min(most, end - events_.begin());
  return {std::ranges::lower_bound(earliest, end, user, {}, &Event::user), end};
}

void EventLog::for_each_user(absl::FunctionRef<void(std::span<const Event>)> visit) const {
  for (auto first = events_.begin(), end = first; first != events_.end(); first = end) {
    end = std::find_if(first, events_.end(),
                       [&](const Event& event) { return event.user != first->user; });
    visit({first, end});
  }
}

File EventLog::merged(const EventLog& other, const Path& directory) const {
  EventWriter writer(directory);
  std::ranges::set_union(events_, other.events_, std::back_inserter(writer), std::less());
  return writer.finish();
}

File EventLog::without(const EventLog& other, const Path& directory) const {
  EventWriter writer(directory);
  std::ranges::set_difference(events_, other.events_, std::back_inserter(writer), std::less());
  return writer.finish();
}

void EventSorter::add(const Event& event) {
  run_.push_back(event);
  if (std::ssize(run_) == run_events_) end_run();
}

void EventSorter::end_run() {
  std::ranges::sort(run_, std::less());
  runs_.append(std::as_bytes(std::span(run_)));
  run_.clear();
}

File EventSorter::finish() {
  end_run();
  const int64_t count = runs_.size() / int64_t{sizeof(Event)};
  if (count <= run_events_) return std::move(runs_);
  const MappedFile mapped(runs_);
  const std::span all(reinterpret_cast<const Event*>(mapped.bytes().data()), count);
  using Run = std::span<const Event>;
  const auto is_later = [](const Run& a, const Run& b) { return b.front() < a.front(); };
  std::priority_queue<Run, std::vector<Run>, decltype(is_later)> runs;
  for (int64_t first = 0; first < count; first += run_events_)
    runs.push(all.subspan(first, std::min(run_events_, count - first)));
  EventWriter writer(directory_);
  for (int64_t written = 1; !runs.empty(); ++written) {
    const Run run = runs.top();
    runs.pop();
    writer.push_back(run.front());
    if (run.size() > 1) runs.push(run.subspan(1));
    if (written % run_events_ == 0) mapped.drop_pages();
  }
  return writer.finish();
}

}  // namespace hotrow
