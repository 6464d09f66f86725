#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/packs.h"

// For tables that are cached. Kernels reach pinned host memory themselves, so the host copies no
// row.

namespace hotrow::cuda {

/// The bus sets the speed of a move, and this many threads keep some 256 KiB on their way over it.
/// A grid that filled the GPU would only keep out the step, and the moves in the other direction.
constexpr int64_t kMovingThreads = 8192;

/// The records' Units are numbered through, and the threads take turns at them.
template <class Unit>
struct MoveRowsKernel {
  static constexpr int kInFlight = sizeof(Unit) == kWidestAccess ? 2 : 8;

  MoveRows op;
  uint32_t weight_units;
  uint32_t state_units;
  uint32_t all_units;
  uint32_t threads;

  HOTROW_PORTABLE Unit* in_slot(int64_t slot, uint32_t unit) const {
    if (unit < weight_units)
      return static_cast<Unit*>(op.store.data()) + slot * weight_units + unit;
    return reinterpret_cast<Unit*>(op.store.moments) + slot * state_units + (unit - weight_units);
  }

  HOTROW_PORTABLE void operator()(int64_t thread, int64_t /*lane*/) const {
    const uint32_t units = weight_units + state_units;
    HOTROW_KEEP_LOOP
    for (auto first = static_cast<uint32_t>(thread); first < all_units;
         first += kInFlight * threads) {
      // Each loop's loads cross the bus together. Those past the end repeat the first.
      RowRecord rows[kInFlight];
      uint32_t unit[kInFlight];
      for (int i = 0; i < kInFlight; ++i) {
        const uint32_t at = first + i * threads < all_units ? first + i * threads : first;
        rows[i] = op.rows[at / units];
        unit[i] = at % units;
      }
      Unit values[kInFlight];
      for (int i = 0; i < kInFlight; ++i) {
        const Unit* record = reinterpret_cast<const Unit*>(rows[i].record);
        if (op.to_records) {
          values[i] = *in_slot(rows[i].slot, unit[i]);
        } else {
          values[i] = record == nullptr ? Unit{} : record[unit[i]];
        }
      }
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * threads >= all_units) continue;
        Unit* record = reinterpret_cast<Unit*>(rows[i].record);
        store_whole(values[i], op.to_records ? record + unit[i] : in_slot(rows[i].slot, unit[i]));
        if (!op.to_records && unit[i] == 0) op.store.touched[rows[i].slot] = op.mark;
      }
    }
  }
};

inline void queue(const MoveRows& op, Context& context) {
  const auto moves_in = [&]<class Unit>(Unit) {
    if ((op.store.row_bytes() | op.state_bytes()) % sizeof(Unit) != 0) return false;
    const auto weight_units = static_cast<uint32_t>(op.store.row_bytes() / sizeof(Unit));
    const auto state_units = static_cast<uint32_t>(op.state_bytes() / sizeof(Unit));
    // A store's chunk has about 64 MiB at most, so 32 bits number its units.
    const auto all_units = static_cast<uint32_t>(op.count * (weight_units + state_units));
    const auto threads = static_cast<uint32_t>(least(all_units, kMovingThreads));
    launch(context.stream, {threads, 1},
           MoveRowsKernel<Unit>{op, weight_units, state_units, all_units, threads});
    return true;
  };
  if (!moves_in(Pack<uint32_t, 4>{}) && !moves_in(uint32_t{})) moves_in(uint16_t{});
}

struct MapSlotsKernel {
  MapSlots op;

  HOTROW_PORTABLE void operator()(int64_t id, int64_t /*lane*/) const { op.map<1>(id); }
};

inline void queue(const MapSlots& op, Context& context) {
  const uint32_t* ids = op.index.offsets + op.index.features * op.index.samples;
  launch(context.stream, Grid(op.index.capacity, 1).up_to(ids), MapSlotsKernel{op});
}

}  // namespace hotrow::cuda
