#pragma once

#include "backend/cuda/context.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/kernels/packs.h"

// For tables that are cached. Kernels reach pinned host memory themselves, so the host copies no
// row.

namespace hotrow::cuda {

/// A lane moves one Unit of a record.
template <class Unit>
struct MoveRowsKernel {
  MoveRows op;

  HOTROW_PORTABLE void operator()(int64_t item, int64_t lane) const {
    const RowRecord row = op.rows[item];
    const int64_t weight_units = op.store.row_bytes() / sizeof(Unit);
    const int64_t state_units = op.state_bytes() / sizeof(Unit);
    Unit* stored = lane < weight_units
                       ? static_cast<Unit*>(op.store.data()) + row.slot * weight_units + lane
                       : reinterpret_cast<Unit*>(op.store.moments) + row.slot * state_units + lane -
                             weight_units;
    auto* record = reinterpret_cast<Unit*>(row.record);
    if (op.to_records) return store_whole(*stored, record + lane);
    store_whole(record == nullptr ? Unit{} : record[lane], stored);
    if (lane == 0) op.store.touched[row.slot] = op.mark;
  }
};

inline void queue(const MoveRows& op, Context& context) {
  const auto moves_in = [&]<class Unit>(Unit) {
    if ((op.store.row_bytes() | op.state_bytes()) % sizeof(Unit) != 0) return false;
    const int64_t units = (op.store.row_bytes() + op.state_bytes()) / sizeof(Unit);
    launch(context.stream, {op.count, units}, MoveRowsKernel<Unit>{op});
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
