#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include "base/stopwatch.h"

namespace hotrow {

/// Threads that take tasks in the order of their arrival.
class WorkQueue {
 public:
  /// Gets the seconds that it has waited.
  using Task = std::function<void(double waited)>;

  explicit WorkQueue(int64_t threads);
  /// Waits for the tasks that have begun, and drops the others.
  void stop() { threads_.clear(); }

  void add(Task task);
  int64_t waiting() const;

 private:
  void work(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::pair<Task, Stopwatch>> tasks_;
  std::vector<std::jthread> threads_;
};

}  // namespace hotrow
