#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <memory>
#include <string>
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "backend/memory_pool.h"
#include "support/backend_setup.h"

// TEST_P(EveryBackend, ...) runs a test on each set-up in backend_setups(). Such a test uploads,
// runs and downloads; it never reads through a device pointer.

namespace hotrow {

/// Counts allocations, and fills new memory with NaN so that reading it before writing shows.
class WatchedBackend : public Backend {
 public:
  explicit WatchedBackend(const BackendSetup& setup)
      : inner_(setup.make()),
        filler_(inner_->make_stream(StreamRole::kLoader, Precision::kFp32)),
        stride_multiple_(std::max(setup.stride_multiple, inner_->stride_multiple())) {}

  std::string kind() const override { return inner_->kind(); }
  std::string describe() const override { return inner_->describe(); }
  bool is_native(Precision precision) const override { return inner_->is_native(precision); }
  int64_t stride_multiple() const override { return stride_multiple_; }
  int64_t free_bytes() const override { return inner_->free_bytes(); }

  Buffer allocate(int64_t bytes) override {
    allocated_bytes_ += bytes;
    Buffer buffer = inner_->allocate(bytes);
    filler_->upload_bytes(buffer.get(), std::string(bytes, '\xFF').data(), bytes);
    filler_->wait();
    return buffer;
  }
  Buffer allocate_staging(int64_t bytes) override { return inner_->allocate_staging(bytes); }
  std::unique_ptr<Stream> make_stream(StreamRole role, Precision precision) override {
    return inner_->make_stream(role, precision);
  }
  std::unique_ptr<Stream> borrow_stream(void* native_handle) override {
    return inner_->borrow_stream(native_handle);
  }

  /// Of device memory. A stream's own scratch memory does not pass through here.
  int64_t allocated_bytes() const { return allocated_bytes_; }

 private:
  std::unique_ptr<Backend> inner_;
  std::unique_ptr<Stream> filler_;
  int64_t stride_multiple_;
  int64_t allocated_bytes_ = 0;
};

inline bool onednn_takes_bf16() {
  const auto backend = make_cpu_backend({.native_bf16 = true});
  BFloat16 in[4] = {};
  BFloat16 out[4] = {};
  const Matrix a{in, NumberType::kBFloat16, 2, 2, 2};
  try {
    backend->make_stream(StreamRole::kCompute, Precision::kBf16)
        ->run(Product{a, a, {out, a.type, 2, 2, 2}});
    return true;
  } catch (const Error&) {
    return false;
  }
}

inline std::vector<BackendSetup> backend_setups() {
  const auto cpu = [](int threads, bool native_bf16, bool tiles = true) {
    return [=] { return make_cpu_backend({threads, native_bf16, tiles}); };
  };
  std::vector<BackendSetup> setups;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    setups.push_back({std::string("cpu_") + hwy::TargetName(target), cpu(1, false), target});
  }
  setups.push_back({"cpu_3_threads", cpu(3, false)});
  setups.back().make_for_rank = [](int) { return make_cpu_backend({}); };
  setups.back().rank_counts = {2, 4};
  setups.push_back({"cpu_untiled", cpu(2, false, false)});
  setups.back().make_for_rank = [](int) { return make_cpu_backend({.tiles = false}); };
  setups.back().rank_counts = {3};
  setups.push_back({.name = "cpu_padded_rows", .make = cpu(2, false), .stride_multiple = 8});
  if (onednn_takes_bf16()) setups.push_back({"cpu_native_bf16", cpu(1, true)});
  for (const BackendSetup& gpu : gpu_setups()) setups.push_back(gpu);
  if (const int ranks = launched_ranks(); ranks > 1) {
    for (BackendSetup& setup : setups) setup.rank_counts = {ranks};
  }
  return setups;
}

class EveryBackend : public testing::TestWithParam<BackendSetup> {
 protected:
  EveryBackend() { hwy::SetSupportedTargetsForTest(GetParam().highway_target); }
  ~EveryBackend() override { hwy::SetSupportedTargetsForTest(0); }
  /// Not in the destructor: after a device's fault this throws, which must fail only the test.
  void TearDown() override { stream_->wait(); }

  WatchedBackend& backend() { return backend_; }
  MemoryPool& pool() { return pool_; }
  Stream& stream() { return *stream_; }

  template <class T>
  T* device_array(int64_t count) {
    return pool_.array<T>(&MemoryPlan::activations, count);
  }
  template <class T>
  T* to_device(const std::vector<T>& values) {
    T* array = device_array<T>(std::ssize(values));
    stream_->upload(array, values);
    return array;
  }

 private:
  WatchedBackend backend_{GetParam()};
  MemoryPool pool_{backend_, MemoryPool::kAllocate};
  std::unique_ptr<Stream> stream_ = backend_.make_stream(StreamRole::kCompute, Precision::kFp32);
};

}  // namespace hotrow
