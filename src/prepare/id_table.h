#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "data/criteo/id_values.h"
#include "prepare/pages.h"

namespace hotrow {

/// Numbers values in the order that they first come, within a fixed amount of memory. A value
/// takes eight bytes in one cache line, half of what a general hash map would miss for.
class IdTable {
 public:
  IdTable(int64_t threshold, int64_t memory_bytes)
      : threshold_(threshold > 1 ? threshold : 0),
        most_slots_(std::min(memory_bytes / int64_t{sizeof(Slot)}, int64_t{1} << 31)),
        slots_(std::min<int64_t>(most_slots_ / 2, 1 << 13)) {}

  /// So many distinct values are sure to fit.
  int64_t capacity() const { return most_slots_ / 4; }
  int64_t distinct() const { return distinct_; }
  uint32_t next_id() const { return next_id_; }

  /// With a threshold, every value must be counted before any is numbered.
  bool needs_counts() const { return threshold_ > 0; }

  // These two return false if the table is full, after which it is of no use.

  bool count(std::span<uint32_t> values) {
    return visit(values,
                 [&](uint32_t /*value*/, Slot& slot) { slot.state += slot.state < threshold_; });
  }

  /// Replaces the values with their ids.
  bool number(std::span<uint32_t> values) {
    return visit(values, [&](uint32_t& value, Slot& slot) {
      if (slot.state < kNumbered) {
        slot.state = kNumbered | (slot.state < threshold_ ? kRareId : next_id_++);
      }
      value = slot.state & ~kNumbered;
    });
  }

 private:
  static constexpr uint32_t kNumbered = 1U << 31;

  struct Slot {
    uint32_t value;
    uint32_t state;  ///< 0 if empty, else a count, or kNumbered and an id.
  };

  static int64_t home(uint32_t value, int64_t slots) {
    return static_cast<int64_t>((value * 0x9E3779B97F4A7C15 >> 32) * slots >> 32);
  }

  /// The value's slot, or the empty one that it should take.
  static Slot& probe(std::span<Slot> slots, uint32_t value) {
    for (size_t i = home(value, std::ssize(slots));; i = i + 1 == slots.size() ? 0 : i + 1) {
      if (slots[i].value == value || slots[i].state == 0) return slots[i];
    }
  }

  bool visit(std::span<uint32_t> values, const auto& use) {
    constexpr size_t kAhead = 24;
    std::span<Slot> slots = slots_.span();
    for (size_t i = 0; i < values.size(); ++i) {
      const uint32_t later = values[std::min(i + kAhead, values.size() - 1)];
      __builtin_prefetch(&slots[home(later, std::ssize(slots))]);
      Slot& slot = probe(slots, values[i]);
      const bool is_new = slot.state == 0;
      slot.value = values[i];
      use(values[i], slot);
      if (is_new && ++distinct_ > limit_) {
        if (!make_room()) return false;
        slots = slots_.span();
      }
    }
    return true;
  }

  bool make_room() {
    // The old slots and the new are in memory together.
    const int64_t size =
        std::min((is_small(slots_.size()) ? 8 : 2) * slots_.size(), most_slots_ - slots_.size());
    if (size <= slots_.size()) return distinct_ <= (limit_ = slots_.size() * 3 / 4);
    const Pages<Slot> old = std::exchange(slots_, Pages<Slot>(size));
    // Packed first, since a branch on whether a slot is empty could not be predicted.
    int64_t used = 0;
    for (const Slot slot : old.span()) {
      old[used] = slot;
      used += slot.state != 0;
    }
    for (const Slot& slot : old.span(0, used)) probe(slots_.span(), slot.value) = slot;
    limit_ = limit_of(size);
    return true;
  }

  /// A small table spends memory on fewer collisions and fewer moves.
  static bool is_small(int64_t slots) { return slots < 1 << 20; }
  static int64_t limit_of(int64_t slots) { return slots / (is_small(slots) ? 8 : 2); }

  uint32_t threshold_;
  int64_t most_slots_;
  Pages<Slot> slots_;
  int64_t limit_ = limit_of(slots_.size());
  int64_t distinct_ = 0;
  uint32_t next_id_ = kFirstId;
};

}  // namespace hotrow
