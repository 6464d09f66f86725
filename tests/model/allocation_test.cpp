#include <dlfcn.h>
#include <execinfo.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <string_view>

#include "model/parity_case.h"
#include "support/backends.h"

namespace hotrow {
namespace {

std::atomic<bool> counting_allocations = false;
std::atomic<int64_t> own_allocations = 0;

/// oneDNN allocates a little in every call, which hotrow cannot prevent. OpenMP uses malloc.
[[maybe_unused]] void count_unless_from_onednn() {
  if (!counting_allocations) return;
  void* frames[32];
  for (void* frame : std::span(frames, backtrace(frames, std::size(frames)))) {
    Dl_info where{};
    if (dladdr(frame, &where) != 0 &&
        std::string_view(where.dli_fname).find("libdnnl") != std::string_view::npos)
      return;
  }
  ++own_allocations;
}

int64_t allocations_in(absl::FunctionRef<void()> work) {
  own_allocations = 0;
  counting_allocations = true;
  work();
  counting_allocations = false;
  return own_allocations;
}

TEST_P(EveryBackend, StepsAfterTheFirstAllocateNothing) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer needs its own allocator";
#endif
  if (backend().kind() != "cpu") GTEST_SKIP() << "CUDA's own libraries allocate on the host";
  ASSERT_GT(allocations_in([] { EXPECT_EQ(std::vector<int>(9).size(), 9U); }), 0);
  ASSERT_GT(allocations_in([] { make_cpu_backend({})->allocate(1); }),
            allocations_in([] { make_cpu_backend({}); }));

  for (const auto& [name, precision] : {std::pair{"adam", Precision::kBf16},
                                        {"clip_adagrad", Precision::kFp32},
                                        {"projection_sgd", Precision::kFp16},
                                        {"layer_norm", Precision::kFp32},
                                        {"batch_norm", Precision::kBf16}}) {
    ParityCase parity(name, precision);
    parity.repeat_samples(3);
    CaseRun run(backend(), parity);
    run.train(parity.batches[0], 0.01F);
    const int64_t planned = backend().allocated_bytes();
    EXPECT_EQ(allocations_in([&] { run.train(parity.batches[1], 0.02F); }), 0) << name;
    EXPECT_EQ(backend().allocated_bytes(), planned) << name;
  }
}

}  // namespace
}  // namespace hotrow

#ifndef __SANITIZE_ADDRESS__
void* operator new(size_t bytes) {
  hotrow::count_unless_from_onednn();
  if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

// The CPU's Backend::allocate, which its streams also call for their scratch memory.
extern "C" int posix_memalign(void** memptr, size_t alignment, size_t size) noexcept {
  hotrow::count_unless_from_onednn();
  *memptr = std::aligned_alloc(alignment, hotrow::round_up(size, alignment));
  return *memptr == nullptr ? ENOMEM : 0;
}
#endif
