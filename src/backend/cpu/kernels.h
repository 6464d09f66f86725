#pragma once

#include "backend/cpu/parallel.h"
#include "backend/operations.h"
#include "backend/scratch.h"

// The CPU's own loops. Products that none of them suits are oneDNN's.

namespace hotrow::cpu {

struct Context {
  Threads threads;
  Scratch scratch;
  bool adds_to_sums = false;  ///< Bias gradients already hold the sums of earlier samples.
};

// dense_kernels.cpp
void run(const CopyMatrix& op, Context& context);
void run(const BiasGradient& op, Context& context);
void run(const CrossForward& op, Context& context);
void run(const CrossBackward& op, Context& context);
void run(const RouteVectors& op, Context& context);

// hidden_kernels.cpp
void run(const Dropout& op, Context& context);
void run(const SumColumns& op, Context& context);
void run(const Normalize& op, Context& context);
void run(const NormWeightGradient& op, Context& context);
void run(const NormBackward& op, Context& context);

// product_kernels.cpp, for one fp32 product
/// c = a b, where b has few rows, with neither `transpose_a` nor `accumulate`.
void run_thin_product(const Product& op, Context& context);
void add_bias_and_relu(const Product& op, Context& context);

// small_products.cpp
/// One fp32 product, on this thread. False, with nothing done, if oneDNN would be faster.
bool try_small_product(const Product& op, Context& context);

// bf16_products.cpp
/// Whether this CPU can multiply bf16 numbers.
bool has_bf16_instructions();
/// False, with nothing done, unless it is one bf16 product and the CPU has instructions for that.
bool try_bf16_product(const Product& op, Context& context);

// update_kernels.cpp
void run(const AddSquares& op, Context& context);
void run(const UpdateDense& op, Context& context);
void run(const UpdateRows& op, Context& context);

// lookup_kernels.cpp
void run(const InitRows& op, Context& context);
/// op.pooled has the samples from `first_sample` on.
void run(const PoolBags& op, Context& context, int64_t first_sample = 0);

// scalar_kernels.cpp
void run(const PackPairs& op, Context& context);
void run(const UnpackPairs& op, Context& context);
void run(const ColumnStatistics& op, Context& context);
void run(const RegularizeRows& op, Context& context);
void run(const MoveRows& op, Context& context);
void run(const MapSlots& op, Context& context);
void run(const Loss& op, Context& context);
/// Loss for some of a batch's samples. Returns their sum, and does not record it.
double partial_loss(const Loss& op);
void run(const ScalarOperation auto& op, Context& /*context*/) {
  op();
}
/// It takes a copy, which the loop's stores cannot change.
template <ItemOperation Op>
void run(const Op op, Context& /*context*/) {
  for (int64_t item = 0, items = op.items(); item < items; ++item) op(item);
}

// team_kernels.cpp
void run_in_teams(const Operation& operation, Context& context);
void run(const TeamOperation auto& op, Context& context) {
  run_in_teams(op, context);
}

// attention_kernels.cpp
void run(const Attention& op, Context& context);
void run(const AttentionBackward& op, Context& context);

// index_kernel.cpp
void run(const IndexBatch& op, Context& context);
void run(const SumPrefixes& op, Context& context);

/// The vector instructions that the kernels use on this machine: "AVX2".
const char* vector_instructions();

}  // namespace hotrow::cpu
