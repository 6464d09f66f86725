#pragma once

#include <functional>
#include <memory>

#include "backend/cuda/status.h"

namespace hotrow::cuda {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// One GPU. A thread's first CUDA call opens a context on GPU 0 unless the thread has selected
/// another, so every way into the back end starts with select(), destructors too.
struct Card {
  int ordinal = 0;

  void select() const { check(cudaSetDevice(ordinal), "selecting the GPU"); }

  /// `release` returns a status in which 0 is success, as CUDA's and cuBLASLt's do.
  template <class Handle, class Release>
  Owned<Handle> own(Handle handle, const Release& release, const char* what) const {
    return {handle,
            [ordinal = ordinal, release = std::decay_t<Release>(release), what](Handle owned) {
              check_release(cudaSetDevice(ordinal) == cudaSuccess && release(owned) == 0, what);
            }};
  }

  Owned<cudaEvent_t> make_event(unsigned flags) const {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, flags), "creating an event");
    return own(event, cudaEventDestroy, "an event");
  }
};

}  // namespace hotrow::cuda
