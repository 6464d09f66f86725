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

TEST_F(GpuCommand, UpdatesAModelAsTheCpuDoes) {
  simulate_gpus(1);
  const std::string common = "--precision fp32 --threads 1 --epochs 1 --val_data val.tsv";
  ASSERT_THAT(run("train --train_data train.tsv --output_dir first --device cpu " + common),
              succeeds());
  run("generate later.tsv --rows 100 --seed 3");
  // Without them, the update estimates the optimiser's state on the device too.
  for (const bool has_state : {true, false}) {
    if (!has_state) std::filesystem::remove("first/model/optimizer-dense.safetensors");
    for (const std::string device : {"cpu", kSimulatedKind}) {
      ASSERT_THAT(
          run(fmt::format("train --init_from first --train_data later.tsv --accept_worse "
                          "--feature_worth=false --overwrite --output_dir {0} --device {0} {1}",
                          device, common)),
          succeeds("Updating the model"));
    }
    EXPECT_NEAR(summary(kSimulatedKind)["val_logloss"], summary("cpu")["val_logloss"], 1e-3);
    EXPECT_NE(summary("cpu")["val_logloss"], summary("cpu")["start_val_logloss"]);
  }
}

}  // namespace
}  // namespace hotrow
