#include <gmock/gmock.h>

#include "backend/cuda/cuda_backend.h"
#include "backend/memory_pool.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow {
namespace {

/// c += a b, where every element of a and b is 1 + 2^-12 and c starts at 1.
class CudaProducts : public testing::Test {
 protected:
  static constexpr int64_t kSize = 16;

  float multiply(Precision precision, int times = 1) {
    const auto stream = backend_->make_stream(StreamRole::kCompute, precision);
    MemoryPool pool(*backend_, MemoryPool::kAllocate);
    const auto filled = [&](float value) {
      const Matrix m = pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, kSize, kSize);
      stream->upload(m.row<float>(0), std::vector(kSize * kSize, value));
      return m;
    };
    const Matrix a = filled(1 + 0x1p-12F);
    const Product product{.a = a, .b = a, .c = filled(1), .accumulate = true};
    for (int i = 0; i < times; ++i) {
      stream->wait();
      machine_.products_by_algorithm = {};
      stream->run(product);
    }
    notes_ = stream->take_notes();
    return stream->download(product.c.row<float>(0), 1)[0];
  }

  SimulatedMachine& machine_ = simulate_gpus(1);
  std::unique_ptr<Backend> backend_ = make_cuda_backend({.least_flops_to_time = 0});
  std::vector<std::string> notes_;
};

TEST_F(CudaProducts, Tf32IsUsedOnlyWhenAskedFor) {
  EXPECT_FLOAT_EQ(multiply(Precision::kFp32), 1 + kSize * (1 + 0x1p-11F));
  EXPECT_EQ(multiply(Precision::kTf32), 1 + kSize);
}

TEST_F(CudaProducts, TimingPicksTheFastestAlgorithmThatChangesNoBit) {
  EXPECT_EQ(multiply(Precision::kTf32, 2), 1 + 2 * kSize);
  EXPECT_EQ(machine_.products_by_algorithm[kFasterAlgorithm], 1);
  EXPECT_THAT(notes_, testing::IsEmpty());
}

TEST_F(CudaProducts, WithNoRoomToTimeTheFirstAlgorithmStays) {
  machine_.memory_bytes -= backend_->free_bytes() - (32 << 20) - 4096;
  EXPECT_EQ(multiply(Precision::kTf32, 2), 1 + 2 * kSize);
  EXPECT_EQ(machine_.products_by_algorithm[kSlowAlgorithm], 1);
}

TEST_F(CudaProducts, AnUnevenSplitByAlgorithm66IsPassedOver) {
  backend_ = make_cuda_backend({});
  for (const auto& [splits, uses] : {std::pair{4, 1}, {3, 0}}) {
    machine_.first_algorithm_splits = splits;
    EXPECT_EQ(multiply(Precision::kTf32), 1 + kSize);
    EXPECT_EQ(machine_.products_by_algorithm[kSlowAlgorithm], uses);
  }
}

TEST_F(CudaProducts, ADeclinedShapeIsComputedAndMentionedOnce) {
  machine_.blas_declines = true;
  for (const bool as_invalid : {false, true}) {
    machine_.declines_as_invalid = as_invalid;
    EXPECT_FLOAT_EQ(multiply(Precision::kFp32, 2), 1 + 2 * kSize * (1 + 0x1p-11F));
    EXPECT_THAT(notes_, testing::ElementsAre(testing::HasSubstr("16 x 16 x 16")));
  }
}

}  // namespace
}  // namespace hotrow
