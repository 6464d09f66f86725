#pragma once

#include <functional>
#include <memory>
#include <new>

#include "backend/cuda/status.h"

namespace hotrow::cuda {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// One GPU. A thread's first CUDA call opens a context on GPU 0 unless the thread has selected
/// another, so every way into the back end starts with a Visit or select(), destructors too.
struct Card {
  int ordinal = 0;
  /// The threads are another framework's, whose own work goes to the GPU that it last selected.
  bool is_guest = false;

  /// Selects the card while it lives. A guest then selects the thread's earlier GPU again. hotrow's
  /// own threads do not, since that would open a context on GPU 0.
  class Visit {
   public:
    explicit Visit(const Card& card) : Visit(card, std::nothrow) {
      check(status_, "selecting the GPU");
    }
    /// For destructors, which ask has_begun().
    Visit(const Card& card, std::nothrow_t /*tag*/) : ordinal_(card.ordinal), earlier_(ordinal_) {
      if (card.is_guest) status_ = cudaGetDevice(&earlier_);
      if (status_ == cudaSuccess) status_ = cudaSetDevice(ordinal_);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() {
      if (earlier_ != ordinal_) check_release(cudaSetDevice(earlier_) == cudaSuccess, "a GPU");
    }

    bool has_begun() const { return status_ == cudaSuccess; }

   private:
    int ordinal_;
    int earlier_;
    cudaError_t status_ = cudaSuccess;
  };

  /// For good, so not for what a guest calls.
  void select() const { check(cudaSetDevice(ordinal), "selecting the GPU"); }

  /// `release` returns a status in which 0 is success, as CUDA's and cuBLASLt's do.
  template <class Handle, class Release>
  Owned<Handle> own(Handle handle, const Release& release, const char* what) const {
    return {handle, [card = *this, release = std::decay_t<Release>(release), what](Handle owned) {
              const Visit visit(card, std::nothrow);
              check_release(visit.has_begun() && release(owned) == 0, what);
            }};
  }

  Owned<cudaEvent_t> make_event(unsigned flags) const {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, flags), "creating an event");
    return own(event, cudaEventDestroy, "an event");
  }
};

}  // namespace hotrow::cuda
