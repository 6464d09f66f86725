#include "cuda/device_fixture.h"

namespace hotrow {
namespace {

class DeviceChoice : public DeviceFixture {
 protected:
  DeviceChoice() { simulated_machine().driver_version = 0; }
};

TEST_F(DeviceChoice, WithNoGpuAutoTakesTheCpuAndCudaSaysWhyNot) {
  const Device device = open(DeviceKind::kAuto);
  EXPECT_EQ(device.backend->kind(), "cpu");
  EXPECT_EQ(device.notes.at(0),
            "--device auto chose the CPU: the machine has no GPU, and there is no NVIDIA driver.");
  EXPECT_THAT([&] { open(DeviceKind::kCuda); },
              throws_with<Error>("--device cuda: No GPU can be used", "no NVIDIA driver"));
}

TEST_F(DeviceChoice, AutoTakesAGpuInItsBestPrecision) {
  simulate_gpus(2);
  const Device device = open(DeviceKind::kAuto);
  EXPECT_EQ(device.backend->kind(), "cuda");
  EXPECT_EQ(device.precision, Precision::kBf16);
  EXPECT_THAT(
      device.notes,
      testing::ElementsAre(
          "--device auto chose this GPU: CUDA shows 2.",
          "GPU 1 is idle. To use all 2, start that many ranks here, as --nproc_per_node 2 does."));

  simulated_machine().compute_capability = 75;
  EXPECT_EQ(open(DeviceKind::kAuto).precision, Precision::kFp32);
}

TEST_F(DeviceChoice, EachRankTakesTheGpuOfItsLocalRank) {
  simulate_gpus(4);
  run_thread_ranks(2, [&](Job& job) {
    const Device device = open_device({.kind = DeviceKind::kCuda}, job, bus_.path());
    EXPECT_THAT(device.backend->describe(),
                testing::HasSubstr(fmt::format("(GPU {},", job.rank())));
    EXPECT_THAT(device.notes, testing::ElementsAre(testing::StartsWith("GPUs 2 to 3 are idle")));
  });
  EXPECT_THAT(simulated_machine().contexts, testing::ElementsAre(0, 1));
}

TEST_F(DeviceChoice, RanksMayNotShareAGpu) {
  simulate_gpus(1);
  run_thread_ranks(2, [&](Job& job) {
    EXPECT_THAT([&] { open_device({}, job, bus_.path()); },
                throws_with<Error>("One GPU was given to ranks 0-1"));
  });
}

TEST_F(DeviceChoice, AskingForTheCpuOpensNoContext) {
  simulate_gpus(1);
  open(DeviceKind::kCpu);
  EXPECT_THAT(simulated_machine().contexts, testing::IsEmpty());
}

TEST_F(DeviceChoice, StopsBesideACardWithNoDriver) {
  add_card("0000:17:00.0", "0x10de", "0x030200");
  expect_refusal("NVIDIA GPU at PCI address 0000:17:00.0", "no NVIDIA driver", "--gpus all");
}

TEST_F(DeviceChoice, StopsBesideACardThatTheDriverDoesNotShow) {
  add_card("0000:17:00.0", "0x10de", "0x030200");
  simulate_gpus(0);
  setenv("CUDA_VISIBLE_DEVICES", "3", 1);
  expect_refusal("CUDA_VISIBLE_DEVICES=", "3", "shows no GPU");
}

TEST_F(DeviceChoice, StopsBesideAnOldDriverUnlessGpusAreHidden) {
  simulate_gpus(1).driver_version = 11040;
  expect_refusal("supports CUDA 11.4", "Update the driver");
  for (const char* none : {"", "-1"}) {
    setenv("CUDA_VISIBLE_DEVICES", none, 1);
    EXPECT_THAT(open(DeviceKind::kAuto).notes.at(0), testing::HasSubstr("hides every GPU"));
  }
}

TEST_F(DeviceChoice, StopsBesideAnAmdCard) {
  add_card("0000:c1:00.0", "0x1002", "0x120000");
  expect_refusal("AMD GPU at PCI address 0000:c1:00.0", "ROCm");
  add_card("0000:03:00.0", "0x1002", "0x030000");
  bus_.write("0000:03:00.0/mem_info_vram_total", "25753026560\n");
  expect_refusal("0000:03:00.0");
  setenv("HIP_VISIBLE_DEVICES", "", 1);
  EXPECT_THAT(open(DeviceKind::kAuto).notes.at(0), testing::HasSubstr("HIP_VISIBLE_DEVICES hides"));
}

TEST_F(DeviceChoice, AmdsNamesDoNotApplyToAnNvidiaCard) {
  simulate_gpus(1);
  setenv("HIP_VISIBLE_DEVICES", "", 1);
  EXPECT_EQ(open(DeviceKind::kAuto).backend->kind(), "cuda");
  EXPECT_THAT([&] { open(DeviceKind::kRocm); },
              throws_with<Error>("--device rocm: No AMD GPU can be used", "without ROCm"));
}

TEST_F(DeviceChoice, StopsBesideACardThatThisBuildCannotRunOn) {
  simulate_gpus(1).compute_capability = 70;
  expect_refusal("compute capability 7.0", "7.5");
  simulate_gpus(1).has_code_for_gpu = false;
  expect_refusal("CUDAARCHS=native");
}

}  // namespace
}  // namespace hotrow
