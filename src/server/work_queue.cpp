#include "server/work_queue.h"

namespace hotrow {

WorkQueue::WorkQueue(int64_t threads) : free_places_(threads) {
  while (std::ssize(threads_) < threads)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void WorkQueue::add(Task task, bool is_small) {
  constexpr double kQuickSeconds = 300e-6;
  Entry entry{std::move(task), is_small};
  std::unique_lock lock(mutex_);
  if (is_small && small_seconds_ < kQuickSeconds && tasks_.empty() && free_places_ > 0) {
    run(entry, lock);
  } else {
    tasks_.push_back(std::move(entry));
  }
  if (tasks_.empty()) return;
  lock.unlock();
  added_.notify_one();
}

void WorkQueue::run(const Entry& entry, std::unique_lock<std::mutex>& lock) {
  --free_places_;
  lock.unlock();
  const Stopwatch running;
  entry.task(entry.since.seconds());
  const double seconds = running.seconds();
  lock.lock();
  ++free_places_;
  if (entry.is_small) small_seconds_ += (seconds - small_seconds_) / 16;
}

int64_t WorkQueue::waiting() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(tasks_);
}

void WorkQueue::work(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    added_.wait(lock, stop, [&] { return !tasks_.empty() && free_places_ > 0; });
    if (stop.stop_requested()) return;
    const Entry entry = std::move(tasks_.front());
    tasks_.pop_front();
    run(entry, lock);
  }
}

}  // namespace hotrow
