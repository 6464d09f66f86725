#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/nccl_library.h"
#include "backend/memory_pool.h"
#include "simulated_gpu/simulated_gpu.h"
#include "support/thread_ranks.h"

namespace hotrow {
namespace {

/// The memory that a job's first collectives take once it has been opened.
int64_t bytes_taken_at_first_use(int64_t tried_bytes) {
  simulate_gpus(1);
  simulate_nccl();
  const auto backend = make_cuda_backend({});
  MemoryPool pool(*backend, MemoryPool::kAllocate);
  auto* floats = pool.array<float>(&MemoryPlan::activations, 2);
  const auto stream = backend->make_stream(StreamRole::kCompute, Precision::kFp32);
  Job job;
  const auto collectives = job.open_collectives(*backend, tried_bytes);
  const int64_t free = backend->free_bytes();
  collectives->run(*stream, AllToAll{floats, {4}, floats + 1, {4}});
  collectives->run(*stream, AllReduce<float>{floats, 2});
  stream->wait();
  return free - backend->free_bytes();
}

TEST(Nccl, TakesItsMemoryBeforeTheTablesAreGivenTheRest) {
  EXPECT_GT(bytes_taken_at_first_use(0), 0);
  EXPECT_EQ(bytes_taken_at_first_use(1000), 0);
}

TEST(Nccl, TheSimulationShowsASendBufferThatIsOverwrittenEarly) {
  simulate_gpus(1);
  simulate_nccl();
  const auto backend = make_cuda_backend({});
  MemoryPool pool(*backend, MemoryPool::kAllocate);
  auto* words = pool.array<int32_t>(&MemoryPlan::activations, 2);
  const auto stream = backend->make_stream(StreamRole::kCompute, Precision::kFp32);
  const auto collectives = Job().open_collectives(*backend);
  for (const bool waits : {true, false}) {
    stream->upload(words, {7, 7});
    const auto ticket = collectives->queue(*stream, AllToAll{words, {4}, words + 1, {4}});
    if (waits) collectives->join(*stream, ticket);
    stream->zero(words, 4);
    collectives->join(*stream, ticket);
    EXPECT_EQ(stream->download(words, 2)[1], waits ? 7 : 0);
  }
}

TEST(NcclDeathTest, AFailureEndsTheJobWithoutAnotherCollective) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto lose_a_link = [] {
    simulate_gpus(2);
    simulate_nccl();
    cuda::nccl().failure_so_far = [](ncclComm_t, ncclResult_t* failure) {
      *failure = ncclSystemError;
      return ncclSuccess;
    };
    run_thread_ranks(2, [](Job& job) {
      const auto backend = make_cuda_backend({job.rank()});
      const auto collectives = job.open_collectives(*backend);
      std::this_thread::sleep_for(std::chrono::seconds(30));
    });
  };
  EXPECT_EXIT(lose_a_link(), testing::ExitedWithCode(1), "failed while exchanging between GPUs");
}

}  // namespace
}  // namespace hotrow
