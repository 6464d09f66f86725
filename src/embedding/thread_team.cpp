#include "embedding/thread_team.h"

#include <utility>

#include "base/stopwatch.h"

namespace hotrow {
namespace {

/// Returns whether the condition came true soon. Loops follow each other more closely than a
/// sleeping thread wakes.
template <class Condition>
bool holds_soon(const Condition& condition) {
  constexpr double kSeconds = 50e-6;
  for (const Stopwatch watch; !condition(); std::this_thread::yield()) {
    if (watch.seconds() > kSeconds) return false;
  }
  return true;
}

}  // namespace

ThreadTeam::~ThreadTeam() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadTeam::share(int64_t count, int64_t piece,
                       absl::FunctionRef<void(int64_t, int64_t)> body) {
  if (size_ == 1 || count <= piece) {
    for (int64_t at = 0; at < count; at += piece) body(at, std::min(count, at + piece));
    return;
  }
  while (std::ssize(helpers_) + 1 < size_) helpers_.emplace_back(&ThreadTeam::help, this);
  body_ = &body;
  count_ = count;
  piece_ = piece;
  unfinished_ = ceil_div(count, piece);
  {
    const std::lock_guard lock(mutex_);
    untaken_ = ceil_div(count, piece);
  }
  has_work_.notify_all();
  take_pieces();
  const auto is_done = [&] { return unfinished_ == 0; };
  if (!holds_soon(is_done)) {
    std::unique_lock lock(mutex_);
    is_done_.wait(lock, is_done);
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadTeam::help() {
  const auto has_work = [&] { return untaken_ > 0; };
  for (;; take_pieces()) {
    if (holds_soon(has_work)) continue;
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [&] { return is_stopping_ || has_work(); });
    if (is_stopping_) return;
  }
}

void ThreadTeam::take_pieces() {
  int64_t finished = 0;
  for (int64_t left = 0; (left = untaken_--) > 0; ++finished) {
    const int64_t begin = (ceil_div(count_, piece_) - left) * piece_;
    try {
      (*body_)(begin, std::min(count_, begin + piece_));
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
  }
  if (finished == 0 || unfinished_.fetch_sub(finished) > finished) return;
  const std::lock_guard lock(mutex_);
  is_done_.notify_one();
}

}  // namespace hotrow
