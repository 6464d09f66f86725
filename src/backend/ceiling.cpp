#include "backend/ceiling.h"

#include <algorithm>
#include <array>

#include "backend/memory_pool.h"
#include "base/stopwatch.h"

namespace hotrow {
namespace {

/// Random values, because a processor clocks higher on zeros.
Matrix random_operand(MemoryPool& pool, Stream& stream, NumberType type, int64_t rows,
                      int64_t cols) {
  const Matrix values = pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, rows, cols);
  const Matrix operand = pool.matrix(&MemoryPlan::activations, type, rows, cols);
  stream.run(InitRows{values.row<float>(0), rows, values.stride, RandomKey{1}, 0.1F});
  stream.run(CopyMatrix{values, operand});
  return operand;
}

/// Repeats the product for long enough that a burst of clock speed does not count.
double sustained_rate(Stream& stream, const Product& product) {
  constexpr double kSeconds = 0.25;
  stream.run(product);
  stream.wait();
  const Stopwatch watch;
  int64_t runs = 0;
  while (watch.seconds() < kSeconds) {
    for (const int64_t target = runs + runs / 4 + 1; runs < target; ++runs) stream.run(product);
    stream.wait();
  }
  return product.flops() * runs / watch.seconds() / 1e9;
}

}  // namespace

double best_product_rate(Backend& backend, Precision precision) {
  // The MLPerf model's largest products, and squares on either side of the caches.
  const int64_t batch = backend.kind() == "cpu" ? 2048 : 16384;
  const std::array<std::array<int64_t, 3>, 5> shapes = {{{batch, 512, 3456},
                                                         {batch, 3456, 512},
                                                         {batch, 1024, 1024},
                                                         {batch, 256, 256},
                                                         {batch / 2, batch / 2, batch / 2}}};
  const NumberType type = storage_type(precision);
  const auto stream = backend.make_stream(StreamRole::kCompute, precision);
  double best = 0;
  for (const auto& [rows, cols, depth] : shapes) {
    for (const bool transposed : {false, true}) {
      MemoryPool pool(backend, MemoryPool::kAllocate);
      const Product product{.a = random_operand(pool, *stream, type, rows, depth),
                            .b = random_operand(pool, *stream, type, transposed ? cols : depth,
                                                transposed ? depth : cols),
                            .c = pool.matrix(&MemoryPlan::activations, type, rows, cols),
                            .transpose_b = transposed};
      best = std::max(best, sustained_rate(*stream, product));
    }
  }
  return best;
}

}  // namespace hotrow
