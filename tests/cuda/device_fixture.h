#pragma once

#include "options/device.h"
#include "simulated_gpu/simulated_gpu.h"
#include "support/scratch.h"
#include "support/thread_ranks.h"

namespace hotrow {

/// A machine with no GPU, whose bus has a few things that look like one.
class DeviceFixture : public testing::Test {
 protected:
  DeviceFixture() {
    show_all_gpus();
    simulate_gpus(0);
    add_card("0000:00:02.0", "0x8086", "0x030000");  // Intel's graphics.
    add_card("0000:01:00.1", "0x10de", "0x040300");  // NVIDIA's audio.
    add_card("0000:05:00.0", "0x1002", "0x030000");  // A Ryzen's graphics.
    bus_.write("0000:05:00.0/mem_info_vram_total", "536870912\n");
  }
  ~DeviceFixture() override { show_all_gpus(); }

  static void show_all_gpus() {
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"})
      unsetenv(name);
  }

  void add_card(const std::string& address, const std::string& vendor, const std::string& kind) {
    bus_.write(address + "/vendor", vendor + "\n");
    bus_.write(address + "/class", kind + "\n");
  }
  Device open(DeviceKind kind) const {
    Job alone;
    return open_device({.kind = kind}, alone, bus_.path());
  }

  /// Both `auto` and `cuda` stop with this message, and `cpu` still works.
  template <class... Parts>
  void expect_refusal(const Parts&... parts) const {
    for (const DeviceKind kind : {DeviceKind::kAuto, DeviceKind::kCuda}) {
      EXPECT_THAT([&] { open(kind); }, throws_with<Error>(parts..., "pass --device cpu"));
    }
    EXPECT_EQ(open(DeviceKind::kCpu).backend->kind(), "cpu");
  }

  ScratchDir bus_;
};

}  // namespace hotrow
