#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/collectives.h"
#include "backend/operations.h"

// The seam between the model and a device. Nothing above it knows which device it runs on.

namespace hotrow {

/// Of the products and the activations. Master weights, their gradients and sums stay fp32.
enum class Precision { kFp32, kTf32, kBf16, kFp16 };

constexpr NumberType storage_type(Precision precision) {
  if (precision == Precision::kBf16) return NumberType::kBFloat16;
  return precision == Precision::kFp16 ? NumberType::kFloat16 : NumberType::kFloat32;
}

class Profile;

/// Operations that treat each sample on its own, but for sums over samples that none of them reads:
/// the loss, the gradients of vectors, and products with `transpose_a` and a `count` of 1.
struct SamplePass {
  int64_t samples = 0;
  std::span<const Operation> operations;
  /// Those matrices with a row for each sample that are filled before the pass or read after it.
  /// The others hold nothing useful afterwards.
  std::span<const Matrix> kept;
  Profile* profile = nullptr;  ///< Gets the time of each operation.
};

/// A point in a stream's work that another thread can wait for.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Moves the fence to the end of what its stream has been given so far.
  virtual void mark() = 0;
  virtual void wait() = 0;
};

/// A queue of work, done in order and perhaps later: keep memory alive until it is done. One thread
/// uses a stream at a time. It allocates only when it first meets a shape.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void run(const Operation& operation) = 0;
  /// Whether it is faster to run the whole pass on a few samples at a time,
  virtual bool suits_tiles(const SamplePass& /*pass*/) const { return false; }
  /// and for a pass for which it is, doing that.
  virtual void run_in_tiles(const SamplePass& /*pass*/) {}
  virtual void zero(void* device, int64_t bytes) = 0;
  /// Staging memory must stay as it is until the copy is done; other memory is free on return.
  virtual void upload_bytes(void* device, const void* host, int64_t bytes) = 0;
  /// Returns when the bytes are there.
  virtual void download_bytes(void* host, const void* device, int64_t bytes) = 0;
  virtual void wait() = 0;
  virtual std::unique_ptr<Fence> make_fence() = 0;
  /// The cudaStream_t, for a library that must order its work with this stream's.
  virtual void* native_handle() { return nullptr; }

  /// A second stream, for work that can go on beside this one's; where the device would gain
  /// nothing from that, this one. In replay() it must follow() this one first, and this one it
  /// last.
  virtual Stream& beside() { return *this; }
  /// What this stream is given from now on waits for all that `other` has been given so far.
  virtual void follow(Stream& /*other*/) {}

  /// Queues what `work` queues. With the same key it must queue the same operations, not wait and
  /// do nothing else, so that a back end may call it again to record them, and replay those.
  virtual void replay(uint64_t /*key*/, absl::FunctionRef<void()> work) { work(); }
  /// What a user should know about how the work since the last call was done.
  virtual std::vector<std::string> take_notes() { return {}; }

  template <class T>
  void upload(T* device, const std::vector<T>& host) {
    upload_bytes(device, host.data(), host.size() * sizeof(T));
  }
  template <class T>
  std::vector<T> download(const T* device, int64_t count) {
    std::vector<T> host(count);
    download_bytes(host.data(), device, count * sizeof(T));
    return host;
  }
};

using Buffer = std::unique_ptr<void, std::function<void(void*)>>;

enum class StreamRole {
  kCompute,  ///< The step itself.
  kLoader,   ///< Prepares the next batch beside it.
};

/// Gives every rank the text that rank 0 passes.
using Broadcast = absl::FunctionRef<std::string(const std::string&)>;

class Backend {
 public:
  virtual ~Backend() = default;

  /// "cpu" or "cuda".
  virtual std::string kind() const = 0;
  /// The hardware, for the start of a run.
  virtual std::string describe() const = 0;
  /// Whether the hardware has instructions for products at this precision.
  virtual bool is_native(Precision precision) const = 0;
  /// Matrices whose stride is a multiple of this many elements get the fastest products.
  virtual int64_t stride_multiple() const = 0;
  virtual int64_t free_bytes() const = 0;
  /// The size of a block of results that the next operation still finds in the device's cache.
  virtual int64_t cache_bytes() const { return int64_t{32} << 20; }

  /// Device memory, uninitialised, aligned to at least 64 bytes.
  virtual Buffer allocate(int64_t bytes) = 0;
  /// Host memory that uploads fastest, and that kernels can address.
  virtual Buffer allocate_staging(int64_t bytes) = 0;
  virtual std::unique_ptr<Stream> make_stream(StreamRole role, Precision precision) = 0;

  /// Tells this device from any other. Empty for one that ranks can share.
  virtual std::string identity() const { return ""; }
  /// The device's own library for several ranks. Null where TCP between hosts' memory will do.
  virtual std::unique_ptr<Collectives> make_collectives(int /*rank*/, int /*ranks*/,
                                                        Broadcast /*broadcast*/) {
    return nullptr;
  }
  /// Queues work on another library's cudaStream_t, which must outlive the result.
  virtual std::unique_ptr<Stream> borrow_stream(void* /*native_handle*/) {
    return make_stream(StreamRole::kCompute, Precision::kFp32);
  }
};

}  // namespace hotrow
