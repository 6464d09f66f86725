#include <sys/time.h>

#include <csignal>

#include "backend/operation_fixture.h"

namespace hotrow {
namespace {

struct ProductShape {
  int64_t rows;
  int64_t cols;
  int64_t depth;
  int64_t margin;
};

// Vectors, thin products and matrices with no gaps get kernels of their own.
constexpr ProductShape kProductShapes[] = {
    {1, 1, 1, 0},    {35, 3, 70, 3},   {35, 70, 3, 3}, {1, 33, 13, 3}, {19, 1, 33, 0},
    {19, 1, 9, 3},   {33, 13, 1, 3},   {13, 33, 1, 0}, {1, 9, 19, 0},  {5, 130, 13, 3},
    {35, 17, 33, 0}, {8, 16, 2100, 0}, {17, 32, 5, 0}, {9, 64, 6, 3}};

/// Fills in the matrices of `product`, runs it, and checks it.
void check_product(Stream& stream, Matrices& make, Product product, const ProductShape& shape,
                   NumberType result_type, bool with_bias) {
  const auto [m, n, depth, margin] = shape;
  const auto a = product.transpose_a ? make.random(depth, m) : make.random(m, depth);
  const auto b = product.transpose_b ? make.random(n, depth) : make.random(depth, n);
  const auto c =
      product.accumulate ? make.random(result_type, m, n) : make.blank(result_type, m, n);
  const auto bias = make.random(result_type, 1, n);
  product.a = a;
  product.b = b;
  product.c = c;
  if (with_bias) product.bias = bias.data;

  stream.run(product);

  EXPECT_TRUE(c.holds([&](int64_t row, int64_t col) {
    Sum sum;
    for (int64_t k = 0; k < shape.depth; ++k) {
      sum += (product.transpose_a ? a(k, row) : a(row, k)) *
             (product.transpose_b ? b(col, k) : b(k, col));
    }
    if (product.accumulate) sum += c(row, col);
    if (with_bias) sum += bias(0, col);
    if (product.relu) sum.value = std::max(sum.value, 0.0);
    return sum;
  })) << fmt::format("depth {}, margin {}, transposed {} {}, accumulate {}, bias {}, relu {}",
                     depth, margin, product.transpose_a, product.transpose_b, product.accumulate,
                     with_bias, product.relu);
}

TEST_P(EveryBackend, ProductMatchesDoubleLoop) {
  for (const NumberType type : kEveryType) {
    for (const ProductShape& shape : kProductShapes) {
      Matrices make(pool(), stream(), type, shape.margin);
      const auto check = [&](const Product& product, NumberType result_type, bool with_bias) {
        check_product(stream(), make, product, shape, result_type, with_bias);
      };
      check({}, type, false);
      check({.accumulate = true}, type, false);
      check({.transpose_b = true, .relu = true}, type, true);
      check({.transpose_b = true}, NumberType::kFloat32, true);
      check({.transpose_a = true}, NumberType::kFloat32, false);
      check({.transpose_a = true, .transpose_b = true, .accumulate = true}, NumberType::kFloat32,
            false);
    }
  }
}

TEST_P(EveryBackend, AHeadsThreeProductsMatchDoubleLoop) {
  struct Head {
    int64_t samples;
    int64_t inputs;
    int64_t labels;
    int64_t margin;
  };
  // Margins of 0 and 8 allow wide loads. 264 inputs are one pack more than a warp takes at once,
  // and 1,043 samples are many pieces and a short one.
  for (const auto [samples, inputs, labels, margin] :
       {Head{37, 264, 1, 0}, {1043, 8, 4, 8}, {67, 40, 3, 8}, {21, 35, 2, 0}, {18, 64, 4, 1}}) {
    for (const NumberType type : kEveryType) {
      Matrices make(pool(), stream(), type, margin);
      for (const NumberType result : {type, NumberType::kFloat32}) {
        check_product(stream(), make, {.transpose_b = true}, {samples, labels, inputs, margin},
                      result, true);
        check_product(stream(), make, {.accumulate = result == type},
                      {samples, inputs, labels, margin}, result, false);
        check_product(stream(), make, {.transpose_a = true}, {labels, inputs, samples, margin},
                      result, false);
      }
    }
  }
}

TEST_P(EveryBackend, ProductsOfAModelsSizeAreExactOnWholeNumbers) {
  if (GetParam().name != "cuda") GTEST_SKIP() << "For the kernels that a real GPU picks and times";
  // A batch of 4,097 or 8,193 is a depth that no usual split divides.
  const auto value = [](int64_t i, int64_t j) {
    return (i * 5 + j * 3) % 7 == 0 ? (i + j) % 3 - 1 : 0;
  };
  constexpr int64_t kPeriod = 21;
  const auto operand = [&](int64_t rows, int64_t cols) {
    const Matrix m = pool().matrix(&MemoryPlan::activations, NumberType::kBFloat16, rows, cols);
    std::vector<BFloat16> values(rows * m.stride);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] = from_float<BFloat16>(value(i / m.stride, i % m.stride));
    stream().upload(m.row<BFloat16>(0), values);
    return m;
  };
  for (const int64_t batch : {4097, 8192, 8193}) {
    const Matrix c = pool().matrix(&MemoryPlan::activations, NumberType::kFloat32, 512, 1024);
    stream().run(
        Product{.a = operand(batch, 512), .b = operand(batch, 1024), .c = c, .transpose_a = true});

    float want[kPeriod][kPeriod] = {};
    for (int64_t i = 0; i < kPeriod * kPeriod; ++i) {
      for (int64_t k = 0; k < batch; ++k)
        want[i / kPeriod][i % kPeriod] += value(k, i / kPeriod) * value(k, i % kPeriod);
    }
    const auto got = stream().download(c.row<float>(0), c.rows * c.stride);
    for (int64_t i = 0; i < std::ssize(got); ++i) {
      ASSERT_EQ(got[i], want[i / c.stride % kPeriod][i % c.stride % kPeriod])
          << batch << " at " << i;
    }
  }
}

TEST(CpuProducts, WideOutputsMatchDoubleLoop) {
  const auto backend = make_cpu_backend({.threads = 2});
  const auto stream = backend->make_stream(StreamRole::kCompute, Precision::kFp32);
  MemoryPool pool(*backend, MemoryPool::kAllocate);
  // Large enough for blocks and threads. The result is checked through its product with one vector.
  constexpr int64_t kRows = 257, kCols = 1027, kDepth = 259;
  for (const int variant : {0, 1, 2}) {
    const bool flip_a = variant == 1;
    const bool flip_b = variant == 2;
    const auto whole_numbers = [&](int64_t rows, int64_t cols, uint64_t seed) {
      const Matrix wide =
          pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, rows, cols + 3);
      for (int64_t i = 0; i < rows * wide.stride; ++i) {
        wide.row<float>(0)[i] = static_cast<float>(RandomKey{seed}.at(i).below(9)) - 4;
      }
      return wide.columns(1, cols);
    };
    const Matrix a = flip_a ? whole_numbers(kDepth, kRows, 1) : whole_numbers(kRows, kDepth, 1);
    const Matrix b = flip_b ? whole_numbers(kCols, kDepth, 2) : whole_numbers(kDepth, kCols, 2);
    const Matrix c = whole_numbers(kRows, kCols, 3);
    const auto times_ramp = [](const Matrix& matrix, bool flip, int64_t row) {
      double sum = 0;
      for (int64_t j = 0; j < kCols; ++j) {
        sum += (j + 1.0) * (flip ? matrix.row<float>(j)[row] : matrix.row<float>(row)[j]);
      }
      return sum;
    };
    std::vector<double> want(kRows);
    for (int64_t i = 0; i < kRows && variant == 0; ++i) want[i] = times_ramp(c, false, i);
    for (int64_t k = 0; k < kDepth; ++k) {
      const double b_row = times_ramp(b, flip_b, k);
      for (int64_t i = 0; i < kRows; ++i) {
        want[i] += (flip_a ? a.row<float>(k)[i] : a.row<float>(i)[k]) * b_row;
      }
    }

    stream->run(Product{a, b, c, flip_a, flip_b, variant == 0});

    for (int64_t i = 0; i < kRows; ++i) ASSERT_EQ(times_ramp(c, false, i), want[i]) << variant;
  }
}

