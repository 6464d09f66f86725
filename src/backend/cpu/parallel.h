#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

namespace hotrow::cpu {

/// Spreads loops over OpenMP's threads, the same ones that oneDNN uses.
class Threads {
 public:
  using Body = absl::FunctionRef<void(int64_t begin, int64_t end)>;

  explicit Threads(int count) : count_(count) {}

  /// Calls `body` on pieces of [0, size), each `piece` long but for the last. A thread gets
  /// neighbouring pieces, and the same ones each time, so it finds its rows in its cache.
  void split(int64_t size, int64_t piece, Body body) const;
  /// The same for uneven work: a thread takes the next piece when it is free.
  void share(int64_t size, int64_t piece, Body body) const;
  /// Shares `tasks` likewise. `thread` is below count(), even inside another team.
  void share_tasks(int64_t tasks, absl::FunctionRef<void(int64_t task, int thread)> body) const;

  int count() const { return count_; }

 private:
  int count_;
};

}  // namespace hotrow::cpu
