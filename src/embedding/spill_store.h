#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <span>

#include "backend/memory_pool.h"
#include "base/file.h"

namespace hotrow {

/// How a rank holds tables that do not fit its device.
struct SpillPlan {
  int64_t slots = 0;  ///< Rows on the device. With 0, all are there and nothing spills.
  bool to_host_memory = false;
  Path directory;         ///< Otherwise, of the file.
  int64_t most_rows = 0;  ///< That the run can touch.
  int threads = 1;        ///< Of the host, for finding the rows' slots and places.

  /// That the store can grow to.
  int64_t most_bytes(int64_t row_bytes) const;
};

class ThreadTeam;

/// Records of one size, each at a numbered place, for the rows that have left the device.
class SpillStore {
 public:
  static constexpr uint32_t kNowhere = 0x7FFFFFFF;
  /// A file is at most this many times the size of its records.
  static constexpr int64_t kFileSlack = 2;

  static std::unique_ptr<SpillStore> make(MemoryPool& pool, const SpillPlan& plan,
                                          int64_t record_bytes, ThreadTeam& team);
  virtual ~SpillStore() = default;

  /// Empties it. This comes before any other use.
  virtual void reset() = 0;
  /// The most records that one fetch() takes.
  virtual int64_t chunk() const = 0;
  /// Sets each row's `record` to that of its place, in staging memory, or to null for kNowhere.
  /// They are good until the second fetch() from now, if their places are not replaced.
  virtual void fetch(std::span<const uint32_t> places, RowRecord* rows) = 0;
  /// Returns how many records may now be replaced: from 1 to `wanted`, which is at most chunk().
  /// It calls `fill` if it needs the records that replace() has given out so far.
  virtual int64_t make_room(int64_t wanted, absl::FunctionRef<void()> fill) = 0;
  /// For records that were at `places`, which it changes, sets each row's `record` to the staging
  /// memory to fill. Threads may call it at once.
  virtual void replace(std::span<uint32_t> places, RowRecord* rows) = 0;
  virtual int64_t bytes() const = 0;
};

}  // namespace hotrow