TEST(CpuProducts, Bf16ProductsOfManyBlocksMatchDoubleLoop) {
  // Each passes a limit of the matrix units' blocks, and ends inside a register.
  const std::pair<int, ProductShape> cases[] = {
      {1, {1061, 3, 579, 3}}, {1, {3, 1061, 579, 0}}, {3, {67, 37, 1201, 1}}, {2, {64, 96, 64, 0}}};
  for (const auto& [threads, shape] : cases) {
    const auto backend = make_cpu_backend({.threads = threads});
    const auto stream = backend->make_stream(StreamRole::kCompute, Precision::kBf16);
    MemoryPool pool(*backend, MemoryPool::kAllocate);
    Matrices make(pool, *stream, NumberType::kBFloat16, shape.margin);
    check_product(*stream, make, {.accumulate = true}, shape, NumberType::kBFloat16, false);
    check_product(*stream, make, {.transpose_b = true, .relu = true}, shape, NumberType::kBFloat16,
                  true);
    check_product(*stream, make, {.transpose_a = true}, shape, NumberType::kFloat32, false);
  }
}

std::atomic<int> handlers_run = 0;
std::atomic<int> handlers_off_their_stack = 0;
thread_local std::atomic<uintptr_t> known_frame = 0;

TEST(CpuProducts, NoSignalHandlerRunsOnTheHeap) {
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = [](int /*signal*/) {
    const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    ++handlers_run;
    if (known_frame != 0 && known_frame - frame + (1 << 20) > (2 << 20)) ++handlers_off_their_stack;
  };
  sigaction(SIGALRM, &action, &before);
  for (const int threads : {1, 2}) {
    const auto backend = make_cpu_backend({.threads = threads});
    const auto stream = backend->make_stream(StreamRole::kCompute, Precision::kFp32);
    MemoryPool pool(*backend, MemoryPool::kAllocate);
    Matrices make(pool, *stream, NumberType::kFloat32, 0);
    // A narrow weight gradient, too large for our own kernels.
    const Product product{.a = make.random(800, 8),
                          .b = make.random(800, 355),
                          .c = make.blank(8, 355),
                          .transpose_a = true};
#pragma omp parallel num_threads(threads)
    known_frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    const itimerval often{{0, 200}, {0, 200}};
    setitimer(ITIMER_REAL, &often, nullptr);
    for (handlers_run = 0; handlers_run < 100;) stream->run(product);
    const itimerval never{};
    setitimer(ITIMER_REAL, &never, nullptr);
    EXPECT_EQ(handlers_off_their_stack.exchange(0), 0) << threads << " threads";
  }
  sigaction(SIGALRM, &before, nullptr);
}

