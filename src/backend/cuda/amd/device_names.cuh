#pragma once

// Comes before every .cu file of a ROCm build, as nvcc puts CUDA's own header there.

#include <hip/hip_runtime.h>
// After the runtime, on which it relies.
#include <hip/hip_fp16.h>

// A kernel's arguments are in constant memory as it is.
#define __grid_constant__

// HIP's own forms take a mask of 64 lanes. All lanes take part here, and distances are under 32, so
// each half of a wavefront gets what a warp would.
#define __shfl_xor_sync(mask, value, distance) __shfl_xor(value, distance)

// A wavefront runs in step, so only the compiler needs telling.
#define __syncwarp()                                       \
  do {                                                     \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"); \
    __builtin_amdgcn_wave_barrier();                       \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront"); \
  } while (false)
