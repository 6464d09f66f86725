#include "dist/watchdog.h"

#include <fmt/format.h>
#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "base/stopwatch.h"

namespace hotrow {
namespace {

constexpr double kBeatSeconds = 0.2;
constexpr double kLongWaitSeconds = 1;
constexpr double kTimeoutsForAWrite = 10;
constexpr auto kTimeForAVerdict = std::chrono::milliseconds(1500);

}  // namespace

Watchdog::Watchdog(const Launch& launch, Meeting meeting, double timeout, JobHooks hooks)
    : launch_(launch),
      meeting_(std::move(meeting)),
      timeout_(timeout),
      hooks_(std::move(hooks)),
      health_(meeting_.links.size()) {
  pthread_getcpuclockid(pthread_self(), &main_clock_);
  thread_ = std::thread(&Watchdog::watch, this);
}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    is_over_ = true;
  }
  thread_.join();
}

void Watchdog::set(const std::string& key, const std::string& value) {
  const std::lock_guard lock(mutex_);
  store_[key] = value;
  tell_all({"set", key, value});
}

std::string Watchdog::get(const std::string& key) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return store_.contains(key); });
  return store_[key];
}

void Watchdog::set_activity(const std::string& activity, Progress progress) {
  const std::lock_guard lock(mutex_);
  activity_ = activity;
  measure_ = progress;
}

void Watchdog::note_progress() {
  const std::lock_guard lock(mutex_);
  ++progress_;
}

void Watchdog::poll_for_failure(std::function<std::string()> probe) {
  const std::lock_guard lock(mutex_);
  probe_ = std::move(probe);
}

Watchdog::Waiting::Waiting(Watchdog& watchdog, const char* what) : watchdog_(watchdog) {
  const std::lock_guard lock(watchdog.mutex_);
  entry_ = watchdog.waits_.emplace(watchdog.waits_.end(), what, watchdog.now_);
}

Watchdog::Waiting::~Waiting() {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.waits_.erase(entry_);
  ++watchdog_.progress_;
}

void Watchdog::report(const Failure& failure) {
  tell_all({"failed", fmt::format("On {}: {}", meeting_.names[launch_.rank], failure.message),
            std::to_string(failure.status)});
}

void Watchdog::fail(const Failure& failure) {
  std::unique_lock lock(mutex_);
  if (launch_.rank != 0) {
    // If rank 0 meets the same error, it is the job's and not this rank's.
    changed_.wait_for(lock, std::chrono::duration<double>(kBeatSeconds), [] { return false; });
    report(failure);
    changed_.wait_for(lock, kTimeForAVerdict, [] { return false; });
  }
  end_job(failure, true);
}

void Watchdog::fail_unless_explained(const Failure& failure) {
  std::this_thread::sleep_for(kTimeForAVerdict);
  fail(failure);
}

void Watchdog::finish() {
  const Waiting waiting(*this, "the end of the run");
  std::unique_lock lock(mutex_);
  if (launch_.rank == 0) {
    take(0, {"finished"});
  } else {
    tell_all({"finished"});
  }
  changed_.wait(lock, [&] { return is_over_; });
}

void Watchdog::tell_all(const Message& message) {
  for (Link& link : meeting_.links) {
    if (link.is_open()) link.send(message);
  }
}

void Watchdog::end_job(const Failure& failure, bool is_speaker) {
  // Said before anyone is told, since a launcher kills all ranks once one has exited.
  if (is_speaker) hooks_.notify("error: " + failure.message);
  if (launch_.rank == 0) tell_all({"failed", failure.message, std::to_string(failure.status)});
  hooks_.end(failure);
  std::abort();
}

void Watchdog::watch() {
  Stopwatch since_tick;
  for (double beat_at = -1;;) {
    // Other threads send on the links, so they are not looked at outside the lock.
    std::vector<pollfd> sockets;
    {
      const std::lock_guard lock(mutex_);
      now_ += std::min(std::exchange(since_tick, Stopwatch()).seconds(), 5 * kBeatSeconds);
      for (int i = 0; i < std::ssize(meeting_.links) && !is_over_; ++i) {
        while (const auto message = meeting_.links[i].receive()) take(i, *message);
        sockets.push_back({meeting_.links[i].socket().descriptor(), POLLIN, 0});
      }
      if (is_over_) return;
      check_links();
      if (now_ - beat_at >= kBeatSeconds) {
        beat_at = now_;
        const Message beat = heartbeat();
        tell_all(beat);
        if (launch_.rank == 0) take(0, beat);
        check_progress();
        check_probe();
      }
    }
    poll(sockets.data(), sockets.size(), static_cast<int>(250 * kBeatSeconds));
  }
}