TEST_P(EveryBackend, BatchOfProductsMayPassAGpuGridsLimit) {
  constexpr int64_t kCount = 66'000;
  Matrices make(pool(), stream(), NumberType::kFloat32, 0);
  const auto a = make.array(make.values(kCount));
  const auto b = make.array(make.values(kCount));
  const auto c = make.blank_array(kCount);
  const auto first = [](const Matrix& all) { return Matrix{all.data, all.type, 1, 1, 1}; };
  stream().run(Product{.a = first(a),
                       .b = first(b),
                       .c = first(c),
                       .count = kCount,
                       .a_step = 1,
                       .b_step = 1,
                       .c_step = 1});
  EXPECT_TRUE(c.holds([&](auto, auto i) { return Sum::of({a(0, i) * b(0, i)}); }));
}

TEST_P(EveryBackend, BatchOfProductsMatchesDoubleLoop) {
  // Here `margin` is also the gap from one sample's matrix to the next.
  constexpr ProductShape kShapes[] = {{6, 6, 13, 0}, {3, 2, 8, 3}, {1, 5, 4, 3},
                                      {5, 1, 4, 3},  {3, 3, 1, 3}, {1, 1, 1, 3}};
  for (const NumberType type : kEveryType) {
    for (const ProductShape& shape : kShapes) {
      for (const int variant : {0, 1, 2, 3}) {
        const int64_t m = shape.rows;
        const int64_t n = shape.cols;
        const int64_t depth = shape.depth;
        const bool flip_a = variant == 1;
        const bool flip_b = variant == 2;
        const bool accumulate = variant == 3;
        const int64_t count = 35;
        Matrices make(pool(), stream(), type, shape.margin);
        const auto a = make.random(count, m * depth);
        const auto b = make.random(count, depth * n);
        const auto c = accumulate ? make.random(count, m * n) : make.blank(count, m * n);
        const auto first = [&](const Matrix& all, int64_t rows, int64_t cols, bool flip) {
          if (flip) std::swap(rows, cols);
          return Matrix{all.data, type, rows, cols, cols};
        };

        stream().run(Product{.a = first(a, m, depth, flip_a),
                             .b = first(b, depth, n, flip_b),
                             .c = first(c, m, n, false),
                             .transpose_a = flip_a,
                             .transpose_b = flip_b,
                             .accumulate = accumulate,
                             .count = count,
                             .a_step = a.stride,
                             .b_step = b.stride,
                             .c_step = c.stride});

        EXPECT_TRUE(c.holds([&](int64_t sample, int64_t at) {
          const int64_t row = at / n;
          const int64_t col = at % n;
          Sum sum;
          for (int64_t k = 0; k < depth; ++k) {
            sum += a(sample, flip_a ? k * m + row : row * depth + k) *
                   b(sample, flip_b ? col * depth + k : k * n + col);
          }
          if (accumulate) sum += c(sample, at);
          return sum;
        })) << fmt::format("{} x {} x {}, variant {}", m, n, depth, variant);
      }
    }
  }
}

}  // namespace
}  // namespace hotrow
