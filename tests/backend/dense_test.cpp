#include "backend/operation_fixture.h"

namespace hotrow {
namespace {

/// Calls body(make, rows, cols) for each number type, on shapes around the sizes of vectors and of
/// the pieces that threads take.
template <class Body>
void for_dense_shapes(MemoryPool& pool, Stream& stream, const Body& body) {
  for (const NumberType type : kEveryType) {
    for (const auto& [rows, cols] :
         {std::pair{1, 1}, {100, 1}, {67, 13}, {33, 33}, {3, 130}, {1, 530}, {530, 24}}) {
      Matrices make(pool, stream, type, cols % 3);
      body(make, rows, cols);
    }
  }
}

TEST_P(EveryBackend, RunsTheInstructionSetThatItsSetupNames) {
  const int64_t target = GetParam().highway_target;
  const std::string text = backend().describe();
  EXPECT_TRUE(target == 0 ||
              text.ends_with(fmt::format(" {} kernels",
                                         target == HWY_AVX3 ? "AVX-512" : hwy::TargetName(target))))
      << text;
}

TEST_P(EveryBackend, CopyConvertsAndAccumulates) {
  for_dense_shapes(pool(), stream(), [&](Matrices& make, int64_t rows, int64_t cols) {
    for (const auto& from :
         {make.random(rows, cols), make.random(NumberType::kFloat32, rows, cols)}) {
      const auto copy = make.blank(rows, cols);
      const auto total = make.random(rows, cols);
      stream().run(CopyMatrix{from, copy});
      stream().run(CopyMatrix{from, total, true});
      EXPECT_TRUE(copy.holds([&](auto r, auto c) { return Sum{from(r, c)}; }));
      EXPECT_TRUE(total.holds([&](auto r, auto c) { return Sum::of({from(r, c), total(r, c)}); }));
    }
  });
}

TEST_P(EveryBackend, CopyRoundsExactlyAsFromFloatDoes) {
  // Ties in bf16 and in fp16, overflow, fp16's subnormals, and a NaN that could carry to infinity.
  const std::vector<float> edges = {0x1.01p0F,
                                    0x1.03p0F,
                                    -0x1.002p0F,
                                    0x1.006p0F,
                                    65519,
                                    65520,
                                    -FLT_MAX,
                                    INFINITY,
                                    0x1p-25F,
                                    0x1.8p-24F,
                                    -0.0F,
                                    NAN,
                                    copy_bits<float>(0x7F800001)};
  std::vector<float> values;
  for (int copy = 0; copy < 3; ++copy) values.insert(values.end(), edges.begin(), edges.end());
  const int64_t count = std::ssize(values);
  const auto check = [&]<class T>(NumberType type, T) {
    T* to = device_array<T>(count);
    stream().run(CopyMatrix{{to_device(values), NumberType::kFloat32, 1, count, count},
                            {to, type, 1, count, count}});
    const auto got = stream().download(to, count);
    for (int64_t i = 0; i < count; ++i) {
      EXPECT_TRUE(std::isnan(values[i]) ? std::isnan(to_float(got[i]))
                                        : got[i].bits == from_float<T>(values[i]).bits)
          << values[i] << " became " << to_float(got[i]);
    }
  };
  check(NumberType::kBFloat16, BFloat16{});
  check(NumberType::kFloat16, Float16{});
}

TEST_P(EveryBackend, BiasGradientMasksAndSumsColumns) {
  for_dense_shapes(pool(), stream(), [&](Matrices& make, int64_t rows, int64_t cols) {
    for (const bool relu : {false, true}) {
      const auto gradient = make.random(rows, cols);
      auto activations = make.values(rows * cols);
      for (float& value : activations) value = std::max(value, 0.0F);
      const TestMatrix output(pool(), stream(), gradient, 1, activations);
      const auto sums = make.blank_array(cols);

      stream().run(BiasGradient{relu ? Matrix(output) : Matrix{}, gradient, sums.floats()});

      const auto masked = [&](auto r, auto c) {
        return !relu || output(r, c) > 0 ? gradient(r, c) : 0;
      };
      EXPECT_TRUE(gradient.holds([&](auto r, auto c) { return Sum{masked(r, c)}; }));
      EXPECT_TRUE(sums.holds([&](auto, auto c) {
        Sum sum;
        for (int64_t r = 0; r < rows; ++r) sum += masked(r, c);
        return sum;
      }));
    }
  });
}

TEST_P(EveryBackend, CrossForwardMatchesDoubleLoop) {
  for_dense_shapes(pool(), stream(), [&](Matrices& make, int64_t rows, int64_t cols) {
    const auto x0 = make.random(rows, cols);
    const auto mixed = make.random(rows, cols);
    const auto x = make.random(rows, cols);
    const auto next = make.blank(rows, cols);
    stream().run(CrossForward{x0, mixed, x, next});
    EXPECT_TRUE(
        next.holds([&](auto r, auto c) { return Sum::of({x0(r, c) * mixed(r, c), x(r, c)}); }));
  });
}

TEST_P(EveryBackend, CrossBackwardMatchesDoubleLoop) {
  for_dense_shapes(pool(), stream(), [&](Matrices& make, int64_t rows, int64_t cols) {
    const auto gradient = make.random(rows, cols);
    const auto x0 = make.random(rows, cols);
    for (const bool overwrite : {false, true}) {
      for (const bool x_is_x0 : {false, true}) {
        const auto mixed = make.random(rows, cols);
        const auto x0_gradient = overwrite ? make.blank(rows, cols) : make.random(rows, cols);
        const auto sums = make.blank_array(cols);

        stream().run(
            CrossBackward{gradient, x0, mixed, x0_gradient, sums.floats(), overwrite, x_is_x0});

        EXPECT_TRUE(x0_gradient.holds([&](auto r, auto c) {
          return Sum::of({gradient(r, c) * mixed(r, c), overwrite ? 0 : x0_gradient(r, c),
                          x_is_x0 ? gradient(r, c) : 0});
        }));
        EXPECT_TRUE(
            mixed.holds([&](auto r, auto c) { return Sum::of({gradient(r, c) * x0(r, c)}); }));
        EXPECT_TRUE(sums.holds([&](auto, auto c) {
          Sum sum;
          for (int64_t r = 0; r < rows; ++r) sum += gradient(r, c) * x0(r, c);
          return sum;
        }));
      }
    }
  });
}

TEST_P(EveryBackend, PairsPackAboveTheDiagonalAndUnpackSymmetrically) {
  for (const NumberType type : kEveryType) {
    for (const auto& shape : {std::pair{1, 27}, {35, 2}, {35, 6}}) {
      const int64_t samples = shape.first;
      const int64_t vectors = shape.second;
      const int64_t stride = vectors + 1;
      std::vector<int64_t> above;
      std::vector<int64_t> pair_at(vectors * stride, -1);
      for (int64_t i = 0; i < vectors; ++i) {
        for (int64_t j = i + 1; j < vectors; ++j) {
          pair_at[i * stride + j] = pair_at[j * stride + i] = std::ssize(above);
          above.push_back(i * stride + j);
        }
      }
      Matrices make(pool(), stream(), type, 3);
      const auto squares = make.random(samples, vectors * stride);
      const auto packed = make.blank(samples, std::ssize(above));
      const auto pairs = make.random(samples, std::ssize(above));

      const PackPairs pack{squares, packed, vectors, stride};
      stream().run(pack);
      stream().run(UnpackPairs{{squares, pairs, vectors, stride}});

      EXPECT_EQ(pack.position(vectors - 2, vectors - 1), std::ssize(above) - 1);
      EXPECT_TRUE(packed.holds([&](auto r, auto c) { return Sum{squares(r, above[c])}; }));
      EXPECT_TRUE(squares.holds([&](auto r, auto c) {
        if (c % stride == vectors) return Sum{squares(r, c)};
        return Sum{pair_at[c] < 0 ? 0 : pairs(r, pair_at[c])};
      }));
    }
  }
}

TEST_P(EveryBackend, LossIsTheMeanOverSamplesAndLabels) {
  for (const NumberType type : kEveryType) {
    for (const auto& shape : {std::pair{1, 1}, {300, 1}, {33, 3}}) {
      const int64_t rows = shape.first;
      const int64_t cols = shape.second;
      Matrices make(pool(), stream(), type, 1);
      auto values = make.values(rows * cols, -6, 6);
      values.front() = 200;  // exp() of these overflows fp32.
      values.back() = -200;
      const TestMatrix logits(pool(), stream(), {nullptr, NumberType::kFloat32, rows, cols}, 1,
                              values);
      auto labels = make.values(rows * cols);
      for (float& label : labels) label = label > 0 ? 1 : 0;
      labels.back() = 1;
      const auto gradient = make.blank(rows, cols);
      StepState* state = to_device<StepState>({{.samples = 5, .loss_sum = 2, .loss_scale = 8}});

      stream().run(BeginStep{state, 0.25F});
      std::vector<LossTerm> terms(cols);
      for (int32_t output = 0; LossTerm & term : terms) term.first_output = output++;
      stream().run(Loss{logits, to_device(labels), gradient, state, rows, nullptr, 0,
                        to_device(terms), cols});
      stream().run(EndStep{state, rows});

      const double scale = 8.0 / (rows * cols);
      EXPECT_TRUE(gradient.holds([&](auto r, auto c) {
        // The third term allows for expf() and the division.
        Sum sum =
            Sum::of({scale / (1 + std::exp(-logits(r, c))), -scale * labels[r * cols + c], 0});
        sum.magnitude += FLT_MIN / FLT_EPSILON;
        return sum;
      }));
      double want = 0;
      for (size_t i = 0; i < values.size(); ++i) {
        want += std::log1p(std::exp(labels[i] == 1 ? -double{values[i]} : values[i])) / cols;
      }
      const StepState got = stream().download(state, 1)[0];
      const double bound =
          8 * FLT_EPSILON * want;  // The terms are positive, and a few roundings each.
      EXPECT_NEAR(got.loss, want / rows, bound / rows);
      EXPECT_NEAR(got.loss_sum, 2 + want, bound);
      EXPECT_EQ(got.samples, 5 + rows);
      EXPECT_EQ(got.step, 1);
      EXPECT_EQ(got.learning_rate, 0.25F);
      EXPECT_EQ(got.diverged_at, 0);
    }
  }
}

TEST_P(EveryBackend, ZeroClearsExactlyItsBytes) {
  constexpr int64_t kBytes = (5 << 20) + 3;  // Several threads' shares.
  char* bytes = to_device(std::vector<char>(kBytes + 2, 'x'));
  stream().zero(bytes + 1, kBytes);
  const auto got = stream().download(bytes, kBytes + 2);
  EXPECT_TRUE(std::string_view(got.data(), got.size()) == 'x' + std::string(kBytes, '\0') + 'x');
}

}  // namespace
}  // namespace hotrow
