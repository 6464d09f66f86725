#include <gmock/gmock.h>

#include "backend/cuda/cuda_backend.h"
#include "model/parity_case.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow {
namespace {

TEST(CudaThinProducts, NoneOfAStepReachesTheVendorsLibrary) {
  for (const char* name : {"dcn_adagrad", "weighted_labels"}) {
    for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
      // A library that declines everything leaves a note for each shape that it is offered.
      simulate_gpus(1).cublas_lt_declines = true;
      const auto backend = make_cuda_backend({});
      const ParityCase parity(name, precision);
      MemoryPool pool(*backend, MemoryPool::kAllocate);
      Model model(pool, parity.config, parity.training, parity.capacity);
      DeviceBatch batch(pool, model);
      const auto stream = backend->make_stream(StreamRole::kCompute, precision);
      model.initialize(*stream, 1);
      batch.load(*stream, parity.batches[0], true);
      model.train(*stream, batch, 0.01F);
      stream->wait();

      const std::vector<std::string> offered = stream->take_notes();
      EXPECT_THAT(offered, testing::Contains(testing::ContainsRegex(" [0-9]+ x [0-9]+ x [0-9]+ ")));
      EXPECT_THAT(offered, testing::Each(testing::Not(testing::ContainsRegex(" [1-4] (x|prod)"))));
    }
  }
}

}  // namespace
}  // namespace hotrow
