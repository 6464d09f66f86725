#include "backend/cpu/products.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <dnnl.hpp>
#include <map>

#include "backend/cpu/held_signals.h"
#include "base/error.h"
#include "base/forks.h"

namespace hotrow::cpu {
namespace {

using Layout = dnnl::memory::desc;
using DataType = dnnl::memory::data_type;

DataType data_type(NumberType type) {
  return type == NumberType::kBFloat16 ? DataType::bf16 : DataType::f32;
}

Layout layout_of(const Matrix& matrix, bool transposed, int64_t count, int64_t step) {
  dnnl::memory::dims shape = {matrix.rows, matrix.cols};
  dnnl::memory::dims strides = {matrix.stride, 1};
  if (transposed) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  if (count > 1) {
    shape.insert(shape.begin(), count);
    strides.insert(strides.begin(), step);
  }
  return {shape, data_type(matrix.type), strides};
}

/// All that a primitive depends on.
auto signature(const Product& p) {
  return std::to_array<int64_t>({p.c.rows, p.c.cols, p.depth(), p.a.stride, p.b.stride, p.c.stride,
                                 size_of(p.a.type), size_of(p.c.type), p.transpose_a, p.transpose_b,
                                 p.accumulate, p.bias != nullptr, p.relu, p.count, p.a_step,
                                 p.b_step, p.c_step});
}

dnnl::matmul::primitive_desc describe_matmul(const Product& p, const dnnl::engine& engine) {
  const Layout a = layout_of(p.a, p.transpose_a, p.count, p.a_step);
  const Layout b = layout_of(p.b, p.transpose_b, p.count, p.b_step);
  const Layout c = layout_of(p.c, false, p.count, p.c_step);
  const Layout bias = p.bias != nullptr
                          ? layout_of({nullptr, p.c.type, 1, p.c.cols, p.c.cols}, false, 1, 0)
                          : Layout();
  dnnl::post_ops after;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  if (p.accumulate) after.append_sum(1.0F);
#if DNNL_VERSION_MAJOR >= 3
  if (p.relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  attributes.set_post_ops(after);
  return {engine, a, b, bias, c, attributes};
#else
  if (p.relu) after.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
  attributes.set_post_ops(after);
  return {dnnl::matmul::desc(a, b, bias, c), attributes, engine};
#endif
}

/// oneDNN keeps primitives in a cache, where a child would wait forever for one that another of its
/// parent's threads was making.
ForkSafeMutex making_a_primitive;

/// A primitive with its arguments, whose addresses change from call to call.
class Matmul {
 public:
  Matmul(const Product& product, const dnnl::engine& engine) {
    const std::lock_guard lock(making_a_primitive);
    const auto description = describe_matmul(product, engine);
    primitive_ = dnnl::matmul(description);
    scratch_bytes_ = static_cast<int64_t>(description.scratchpad_desc().get_size());
    for (size_t i = 0; i < kRoles.size(); ++i) {
      const Layout layout = description.query_md(dnnl::query::exec_arg_md, kRoles[i]);
      memories_[i] = dnnl::memory(layout, engine, nullptr);
    }
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }

  void run(const Product& p, void* scratch, const dnnl::stream& stream) const {
    const std::array addresses = {p.a.data, p.b.data, p.c.data, const_cast<void*>(p.bias),
                                  scratch_bytes_ > 0 ? scratch : nullptr};
    // The C interface, because the C++ one builds a map and a vector on every call.
    std::array<dnnl_exec_arg_t, kRoles.size()> arguments{};
    int count = 0;
    for (size_t i = 0; i < kRoles.size(); ++i) {
      if (addresses[i] == nullptr) continue;
      memories_[i].set_data_handle(addresses[i]);
      arguments[count++] = {kRoles[i], memories_[i].get()};
    }
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive_.get(), stream.get(), count, arguments.data()),
        "could not run");
  }

 private:
  static constexpr std::array kRoles = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_BIAS,
                                        DNNL_ARG_SCRATCHPAD};
  dnnl::matmul primitive_;
  std::array<dnnl::memory, kRoles.size()> memories_;
  int64_t scratch_bytes_ = 0;
};

bool is_one_fp32_product(const Product& p) {
  return p.a.type == NumberType::kFloat32 && p.count == 1;
}

bool fits_a_cache(const Product& p) {
  constexpr int64_t kMostFloats = int64_t{1} << 18;
  return std::max({p.a.rows * p.a.cols, p.b.rows * p.b.cols, p.c.rows * p.c.cols}) <= kMostFloats;
}

/// Such as the head's, with a row of weights for each label, or those that score a lone sample.
/// oneDNN pads them to whole vectors.
bool is_thin(const Product& p) {
  return is_one_fp32_product(p) && !p.transpose_a && !p.accumulate &&
         (p.b.rows <= 4 || (p.transpose_b && p.a.rows <= 2 && fits_a_cache(p)));
}

