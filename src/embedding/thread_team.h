#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/portable.h"

namespace hotrow {

/// Threads that share short loops with whichever thread calls, one caller at a time.
///
/// OpenMP would keep a team for each of a loader's threads, and end each loop only when all of its
/// members have woken. Here a loop ends when its work is done.
class ThreadTeam {
 public:
  /// The piece for a loop that reads memory in order.
  static constexpr int64_t kScanPiece = 4096;

  /// `size` counts the caller. The others start with the first loop that has several pieces.
  explicit ThreadTeam(int size) : size_(size) {}
  ~ThreadTeam();

  int size() const { return size_; }

  /// Calls `body` on pieces of [0, count), each `piece` long but for the last. If some throw, so
  /// does this, once none is running.
  void share(int64_t count, int64_t piece,
             absl::FunctionRef<void(int64_t begin, int64_t end)> body);

  /// Fills `out` with value(i) for the first i of [0, count) that are wanted(i), in order. Returns
  /// the part that it filled. Both functions may be called for any i, and more than once.
  template <class Wanted, class Value>
  std::span<uint32_t> select(int64_t count, const Wanted& wanted, const Value& value,
                             std::span<uint32_t> out) {
    starts_.assign(ceil_div(count, kScanPiece) + 1, 0);
    share(count, kScanPiece, [&](int64_t begin, int64_t end) {
      int64_t found = 0;
      for (int64_t i = begin; i < end; ++i) found += wanted(i) ? 1 : 0;
      starts_[begin / kScanPiece + 1] = found;
    });
    for (size_t i = 1; i < starts_.size(); ++i)
      starts_[i] = std::min(starts_[i - 1] + starts_[i], std::ssize(out));
    if (starts_.back() == 0) return out.first(0);
    share(count, kScanPiece, [&](int64_t begin, int64_t end) {
      const int64_t* start = &starts_[begin / kScanPiece];
      if (start[0] == start[1]) return;
      // Writing every value and keeping some avoids a branch that no processor could predict.
      std::array<uint32_t, kScanPiece> kept;
      for (int64_t i = begin, found = 0; i < end; ++i) {
        kept[found] = value(i);
        found += wanted(i) ? 1 : 0;
      }
      std::copy_n(kept.begin(), start[1] - start[0], out.begin() + start[0]);
    });
    return out.first(starts_.back());
  }

 private:
  void help();
  void take_pieces();

  int size_;
  std::vector<std::thread> helpers_;
  std::vector<int64_t> starts_;

  /// These describe the loop, and change only when all pieces of the last one are done.
  const absl::FunctionRef<void(int64_t, int64_t)>* body_ = nullptr;
  int64_t count_ = 0;
  int64_t piece_ = 0;
  /// Each has a cache line, since every thread changes them.
  alignas(64) std::atomic<int64_t> untaken_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_done_;
  bool is_stopping_ = false;
  std::exception_ptr failure_;
};

}  // namespace hotrow
