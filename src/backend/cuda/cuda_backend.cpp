#include "backend/cuda/cuda_backend.h"

#include <atomic>

#include "backend/cuda/cuda_stream.h"
#include "backend/cuda/nccl_collectives.h"
#include "backend/cuda/vendor.h"
#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const CudaOptions& options)
      : options_(options), card_{options.ordinal, options.is_guest} {
    const Card::Visit visit(card_);
    // A thread that spins while it waits takes a core from the readers, and looks busy to the
    // watchdog even when the GPU has hung.
    if (!options.is_guest)
      check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "setting up the GPU");
    facts_ = inspect(card_);
    // A missing library, or a build with no code for this card, should show before data is read.
    if (!options.is_guest) load_blas();
    const Buffer probe = allocate(sizeof(float));
    const auto stream = make_stream(StreamRole::kCompute, Precision::kFp32);
    stream->run(InitRows{static_cast<float*>(probe.get()), 1, 1});
    stream->wait();
  }

  std::string kind() const override { return kVendor.kind; }
  std::string describe() const override {
    return fmt::format("{} (GPU {}, {}, {})", facts_.name, card_.ordinal,
                       format_bytes(facts_.total_bytes), facts_.generation);
  }
  bool is_native(Precision precision) const override {
    if (precision == Precision::kTf32) return facts_.has_tf32;
    return precision != Precision::kBf16 || facts_.has_bf16;
  }
  // Tensor cores want rows that start on 16 bytes.
  int64_t stride_multiple() const override { return 8; }
  int64_t free_bytes() const override {
    const Card::Visit visit(card_);
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "reading the GPU's free memory");
    return static_cast<int64_t>(free);
  }

  Buffer allocate(int64_t bytes) override {
    const Card::Visit visit(card_);
    void* data = nullptr;
    if (ran_out(cudaMalloc(&data, bytes))) {
      throw Error(
          "GPU {} is out of memory: {} more were needed, with {} free of {}; this run holds {}. "
          "Use a smaller --batch_size or smaller embedding tables, or stop other programs on the "
          "GPU.",
          card_.ordinal, format_bytes(bytes), format_bytes(free_bytes()),
          format_bytes(facts_.total_bytes), format_bytes(*held_));
    }
    *held_ += bytes;
    const auto release = [held = held_, bytes](void* memory) {
      *held -= bytes;
      return cudaFree(memory);
    };
    return card_.own(data, release, "GPU memory");
  }

  Buffer allocate_staging(int64_t bytes) override {
    const Card::Visit visit(card_);
    void* data = nullptr;
    if (ran_out(cudaMallocHost(&data, bytes))) {
      throw Error(
          "The host could not pin {} of memory. Use a smaller --batch_size or, if embedding tables "
          "spill, give --spill_dir.",
          format_bytes(bytes));
    }
    return card_.own(data, cudaFreeHost, "pinned memory");
  }

  std::unique_ptr<Stream> make_stream(StreamRole role, Precision precision) override {
    return make_cuda_stream(*this, card_, role, precision, options_.least_flops_to_time);
  }

  std::unique_ptr<Stream> borrow_stream(void* native_handle) override {
    return borrow_cuda_stream(*this, card_, static_cast<cudaStream_t>(native_handle));
  }

  std::string identity() const override { return facts_.identity; }
  std::unique_ptr<Collectives> make_collectives(int rank, int ranks, Broadcast broadcast) override {
    return make_nccl_collectives(card_, rank, ranks, broadcast);
  }

 private:
  /// Throws for any other failure.
  static bool ran_out(cudaError_t status) {
    if (status == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      return true;
    }
    check(status, "allocating memory");
    return false;
  }

  CudaOptions options_;
  Card card_;
  CardFacts facts_;
  std::shared_ptr<std::atomic<int64_t>> held_ = std::make_shared<std::atomic<int64_t>>(0);
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Backend> make_cuda_backend(const CudaOptions& options) {
  return std::make_unique<cuda::CudaBackend>(options);
}

}  // namespace hotrow
