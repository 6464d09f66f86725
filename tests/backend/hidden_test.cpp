// Dropout and normalisation, on shapes that the PyTorch fixtures are too small for.

#include "backend/operation_fixture.h"

namespace hotrow {
namespace {

/// Shapes with and without whole packs, wider than a warp's packs, and longer than a piece.
template <class Body>
void for_hidden_shapes(MemoryPool& pool, Stream& stream, const Body& body) {
  for (const NumberType type : kEveryType) {
    for (const auto& [rows, cols] : {std::pair{1, 3}, {5, 1}, {67, 13}, {3, 264}, {35, 72}}) {
      Matrices make(pool, stream, type, cols % 3);
      body(make, rows, cols);
    }
  }
}

/// The normalisation of each row or each column of a matrix, in doubles.
class Standardized {
 public:
  Standardized(const TestMatrix& values, bool by_row) : values_(values), by_row_(by_row) {
    for (int64_t k = 0; k < (by_row ? values.rows : values.cols); ++k) {
      const double mean = mean_around(k, k, values);
      const double variance =
          mean_around(k, k, [&](auto r, auto c) { return std::pow(values(r, c) - mean, 2); });
      means_.push_back(mean);
      scales_.push_back(1 / std::sqrt(variance + 1e-5));
    }
  }

  double scale(int64_t r, int64_t c) const { return scales_[by_row_ ? r : c]; }
  double operator()(int64_t r, int64_t c) const {
    return (values_(r, c) - means_[by_row_ ? r : c]) * scale(r, c);
  }
  /// Of term(row, column) over all that is normalised together with (r, c).
  template <class Term>
  double mean_around(int64_t r, int64_t c, const Term& term) const {
    const int64_t count = by_row_ ? values_.cols : values_.rows;
    double sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += by_row_ ? term(r, i) : term(i, c);
    return sum / count;
  }
  /// Inputs are within 1, so this bounds a standard form and its errors, which the scale magnifies.
  double magnitude(int64_t r, int64_t c) const { return 1 + 2 * scale(r, c); }

 private:
  const TestMatrix& values_;
  bool by_row_;
  std::vector<double> means_;
  std::vector<double> scales_;
};

TEST_P(EveryBackend, NormalisationMatchesDoubleLoopsBothWays) {
  for_hidden_shapes(pool(), stream(), [&](Matrices& make, int64_t rows, int64_t cols) {
    for (const bool by_row : {false, true}) {
      SCOPED_TRACE(by_row ? "layer" : "batch");
      const auto values = make.random(rows, cols);
      const auto output = make.blank(rows, cols);
      const auto gradient = make.random(rows, cols);
      const auto weight = make.array(make.values(cols));
      const auto bias = make.array(make.values(cols));
      const auto weight_gradient = make.blank_array(cols);
      auto* totals = device_array<float>(2 * cols);
      NormInput input{values};
      if (by_row) {
        input.by_row = make.blank(NumberType::kFloat32, rows, 2);
      } else {
        auto* sums = device_array<double>(2 * cols);
        auto* by_column = device_array<float>(2 * cols);
        stream().run(SumColumns{values, sums});
        stream().run(
            ColumnStatistics{.cols = cols, .sums = sums, .samples = rows, .by_column = by_column});
        input.by_column = by_column;
      }

      stream().run(Normalize{input, weight.floats(), bias.floats(), output});
      stream().run(NormWeightGradient{input, gradient, weight_gradient.floats()});
      stream().run(BiasGradient{{}, gradient, totals});
      stream().run(CopyMatrix{weight_gradient, {totals + cols, weight.type, 1, cols, cols}});
      stream().run(NormBackward{input, weight.floats(), gradient, totals, rows});

      constexpr int64_t kRoundings = 16;
      const Standardized standard(values, by_row);
      EXPECT_TRUE(output.holds([&](auto r, auto c) {
        return Sum{std::max(0.0, weight(0, c) * standard(r, c) + bias(0, c)),
                   standard.magnitude(r, c), kRoundings};
      }));
      EXPECT_TRUE(weight_gradient.holds([&](auto, auto c) {
        Sum sum{.terms = kRoundings};
        for (int64_t r = 0; r < rows; ++r) {
          sum += gradient(r, c) * standard(r, c);
          sum.magnitude += standard.magnitude(r, c);
        }
        return sum;
      }));
      const auto weighted = [&](auto r, auto c) { return weight(0, c) * gradient(r, c); };
      const auto product = [&](auto r, auto c) { return weighted(r, c) * standard(r, c); };
      EXPECT_TRUE(gradient.holds([&](auto r, auto c) {
        const double centred = weighted(r, c) - standard.mean_around(r, c, weighted) -
                               standard(r, c) * standard.mean_around(r, c, product);
        return Sum{standard.scale(r, c) * centred, standard.scale(r, c) * standard.magnitude(r, c),
                   kRoundings};
      }));
    }
  });
}

TEST_P(EveryBackend, BatchVarianceSurvivesALargeMean) {
  // In fp32, the mean square less the squared mean would be a multiple of 8 here.
  constexpr int64_t kRows = 4100;
  std::vector<float> values(kRows, 10'000);
  for (int64_t row = 0; row < kRows; row += 2) values[row] += 1;
  auto* sums = device_array<double>(2);
  float* running = to_device<float>({0, 1});

  stream().run(SumColumns{{to_device(values), NumberType::kFloat32, kRows, 1, 1}, sums});
  stream().run(ColumnStatistics{ColumnStatistics::kUpdateRunning, 1, sums, kRows, running,
                                running + 1, nullptr, to_device<StepState>({{}})});

  const auto got = stream().download(running, 2);
  EXPECT_FLOAT_EQ(got[0], 1000.05);
  EXPECT_FLOAT_EQ(got[1], 0.9 + 0.025 * kRows / (kRows - 1));
}

TEST_P(EveryBackend, DropoutMasksByPositionAndScalesTheRest) {
  const RandomKey key{5};
  for_hidden_shapes(pool(), stream(), [&](Matrices& make, int64_t rows, int64_t cols) {
    const auto values = make.random(rows, cols);
    stream().run(Dropout{.values = values,
                         .rate = 0.75F,
                         .key = to_device<RandomKey>({key}),
                         .state = to_device<StepState>({{.step = 9}}),
                         .layer = 2,
                         .first_row = 100});
    EXPECT_TRUE(values.holds([&](auto r, auto c) {
      return Sum{key.at(9).at(2).at(100 + r).symmetric(c) >= 0.5 ? 4 * values(r, c) : 0};
    }));
  });
}

}  // namespace
}  // namespace hotrow