Message Watchdog::heartbeat() {
  const bool waits_long = !waits_.empty() && now_ - waits_.front().second >= kLongWaitSeconds;
  timespec time{};
  clock_gettime(main_clock_, &time);
  const bool has_run = time.tv_sec != main_time_.tv_sec || time.tv_nsec != main_time_.tv_nsec;
  main_time_ = time;
  if (has_run) ran_at_ = now_;
  const bool may_be_writing =
      measure_ == Progress::kWriting && now_ - ran_at_ < kTimeoutsForAWrite * timeout_;
  // Some libraries spin while they wait.
  if (!waits_long && measure_ != Progress::kSteps && (has_run || may_be_writing)) ++progress_;
  return {"beat", std::to_string(progress_), activity_, waits_long ? waits_.front().first : ""};
}

void Watchdog::take(int link, const Message& message) {
  Health& health = health_[link];
  health.heard_at = now_;
  const std::string& kind = message.front();
  if (kind == "beat" && message.size() == 4) {
    if (std::exchange(health.progress, message[1]) != message[1]) progress_at_ = now_;
    health.activity = message[2];
    health.long_wait = message[3];
  } else if (kind == "set" && message.size() == 3) {
    store_[message[1]] = message[2];
    if (launch_.rank == 0) tell_all(message);
    changed_.notify_all();
  } else if (kind == "failed" && message.size() == 3) {
    end_job({message[1], message[2] == "2" ? 2 : 1}, launch_.local_rank == 0);
  } else if (kind == "finished") {
    health.is_finished = true;
    is_over_ = std::ranges::all_of(health_, &Health::is_finished);
    if (is_over_ && launch_.rank == 0) tell_all(message);
    changed_.notify_all();
  }
}

void Watchdog::check_links() {
  std::vector<int> silent;
  for (int rank = launch_.rank == 0 ? 1 : 0; rank < std::ssize(health_); ++rank) {
    if (!meeting_.links[rank].is_open()) {
      end_job(
          {fmt::format("The job lost {}, which was {} and left no error. It was killed or crashed: "
                       "if memory ran out, `dmesg` on that host says so.",
                       meeting_.names[rank], health_[rank].activity)},
          speaks_of_a_loss());
    }
    // A beat early, so that every rank has exited by the timeout.
    if (now_ - health_[rank].heard_at > timeout_ - 2 * kBeatSeconds) silent.push_back(rank);
  }
  if (silent.empty()) return;
  const int first = silent.front();
  // Ranks on one host fall silent together, within a beat or two.
  for (int rank = first + 1; rank < std::ssize(health_); ++rank) {
    if (now_ - health_[rank].heard_at > timeout_ / 2 && rank > silent.back())
      silent.push_back(rank);
  }
  end_job(
      {fmt::format("Nothing has come from {} for {:g} s (--dist_timeout); {} was {}. Check whether "
                   "it is frozen or swapping, and the network to its host.",
                   list_ranks(silent), timeout_, meeting_.names[first], health_[first].activity)},
      speaks_of_a_loss());
}

void Watchdog::check_probe() {
  const Failure failure{probe_ ? probe_() : ""};
  if (failure.message.empty()) return;
  if (launch_.rank == 0) end_job(failure, true);
  report(failure);
  probe_ = nullptr;
}

void Watchdog::check_progress() {
  // Rank 0 hears from all ranks. The others hear only from it, and speak only of its silence.
  std::vector<int> awaited;
  std::string wait;
  bool is_any_silent = false;
  for (int rank = 0; rank < std::ssize(health_); ++rank) {
    const bool is_silent = now_ - health_[rank].heard_at >= kLongWaitSeconds;
    is_any_silent |= is_silent;
    if (is_silent || health_[rank].long_wait.empty()) awaited.push_back(rank);
    if (wait.empty()) wait = health_[rank].long_wait;
  }
  if (launch_.rank != 0 && !is_any_silent) wait.clear();
  const auto describe = [&] {
    if (awaited.empty() || awaited.size() == static_cast<size_t>(launch_.ranks)) {
      return fmt::format("rank 0 is {}", health_[0].activity);
    }
    const Health& first = health_[awaited.front()];
    return fmt::format("the others wait for {}{}{}; {} {} {}", list_ranks(awaited),
                       wait.empty() ? "" : ", for ", wait, meeting_.names[awaited.front()],
                       now_ - first.heard_at >= kLongWaitSeconds ? "is silent, and was" : "is",
                       first.activity);
  };

  if (launch_.rank == 0 && !is_any_silent && now_ - progress_at_ > timeout_) {
    end_job(
        {fmt::format("No rank has made progress for {:g} s (--dist_timeout): {}. Check its files "
                     "and its device, or raise the timeout.",
                     timeout_, describe())},
        true);
  }
  if (wait.empty() && !is_any_silent) {
    waiting_since_ = now_;
    next_note_ = kQuietSeconds;
  } else if (now_ - waiting_since_ + kLongWaitSeconds >= next_note_) {
    if (speaks_of_a_loss()) hooks_.notify(fmt::format("For {:.0f} s, {}.", next_note_, describe()));
    next_note_ *= 3;
  }
}

}  // namespace hotrow
