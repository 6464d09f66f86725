#pragma once

#include <cstdint>

#include "backend/row_share.h"
#include "base/portable.h"

// Ids that come from another framework's tensors.

namespace hotrow {

struct Integers {
  const void* data = nullptr;
  int64_t count = 0;
  int64_t stride = 1;
  bool is_wide = true;  ///< 64 bits, and not 32.

  HOTROW_PORTABLE int64_t operator[](int64_t i) const {
    return is_wide ? static_cast<const int64_t*>(data)[i * stride]
                   : static_cast<const int32_t*>(data)[i * stride];
  }
};

/// Shares a table's rows evenly among ranks. A row's key is its holder's first key plus its number
/// there, so sorting keys groups them by rank.
struct RowOwners {
  int64_t rows = 0;
  uint32_t ranks = 1;  ///< At most RowShare::kPlaces.

  HOTROW_PORTABLE RowShare share_of(uint32_t rank) const {
    return {first_place(rank), first_place(rank + 1) - first_place(rank)};
  }
  /// That of `ranks` is above all keys.
  HOTROW_PORTABLE int64_t first_key(uint32_t rank) const {
    return first_place(rank) * ceil_div(rows, RowShare::kPlaces);
  }
  HOTROW_PORTABLE uint32_t key_of(uint32_t row) const {
    if (ranks == 1) return row;
    const uint32_t rank = RowShare::place_of(row) * ranks / RowShare::kPlaces;
    return static_cast<uint32_t>(first_key(rank)) + share_of(rank).local_of(row);
  }

 private:
  HOTROW_PORTABLE uint32_t first_place(uint32_t rank) const {
    return (rank * RowShare::kPlaces + ranks - 1) / ranks;
  }
};

/// Bags as PyTorch gives them.
struct GivenBags {
  Integers ids;
  /// Where each bag starts, and perhaps where the last one ends. With none, all have one length.
  Integers offsets;
  int64_t count = 0;
};

/// Turns ids into keys, and checks all that later operations rely on.
struct TakeBags {
  static constexpr const char* kName = "index";
  /// Zeros beforehand.
  struct Faults {
    int64_t id = 0;  ///< One of those that are outside the table.
    int32_t has_id = 0;
    int32_t has_offset = 0;
  };

  GivenBags given;
  RowOwners owners;
  uint32_t* keys = nullptr;
  uint32_t* offsets = nullptr;  ///< [given.count + 1]
  Faults* faults = nullptr;

  HOTROW_PORTABLE int64_t items() const {
    return given.ids.count > given.count ? given.ids.count : given.count + 1;
  }
  HOTROW_PORTABLE void operator()(int64_t item) const {
    if (item < given.ids.count) take_id(item);
    if (item <= given.count) take_offset(item);
  }

 private:
  HOTROW_PORTABLE void take_id(int64_t i) const {
    const int64_t id = given.ids[i];
    keys[i] = owners.key_of(static_cast<uint32_t>(id));
    if (id >= 0 && id < owners.rows) return;
    faults->id = id;
    faults->has_id = 1;
  }

  HOTROW_PORTABLE int64_t offset_of(int64_t bag) const {
    if (bag < given.offsets.count) return given.offsets[bag];
    if (bag == given.count) return given.ids.count;
    return bag * (static_cast<uint32_t>(given.ids.count) / static_cast<uint32_t>(given.count));
  }

  HOTROW_PORTABLE void take_offset(int64_t bag) const {
    const int64_t offset = offset_of(bag);
    offsets[bag] = static_cast<uint32_t>(offset);
    const bool is_in_order =
        bag == given.count ? offset == given.ids.count : offset <= offset_of(bag + 1);
    if (!is_in_order || (bag == 0 && offset != 0)) faults->has_offset = 1;
  }
};

}  // namespace hotrow
