#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace hotrow {

/// A number for some of the keys [0, key_count), in little more than four bytes for each of those.
///
/// A hash map would take three to five times that, and more while it grows. Here a group of
/// neighbouring keys has a bit for each and the values of those that are set, in order, which also
/// suits a batch's ascending keys. Threads may use it at once, if none inserts or erases in a group
/// that another uses.
class KeyDirectory {
 public:
  /// What find_all() can fetch ahead without pushing its own first keys out of a core's cache.
  static constexpr int64_t kKeysAtOnce = 256;

  static int64_t most_bytes(int64_t key_count, int64_t entries);
  static uint32_t group_of(uint32_t key) { return key / kGroupKeys; }

  explicit KeyDirectory(int64_t key_count = 0);

  /// Null for a key that has no value. Good until the next insert() or erase().
  uint32_t* find(uint32_t key) const;
  /// The same for each of `keys`, with their misses of the processor's cache overlapped.
  void find_all(std::span<const uint32_t> keys, uint32_t** values) const;
  /// The key must have no value yet.
  void insert(uint32_t key, uint32_t value);
  /// The key must have one.
  void erase(uint32_t key);
  /// The entries in [first, end), ascending.
  void for_each(int64_t first, int64_t end,
                absl::FunctionRef<void(uint32_t key, uint32_t value)> visit) const;

 private:
  static constexpr uint32_t kWords = 16;
  static constexpr uint32_t kGroupKeys = 64 * kWords;
  static constexpr uint32_t kGrowth = 16;

  struct Group {
    std::vector<uint32_t> values;
    std::array<uint16_t, kWords> before{};  ///< The bits that are set in earlier words.
    std::array<uint64_t, kWords> bits{};

    uint32_t rank_of(uint32_t place) const;
    /// Flips a bit, which adds `change` to the number that are set.
    void flip(uint32_t place, int change);
  };

  std::vector<std::unique_ptr<Group>> groups_;
};

}  // namespace hotrow
