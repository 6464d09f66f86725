#include <thread>

#include "backend/cuda/cuda_backend.h"
#include "cli/command_fixture.h"
#include "model/parity_case.h"
#include "simulated_gpu/simulated_gpu.h"
#include "train/train.h"

namespace hotrow {
namespace {

TEST(CudaStream, AStepIsOneGraphWithNoWaitAndNoAllocation) {
  for (const auto& [name, precision] :
       {std::pair{"clip_adagrad", Precision::kFp16}, {"dcn_sgd", Precision::kBf16}}) {
    const SimulatedMachine& machine = simulate_gpus(1);
    const auto backend = make_cuda_backend({});
    const ParityCase parity(name, precision);
    MemoryPool pool(*backend, MemoryPool::kAllocate);
    Model model(pool, parity.config, parity.training, parity.capacity);
    DeviceBatch batch(pool, model, model.capacity());
    const auto stream = backend->make_stream(StreamRole::kCompute, precision);
    model.initialize(*stream, 1);
    batch.load(*stream, parity.batches[0], true);
    model.train(*stream, batch, 0.01F);
    stream->wait();

    const SimulatedMachine before = machine;
    batch.load(*stream, parity.batches[1], true);
    const int64_t launches = machine.kernel_launches;
    model.train(*stream, batch, 0.01F);

    EXPECT_EQ(machine.graph_launches - before.graph_launches, 1);
    EXPECT_EQ(machine.kernel_launches - launches, 1) << "The one that sets the rate";
    EXPECT_EQ(machine.waits, before.waits);
    EXPECT_EQ(machine.allocations, before.allocations);
    EXPECT_EQ(model.state(*stream).samples, parity.batches[0].rows + parity.batches[1].rows);
  }
}

TEST(CudaStream, AFailedRecordingLeavesTheStreamUsable) {
  simulate_gpus(1);
  const auto backend = make_cuda_backend({});
  const auto stream = backend->make_stream(StreamRole::kCompute, Precision::kFp32);
  const Buffer word = backend->allocate(4);
  EXPECT_THAT([&] { stream->replay(1, [&] { stream->wait(); }); }, throws_with<Error>("CUDA"));
  stream->zero(word.get(), 4);
  EXPECT_EQ(stream->download(static_cast<int32_t*>(word.get()), 1)[0], 0);
}

TEST(CudaBackend, NoThreadOpensAContextOnAnotherGpu) {
  const SimulatedMachine& machine = simulate_gpus(2);
  std::optional<Device> device;
  std::ostringstream log;
  Console console(log, log, 0);
  TrainOptions options{.model = {.num_embeddings = 9,
                                 .embedding_dim = 4,
                                 .network = {{{"dense_arch_layer_sizes", LayerSizes{4}},
                                              {"over_arch_layer_sizes", LayerSizes{4, 1}}}}}};
  options.loop.batch_size = 4;
  Buffer buffer;
  Job alone;
  // Each new thread starts on GPU 0, as do the loaders' own.
  std::thread([&] { device.emplace(make_cuda_backend({.ordinal = 1})); }).join();
  std::thread([&] { EXPECT_EQ(train(options, *device, alone, console).steps, 10); }).join();
  std::thread([&] { buffer = device->backend->allocate_staging(8); }).join();
  std::thread([&] { buffer.reset(); }).join();
  EXPECT_EQ(machine.contexts, std::set{1});
}

using CudaCommand = CommandTest;

TEST_F(CudaCommand, MentionsProductsThatCublasLtDeclines) {
  simulate_gpus(1).blas_declines = true;
  EXPECT_THAT(train("--device cuda"), succeeds("Note: cuBLASLt has no algorithm for a 64 x 8 x "));
}

TEST_F(CudaCommand, RunningOutOfMemoryGivesTheSizes) {
  simulate_gpus(1).memory_bytes = 20 << 20;
  EXPECT_THAT(train("--device cuda --num_embeddings 100000"),
              fails(1, "tables 81.8 MiB", "the GPU has 20.0 MiB"));
  EXPECT_THAT(train("--device cuda"),
              fails(1, "GPU 0 is out of memory: 32.0 MiB more", "free of 20.0 MiB", "holds"));
}

}  // namespace
}  // namespace hotrow
