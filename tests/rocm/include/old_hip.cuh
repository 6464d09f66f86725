#pragma once

#include <hip/hip_runtime.h>

// Debian 12's HIP 5.2 calls this function, which the device libraries of ROCm 6 no longer have.
// Those are the first that know gfx942. The strongest fence will do for code that is never run.
extern "C" __device__ inline void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order,
                                                           __memory_scope) {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
