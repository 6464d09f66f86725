#include "backend/cpu/cpu_backend.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "backend/cpu/tiled_pass.h"
#include "backend/cpu/worker.h"
#include "base/error.h"
#include "base/host_memory.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;

/// The CPU does work as it is given, so there is never any to wait for.
class CpuFence final : public Fence {
 public:
  void mark() override {}
  void wait() override {}
};

class CpuStream final : public Stream {
 public:
  CpuStream(Backend& backend, int threads, bool native_bf16, bool tiles)
      : all_(backend, threads, native_bf16) {
    if (tiles) tiles_.emplace(backend, threads, native_bf16);
  }

  void run(const Operation& operation) override {
    std::visit([&](const auto& op) { all_.run(op); }, operation);
  }
  bool suits_tiles(const SamplePass& pass) const override {
    return tiles_ && cpu::TiledPass::suits(pass);
  }
  void run_in_tiles(const SamplePass& pass) override { tiles_->run(pass); }

  void zero(void* device, int64_t bytes) override {
    all_.context.threads.share(bytes, kHugePage, [&](int64_t begin, int64_t end) {
      std::memset(static_cast<char*>(device) + begin, 0, end - begin);
    });
  }

  void upload_bytes(void* device, const void* host, int64_t bytes) override {
    if (bytes > 0) std::memcpy(device, host, bytes);
  }
  void download_bytes(void* host, const void* device, int64_t bytes) override {
    if (bytes > 0) std::memcpy(host, device, bytes);
  }
  void wait() override {}
  std::unique_ptr<Fence> make_fence() override { return std::make_unique<CpuFence>(); }

 private:
  cpu::Worker all_;
  std::optional<cpu::TiledPass> tiles_;
};

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "CPU";
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const CpuOptions& options) : options_(options) {}

  std::string kind() const override { return "cpu"; }
  std::string describe() const override {
    return fmt::format("{}, {} thread{}, {} kernels", processor_name(), options_.threads,
                       options_.threads == 1 ? "" : "s", cpu::vector_instructions());
  }
  bool is_native(Precision precision) const override {
    return precision == Precision::kFp32 ||
           (precision == Precision::kBf16 && cpu::has_bf16_instructions());
  }
  // oneDNN keeps its best kernels for matrices with no gaps between rows.
  int64_t stride_multiple() const override { return 1; }
  int64_t free_bytes() const override { return available_host_memory(); }
  int64_t cache_bytes() const override { return options_.threads * (int64_t{512} << 10); }

  Buffer allocate(int64_t bytes) override {
    const bool huge = bytes >= kHugePage / 2;
    void* data = nullptr;
    if (posix_memalign(&data, huge ? kHugePage : 64, bytes) != 0) {
      throw Error(
          "The system refused {} of memory, with {} available. Use smaller tables or a "
          "smaller --batch_size, or raise `ulimit -v`.",
          format_bytes(bytes), format_bytes(free_bytes()));
    }
    // Random rows cost a TLB miss each on small pages. A kernel without huge pages just declines.
    if (huge) madvise(data, round_up(bytes, kHugePage), MADV_HUGEPAGE);
    return {data, std::free};
  }
  Buffer allocate_staging(int64_t bytes) override { return allocate(bytes); }

  std::unique_ptr<Stream> make_stream(StreamRole role, Precision /*precision*/) override {
    return std::make_unique<CpuStream>(*this, role == StreamRole::kCompute ? options_.threads : 1,
                                       options_.native_bf16.value_or(cpu::has_bf16_instructions()),
                                       options_.tiles);
  }

 private:
  CpuOptions options_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace hotrow
