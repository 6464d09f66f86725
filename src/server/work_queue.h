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

  /// A small task runs here and now if none waits and small ones have been quick, because waking a
  /// thread would take about as long.
  void add(Task task, bool is_small);
  int64_t waiting() const;

 private:
  struct Entry {
    Task task;
    bool is_small;
    Stopwatch since{};
  };

  void work(const std::stop_token& stop);
  /// The lock is released meanwhile.
  void run(const Entry& entry, std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Entry> tasks_;
  int64_t free_places_;       ///< No more tasks run at once than there are threads.
  double small_seconds_ = 0;  ///< A running mean.
  std::vector<std::jthread> threads_;
};

}  // namespace hotrow
