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
      simulate_gpus(1).blas_declines = true;
      const auto backend = make_cuda_backend({});
      const ParityCase parity(name, precision);
      CaseRun run(*backend, parity);
      run.train(parity.batches[0], 0.01F);

      const std::vector<std::string> offered = run.take_notes();
      EXPECT_THAT(offered, testing::Contains(testing::ContainsRegex(" [0-9]+ x [0-9]+ x [0-9]+ ")));
      EXPECT_THAT(offered, testing::Each(testing::Not(testing::ContainsRegex(" [1-4] (x|prod)"))));
    }
  }
}

}  // namespace
}  // namespace hotrow