/// For weight gradients and wide outputs, oneDNN's older GEMM is up to a quarter faster than its
/// matmul primitive. For narrow outputs it is slower, and it fuses no bias. The primitive's fusion
/// is slower than a pass of our own where the output has gaps, or the product is shallow.
bool suits_sgemm(const Product& p) {
  if (!is_one_fp32_product(p)) return false;
  if (p.bias != nullptr || p.relu) return p.c.stride != p.c.cols || p.depth() < 32;
  return p.transpose_a || p.c.cols >= p.depth();
}

void run_sgemm(const Product& p) {
  dnnl::error::wrap_c_api(
      dnnl_sgemm(p.transpose_a ? 'T' : 'N', p.transpose_b ? 'T' : 'N', p.c.rows, p.c.cols,
                 p.depth(), 1, p.a.row<float>(0), p.a.stride, p.b.row<float>(0), p.b.stride,
                 p.accumulate ? 1 : 0, p.c.row<float>(0), p.c.stride),
      "could not run");
}

/// Copies each of `count` matrices.
void copy_batch(const CopyMatrix& first, int64_t count, int64_t from_step, int64_t to_step,
                Backend& backend, Context& context) {
  if (count == 1) return run(first, context);
  context.threads.split(count, 32, [&](int64_t begin, int64_t end) {
    Context alone{Threads(1), Scratch(backend)};
    for (int64_t i = begin; i < end; ++i) {
      run(CopyMatrix{first.from.shifted(i * from_step), first.to.shifted(i * to_step),
                     first.accumulate},
          alone);
    }
  });
}

}  // namespace

struct Products::Primitives {
  Backend& backend;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::map<decltype(signature({})), Matmul> by_signature{};
};

Products::Products(Backend& backend, bool native_bf16)
    : native_bf16_(native_bf16), widened_(backend), primitives_(new Primitives{backend}) {}

Products::~Products() = default;

void Products::run(const Product& product, Context& context) {
  const NumberType type = product.a.type;
  if (type == NumberType::kFloat16 || (type == NumberType::kBFloat16 && !native_bf16_)) {
    return run_widened(product, context);
  }
  if (try_bf16_product(product, context)) return;
  if (is_thin(product)) {
    run_thin_product(product, context);
    return add_bias_and_relu(product, context);
  }
  if (context.threads.count() == 1 && is_one_fp32_product(product) && fits_a_cache(product) &&
      try_small_product(product, context)) {
    return;
  }
  omp_set_num_threads(context.threads.count());
  const HeldSignals held(context.threads.count());
  try {
    if (suits_sgemm(product)) {
      run_sgemm(product);
      return add_bias_and_relu(product, context);
    }
    const Matmul& matmul =
        primitives_->by_signature.try_emplace(signature(product), product, primitives_->engine)
            .first->second;
    matmul.run(product, context.scratch.array<std::byte>(matmul.scratch_bytes()),
               primitives_->stream);
  } catch (const dnnl::error& error) {
    throw Error("oneDNN failed on a {} x {} x {} matmul: {} (status {}). Try --precision fp32.",
                product.c.rows, product.c.cols, product.depth(), error.what(),
                static_cast<int>(error.status));
  }
}

void Products::run_widened(const Product& product, Context& context) {
  const int64_t count = product.count;
  const auto floats_in = [&](const Matrix& m) { return round_up(count * m.rows * m.cols, 16); };
  const bool narrow_c = product.c.type != NumberType::kFloat32;
  auto* next = widened_.array<float>(floats_in(product.a) + floats_in(product.b) +
                                     (narrow_c ? floats_in(product.c) + product.c.cols : 0));
  const auto place = [&](Matrix& matrix, int64_t& step) {
    step = matrix.rows * matrix.cols;
    matrix = {next, NumberType::kFloat32, matrix.rows, matrix.cols, matrix.cols};
    next += floats_in(matrix);
  };

  Backend& backend = primitives_->backend;
  Product wide = product;
  place(wide.a, wide.a_step);
  place(wide.b, wide.b_step);
  copy_batch({product.a, wide.a}, count, product.a_step, wide.a_step, backend, context);
  copy_batch({product.b, wide.b}, count, product.b_step, wide.b_step, backend, context);
  if (!narrow_c) return run(wide, context);

  place(wide.c, wide.c_step);
  wide.accumulate = false;
  if (product.bias != nullptr) {
    const int64_t cols = product.c.cols;
    cpu::run(CopyMatrix{{const_cast<void*>(product.bias), product.c.type, 1, cols, cols},
                        {next, NumberType::kFloat32, 1, cols, cols}},
             context);
    wide.bias = next;
  }
  run(wide, context);
  copy_batch({wide.c, product.c, product.accumulate}, count, wide.c_step, product.c_step, backend,
             context);
}

}  // namespace hotrow::cpu
