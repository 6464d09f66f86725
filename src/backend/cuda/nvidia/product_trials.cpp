#include "backend/cuda/nvidia/product_trials.h"

#include <limits>

#include "backend/memory_pool.h"

namespace hotrow::cuda {
namespace {

constexpr int kTimedRuns = 3;
constexpr int64_t kAllocationAlignment = 256;

/// Memory of its own, with the shape, strides and alignment of an operand.
struct StandIn {
  Matrix matrix;
  int64_t elements;

  StandIn(const Matrix& original, int64_t count, int64_t step)
      : matrix(original), elements((count - 1) * step + original.rows * original.stride) {}

  int64_t bytes() const { return elements * size_of(matrix.type); }
  void allocate(MemoryPool& pool) {
    const auto offset =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(matrix.data) % kAllocationAlignment);
    matrix.data = pool.array<std::byte>(&MemoryPlan::activations, offset + bytes()) + offset;
  }
  void fill(uint64_t seed, Context& context) const {
    fill_at_random(matrix.data, matrix.type, elements, seed, context);
  }
};

bool same_bits(const StandIn& left, const StandIn& right, Context& context) {
  auto* flag = context.scratch.array<int32_t>(1);
  int32_t differs = 0;
  check(cudaMemsetAsync(flag, 0, sizeof differs, context.stream), "comparing products");
  mark_difference(left.matrix.data, right.matrix.data, left.bytes(), flag, context);
  check(cudaMemcpyAsync(&differs, flag, sizeof differs, cudaMemcpyDeviceToHost, context.stream),
        "comparing products");
  check(cudaStreamSynchronize(context.stream), "comparing products");
  return differs == 0;
}

float milliseconds_of(const Card& card, cudaStream_t stream, absl::FunctionRef<void()> work) {
  const auto start = card.make_event(cudaEventDefault);
  const auto end = card.make_event(cudaEventDefault);
  // This run keeps the GPU busy while the host queues the timed ones.
  work();
  check(cudaEventRecord(start.get(), stream), "timing a product");
  for (int run = 0; run < kTimedRuns; ++run) work();
  check(cudaEventRecord(end.get(), stream), "timing a product");
  check(cudaEventSynchronize(end.get()), "timing a product");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "timing a product");
  return milliseconds;
}

}  // namespace

size_t fastest_with_same_bits(Backend& backend, const Card& card, Context& context,
                              const Product& product, size_t candidates, QueueCandidate queue) {
  StandIn a(product.a, product.count, product.a_step);
  StandIn b(product.b, product.count, product.b_step);
  StandIn wanted(product.c, product.count, product.c_step);
  StandIn got = wanted;
  // Twice over, since each candidate's code is loaded into GPU memory too.
  if (2 * (a.bytes() + b.bytes() + 2 * got.bytes()) > backend.free_bytes()) return 0;
  MemoryPool pool(backend, MemoryPool::kAllocate);
  for (StandIn* operand : {&a, &b, &wanted, &got}) operand->allocate(pool);
  a.fill(1, context);
  b.fill(2, context);

  Product trial = product;
  trial.a = a.matrix;
  trial.b = b.matrix;
  const auto compute = [&](size_t candidate, const StandIn& result) {
    result.fill(3, context);
    trial.c = result.matrix;
    return queue(candidate, trial);
  };
  size_t fastest = 0;
  float least_time = std::numeric_limits<float>::infinity();
  const bool has_reference = compute(0, wanted);
  for (size_t candidate = 0; has_reference && candidate < candidates; ++candidate) {
    if (!compute(candidate, got) || !same_bits(wanted, got, context)) continue;
    const float time = milliseconds_of(card, context.stream, [&] { queue(candidate, trial); });
    if (time >= least_time) continue;
    least_time = time;
    fastest = candidate;
  }
  check(cudaStreamSynchronize(context.stream), "timing a product");
  return fastest;
}

}  // namespace hotrow::cuda
