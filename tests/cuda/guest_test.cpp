#include <gmock/gmock.h>

#include <optional>

#include "backend/cuda/cuda_backend.h"
#include "embedding/guest_table.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow {
namespace {

int selected_gpu() {
  int gpu = -1;
  EXPECT_EQ(cudaGetDevice(&gpu), cudaSuccess);
  return gpu;
}

/// A table on GPU 1 and its default stream, for a caller who works on GPU 2.
class GuestOnStreamZero : public testing::TestWithParam<SpillPlan> {
 protected:
  static constexpr int64_t kRows = 100;
  static constexpr int64_t kDim = 4;

  GuestOnStreamZero() {
    EXPECT_EQ(cudaSetDevice(2), cudaSuccess);
    backend_ = make_cuda_backend({.ordinal = 1, .is_guest = true});
    stream_ = backend_->borrow_stream(nullptr);
    table_.emplace(*backend_, *stream_, GuestTableConfig{"users", kRows, kDim, OptimizerKind::kSgd},
                   GetParam());
  }

  template <class T>
  T* upload(const std::vector<T>& values) {
    tensors_.push_back(backend_->allocate(values.size() * sizeof(T)));
    stream_->upload(static_cast<T*>(tensors_.back().get()), values);
    return static_cast<T*>(tensors_.back().get());
  }

  /// The sum of a bag's rows.
  std::vector<float> look_up(const std::vector<int64_t>& ids) {
    GuestBags bags =
        table_->take(*stream_, {{upload(ids), std::ssize(ids)}, {}, 1}, GuestTable::Ids::kTableRows,
                     Pooling::kSum, upload(std::vector<uint32_t>(GuestBags::words(ids.size(), 1))));
    float* pooled = upload(std::vector<float>(kDim, NAN));
    table_->pool(*stream_, bags, {pooled, NumberType::kFloat32, 1, kDim, kDim});
    return stream_->download(pooled, kDim);
  }

  const SimulatedMachine& machine_ = simulate_gpus(3);
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Stream> stream_;
  std::optional<GuestTable> table_;
  std::vector<Buffer> tensors_;
};

TEST_P(GuestOnStreamZero, LooksUpAndLeavesTheCallersGpuSelected) {
  EXPECT_EQ(selected_gpu(), 2);
  std::vector<float> rows = {1, 2, 3, 4, 10, 20, 30, 40};
  table_->write(*stream_, RowPart::kWeights, 7, rows);
  EXPECT_THAT(look_up({7, 8, 7}), testing::ElementsAre(12, 24, 36, 48));
  EXPECT_EQ(selected_gpu(), 2);

  EXPECT_THROW(look_up({kRows}), BadLookup);
  EXPECT_THROW(backend_->allocate(machine_.memory_bytes + 1), Error);
  EXPECT_EQ(selected_gpu(), 2);

  table_.reset();
  tensors_.clear();
  stream_.reset();
  backend_.reset();
  EXPECT_EQ(selected_gpu(), 2);
  EXPECT_THAT(machine_.contexts, testing::ElementsAre(1, 2));
}

INSTANTIATE_TEST_SUITE_P(, GuestOnStreamZero,
                         testing::Values(SpillPlan{}, SpillPlan{10, true, {}, 100}),
                         [](const auto& plan) { return plan.index == 0 ? "resident" : "spilled"; });

}  // namespace
}  // namespace hotrow
