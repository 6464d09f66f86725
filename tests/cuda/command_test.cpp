#include "cli/command_fixture.h"
#include "simulated_gpu/simulated_gpu.h"

namespace hotrow {
namespace {

using GpuCommand = CommandTest;

TEST_F(GpuCommand, TrainsInEveryPrecision) {
  const SimulatedMachine& machine = simulate_gpus(1);
  for (const std::string precision : {"fp32", "tf32", "bf16", "fp16"}) {
    EXPECT_THAT(train(fmt::format("--device {} --profile --log_params --precision {} "
                                  "--output_dir {}",
                                  kSimulatedKind, precision, precision)),
                succeeds(fmt::format("{} on {}: Simulated GPU", precision, kSimulatedKind),
                         "lookup and pooling"));
    ASSERT_THAT(train("--precision " + precision + " --output_dir cpu --overwrite"), succeeds());
    // A few roundings to bf16.
    EXPECT_NEAR(summary(precision)["val_logloss"], summary("cpu")["val_logloss"], 0x1p-7);
  }
  EXPECT_THAT(train("--device cuda"), succeeds());
  EXPECT_EQ(machine.graph_launches > 0, kSimulatesGraphs);
}

}  // namespace
}  // namespace hotrow
