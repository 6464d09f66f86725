#include <omp.h>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "cli/command_fixture.h"
#include "model/parity_case.h"
#include "plan/table_room.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow {
namespace {

TEST(CudaSpillPlan, GetsTheRanksThreadsWhichOnACpuAreTheSteps) {
  simulate_gpus(1);
  const ParityCase parity("dcn_adagrad", Precision::kFp32);
  const WorkspaceShape shape{parity.config, parity.training, parity.capacity};
  constexpr int64_t kAmple = int64_t{1} << 30;
  const int64_t budget = table_bytes(parity.config, parity.training.optimizer) / 2;
  const TableRoom room({{{kAmple, kAmple}, kAmple, budget}}, {0}, parity.capacity, {});
  const int before = omp_get_max_threads();
  omp_set_num_threads(5);
  EXPECT_EQ(room.place(*make_cuda_backend({}), shape, 0).of(0).spill.threads, 5);
  EXPECT_EQ(room.place(*make_cpu_backend({}), shape, 0).of(0).spill.threads, 1);
  omp_set_num_threads(before);
}

using CudaSpilling = CommandTest;

TEST_F(CudaSpilling, AWholeRunOnSeveralThreadsSavesTheResidentWeights) {
  simulate_gpus(1);
  // A batch has about 9,000 different rows, so its moves take several chunks.
  std::string flags = "--device cuda --adagrad --num_embeddings 3000 --multi_hot_sizes 12";
  for (int table = 1; table < 26; ++table) flags += ",12";
  ASSERT_THAT(train(flags + " --output_dir resident"), succeeds());
  for (const std::string place : {"", " --spill_dir ."}) {
    ASSERT_THAT(train(flags + place +
                      " --threads 4 --memory_budget 700KiB --output_dir spilled --overwrite"),
                succeeds());
    EXPECT_GT(summary("spilled")["spill"]["fetched_rows"], 20'000);
    EXPECT_TRUE(weights("spilled") == weights("resident"));
  }
}

}  // namespace
}  // namespace hotrow
