#include "server/work_queue.h"

namespace hotrow {

WorkQueue::WorkQueue(int64_t threads) {
  while (std::ssize(threads_) < threads)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void WorkQueue::add(Task task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.emplace_back(std::move(task), Stopwatch());
  }
  added_.notify_one();
}

int64_t WorkQueue::waiting() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(tasks_);
}

void WorkQueue::work(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    added_.wait(lock, stop, [&] { return !tasks_.empty(); });
    if (stop.stop_requested()) return;
    const auto [task, since] = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task(since.seconds());
  }
}

}  // namespace hotrow
