#include "backend/cuda/cuda_backend.h"
#include "backend/memory_pool.h"
#include "cuda/device_fixture.h"

namespace hotrow {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using AmdChoice = DeviceFixture;

TEST_F(AmdChoice, AutoCudaAndRocmAllTakeTheCard) {
  simulate_gpus(1);
  for (const DeviceKind kind : {DeviceKind::kAuto, DeviceKind::kCuda, DeviceKind::kRocm}) {
    const Device device = open(kind);
    EXPECT_EQ(device.backend->kind(), "rocm");
    EXPECT_THAT(device.backend->describe(), HasSubstr("(GPU 0, 80.0 GiB, gfx942, HIP "));
    EXPECT_EQ(device.precision, Precision::kBf16);
  }
  EXPECT_THAT(open(DeviceKind::kAuto).notes,
              ElementsAre("--device auto chose this GPU: ROCm shows 1."));
}

TEST_F(AmdChoice, OnlyTheMi300HasTf32) {
  simulate_gpus(1);
  EXPECT_TRUE(open(DeviceKind::kRocm).backend->is_native(Precision::kTf32));
  simulated_machine().architecture = "gfx90a:sramecc+:xnack-";
  EXPECT_FALSE(open(DeviceKind::kRocm).backend->is_native(Precision::kTf32));
}

TEST_F(AmdChoice, StopsBesideACardThatThisBuildHasNoCodeFor) {
  simulate_gpus(1).architecture = "gfx90";
  expect_refusal("is a gfx90,", "gfx942", "HIPARCHS=gfx90 make");
}

TEST_F(AmdChoice, StopsBesideAnNvidiaCard) {
  add_card("0000:17:00.0", "0x10de", "0x030200");
  expect_refusal("NVIDIA GPU at PCI address 0000:17:00.0", "without the CUDA toolkit");
}

TEST_F(AmdChoice, EachOfThreeVariablesHidesTheCards) {
  add_card("0000:c1:00.0", "0x1002", "0x120000");
  expect_refusal("AMD GPU at PCI address 0000:c1:00.0");
  for (const std::string name :
       {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    for (const char* none : {"", "-1"}) {
      setenv(name.c_str(), none, 1);
      EXPECT_THAT(open(DeviceKind::kAuto).notes.at(0), HasSubstr(name + " hides every GPU"));
    }
    setenv(name.c_str(), "3", 1);
    expect_refusal(name, "3", "shows no GPU", "amd-smi");
    show_all_gpus();
  }
}

TEST_F(AmdChoice, HipsVariableOverrulesCudas) {
  simulate_gpus(1);
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  setenv("HIP_VISIBLE_DEVICES", "0", 1);
  EXPECT_EQ(open(DeviceKind::kAuto).backend->kind(), "rocm");
}

TEST_F(AmdChoice, CardsWithNoUuidAreToldApart) {
  for (const int gpus : {2, 1}) {
    simulate_gpus(gpus);
    run_thread_ranks(2, [&](Job& job) {
      const auto open_own = [&] { open_device({}, job, bus_.path()); };
      if (gpus == 2) return open_own();
      EXPECT_THAT(open_own, throws_with<Error>("One GPU was given to ranks 0-1"));
    });
  }
}

class AmdStream : public testing::Test {
 protected:
  /// Each row has these values.
  Matrix square(const std::vector<float>& row) {
    const Matrix m = pool_.matrix(&MemoryPlan::activations, NumberType::kFloat32, kWidth, kWidth);
    for (int64_t i = 0; i < kWidth; ++i) stream_->upload(m.row<float>(i), row);
    return m;
  }

  /// The sum of kWidth values, as a product with ones.
  float sum(Stream& stream, const std::vector<float>& values) {
    const Product product{square(values), square(std::vector(kWidth, 1.0F)),
                          square(std::vector(kWidth, NAN))};
    stream.run(product);
    return stream.download(product.c.row<float>(0), 1)[0];
  }

  static constexpr int64_t kWidth = 16;
  SimulatedMachine& machine_ = simulate_gpus(1);
  std::unique_ptr<Backend> backend_ = make_cuda_backend({});
  MemoryPool pool_{*backend_, MemoryPool::kAllocate};
  std::unique_ptr<Stream> stream_ = backend_->make_stream(StreamRole::kCompute, Precision::kFp32);
};

TEST_F(AmdStream, Tf32IsUsedOnlyWhenAskedFor) {
  const std::vector a(kWidth, 1 + 0x1p-12F);
  EXPECT_EQ(sum(*stream_, a), kWidth * a[0]);
  EXPECT_EQ(sum(*backend_->make_stream(StreamRole::kCompute, Precision::kTf32), a), kWidth);
}

TEST_F(AmdStream, ProductsRepeatBitForBit) {
  // Its sum is 0 from the front, and 1 from the back.
  std::vector a(kWidth, 0.0F);
  std::ranges::copy(std::array{1.0F, 0x1p30F, -0x1p30F}, a.begin());
  const float first = sum(*stream_, a);
  EXPECT_EQ(sum(*stream_, a), first);
}

TEST_F(AmdStream, ASlowerKernelIsNoFailureAndADeclinedShapeIsMentionedOnce) {
  const std::vector a(kWidth, 2.0F);
  machine_.lacks_workspace = true;
  EXPECT_EQ(sum(*stream_, a), 2 * kWidth);
  EXPECT_THAT(stream_->take_notes(), testing::IsEmpty());
  machine_.blas_declines = true;
  EXPECT_THAT((std::array{sum(*stream_, a), sum(*stream_, a)}), Each(2 * kWidth));
  EXPECT_THAT(stream_->take_notes(),
              ElementsAre(HasSubstr("rocBLAS has no algorithm for a 16 x 16 x 16")));
}

TEST_F(AmdStream, OnlyAnUploadFromOrdinaryMemoryWaits) {
  const Buffer device = backend_->allocate(4);
  const Buffer pinned = backend_->allocate_staging(4);
  const int32_t ordinary = 0;
  for (const bool refuses : {false, true}) {
    machine_.refuses_ordinary_pointers = refuses;
    machine_.waits = 0;
    stream_->upload_bytes(device.get(), pinned.get(), 4);
    EXPECT_EQ(machine_.waits, 0);
    stream_->upload_bytes(device.get(), &ordinary, 4);
    EXPECT_EQ(machine_.waits, 1);
  }
}

}  // namespace
}  // namespace hotrow
