#include <gmock/gmock.h>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/indexed_bags.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow {
namespace {

class Launches : public testing::Test {
 protected:
  struct Counts {
    int64_t launches;
    int64_t blocks;
    int64_t tiles;
  };

  Counts run(const Operation& operation) {
    stream_->wait();
    const SimulatedMachine before = machine_;
    stream_->run(operation);
    stream_->wait();
    return {machine_.kernel_launches - before.kernel_launches, machine_.blocks - before.blocks,
            machine_.tiles - before.tiles};
  }

  template <class T>
  T* filled(int64_t count, const T& value) {
    T* array = pool_.array<T>(&MemoryPlan::activations, count);
    stream_->upload(array, std::vector(count, value));
    return array;
  }
  Matrix ones(int64_t rows, int64_t cols) {
    return {filled(rows * cols, 1.0F), NumberType::kFloat32, rows, cols, cols};
  }

  const SimulatedMachine& machine_ = simulate_gpus(1);
  std::unique_ptr<Backend> backend_ = make_cuda_backend({});
  MemoryPool pool_{*backend_, MemoryPool::kAllocate};
  std::unique_ptr<Stream> stream_ = backend_->make_stream(StreamRole::kCompute, Precision::kFp32);
};

TEST_F(Launches, ASumOfAnyLengthTakesOneAfterThatOfItsTerms) {
  for (const int64_t rows : {1, 513, 70'001}) {
    for (const int64_t cols : {1, 11}) {
      float* sums = filled(cols, NAN);
      EXPECT_EQ(run(BiasGradient{.gradient = ones(rows, cols), .bias_gradient = sums}).launches, 2);
      EXPECT_THAT(stream_->download(sums, cols), testing::Each(rows));
    }
    StepState* state = filled(1, StepState{});
    EXPECT_EQ(run(AddSquares{state, filled(64 * rows, 2.0F), 64 * rows}).launches, 2);
    EXPECT_EQ(stream_->download(state, 1)[0].squares, 256 * rows);
  }
}

TEST_F(Launches, MoreTilesThanBlocksAreAllRun) {
  constexpr int64_t kRows = 8 * cuda::kMostBlocks + 9;
  constexpr int64_t kDim = 17;
  float* weights = filled(kRows * kDim, NAN);
  const Counts counts = run(InitRows{weights, kRows, kDim, RandomKey{1}, 1});
  EXPECT_EQ(counts.blocks, cuda::kMostBlocks);
  EXPECT_GT(counts.tiles, counts.blocks);
  EXPECT_TRUE(std::ranges::all_of(stream_->download(weights, kRows * kDim),
                                  [](float weight) { return std::abs(weight) <= 1; }));
}

TEST_F(Launches, WorkOnABatchsRowsFollowsItsIdsAndNotItsCapacity) {
  constexpr int64_t kSamples = 400;
  constexpr int64_t kRows = 50;
  constexpr int64_t kDim = 4;
  const IndexedBags bags(pool_, *stream_, {{.rows = kRows}}, kSamples);
  BatchIndex roomy = bags.index;
  roomy.capacity = 66'600'000;
  const auto expect_bounded = [&](auto op) {
    op.index = bags.index;
    const Counts full = run(op);
    op.index = roomy;
    const Counts sparse = run(op);
    EXPECT_GT(sparse.tiles, 0);
    EXPECT_LE(sparse.tiles, full.tiles);
    EXPECT_LE(sparse.blocks, sparse.launches * cuda::kMostCountedBlocks);
  };

  expect_bounded(MapSlots{.by_id = filled<uint32_t>(bags.index.capacity, 0)});
  UpdateRows update{.slots = bags.index.distinct,
                    .store = {kDim, filled(kRows * kDim, 0.0F), filled(kRows * kDim, 0.0F),
                              filled<uint8_t>(kRows, 0)},
                    .pooled_gradient = ones(kSamples, kDim),
                    .row_gradients = filled(kRows * kDim, 0.0F),
                    .state = filled(1, StepState{})};
  for (const OptimizerKind kind : {OptimizerKind::kAdagrad, OptimizerKind::kRowwiseAdagrad}) {
    update.optimizer.kind = kind;
    expect_bounded(update);
  }
  update.phase = UpdateRows::kSum;
  expect_bounded(update);
}

}  // namespace
}  // namespace hotrow
