// Rows of 16 bits against fp32 rows, whose kernels tests/backend checks in double precision.

#include <gmock/gmock.h>

#include <cmath>

#include "embedding/trained_tables.h"

namespace hotrow {
namespace {

constexpr NumberType kNarrowTypes[] = {NumberType::kBFloat16, NumberType::kFloat16};

TableGroup one_table(int64_t rows, int64_t dim, NumberType type) {
  TableGroup config = own_tables({{rows}}, {.dim = dim});
  config.row_type = type;
  return config;
}

/// The distance between the type's values around `value`.
double spacing_at(double value, NumberType type) {
  const int exponent = std::ilogb(std::max(std::abs(value), 0x1p-100));
  return type == NumberType::kBFloat16 ? std::ldexp(1, exponent - 7)
                                       : std::ldexp(1, std::max(exponent, -14) - 10);
}

TEST_P(EveryBackend, NarrowRowsTakeANeighbourOfTheFp32Update) {
  for (const NumberType type : kNarrowTypes) {
    for (const auto& [kind, dim] : {std::pair{OptimizerKind::kSgd, 3},
                                    {OptimizerKind::kAdagrad, 33},
                                    {OptimizerKind::kRowwiseAdagrad, 128},
                                    {OptimizerKind::kAdam, 16}}) {
      SCOPED_TRACE(dim);
      TableGroup config = one_table(40, dim, type);
      config.lookups[0].multi_hot_size = 3;
      TrainedTables narrow(pool(), stream(), config, kind);
      config.row_type = NumberType::kFloat32;
      TrainedTables wide(pool(), stream(), config, kind);
      const auto start = narrow.all(RowPart::kWeights);
      const auto exact_start = wide.all(RowPart::kWeights);
      for (size_t i = 0; i < start.size(); ++i)
        ASSERT_NEAR(start[i], exact_start[i], spacing_at(exact_start[i], type) / 2);
      wide.tables().write_rows(stream(), 0, first_rows(40), start);

      for (TrainedTables* trained : {&narrow, &wide}) trained->load(0, trained->batch(0));
      EXPECT_TRUE(narrow.pool(0) == wide.pool(0));
      for (TrainedTables* trained : {&narrow, &wide})
        trained->update(0, 0.05F, [](int64_t i) { return static_cast<float>(i % 7) / 4 - 0.5F; });

      const auto got = narrow.all(RowPart::kWeights);
      const auto want = wide.all(RowPart::kWeights);
      for (size_t i = 0; i < got.size(); ++i)
        ASSERT_NEAR(got[i], want[i], spacing_at(want[i], type) + 1e-7) << i;
      EXPECT_THAT(narrow.all(RowPart::kMoments),
                  testing::Pointwise(testing::FloatEq(), wide.all(RowPart::kMoments)));
    }
  }
}

TEST_P(EveryBackend, StepsFarBelowTheLastPlaceAddUp) {
  constexpr int64_t kRows = TrainedTables::kSamples;
  constexpr int64_t kDim = 64;
  constexpr int64_t kSteps = 16;
  Batch each_row{
      .rows = kRows, .offsets = std::vector<uint32_t>(kRows + 1), .ids = first_rows(kRows)};
  std::iota(each_row.offsets.begin(), each_row.offsets.end(), 0);
  for (const NumberType type : kNarrowTypes) {
    TrainedTables trained(pool(), stream(), one_table(kRows, kDim, type), OptimizerKind::kSgd);
    trained.tables().write_rows(stream(), 0, first_rows(kRows), std::vector(kRows * kDim, 1.0F));
    const double spacing = spacing_at(1, type);
    trained.load(0, each_row);
    for (int64_t step = 0; step < kSteps; ++step)
      trained.update(0, static_cast<float>(spacing / 8), [](int64_t) { return -1.0F; });

    // With independent noise, the places that a weight has risen are binomial.
    double sum = 0;
    double squares = 0;
    const auto weights = trained.all(RowPart::kWeights);
    for (const double weight : weights) {
      sum += (weight - 1) / spacing;
      squares += std::pow((weight - 1) / spacing - kSteps / 8.0, 2);
    }
    const double variance = kSteps / 8.0 * 7 / 8;
    EXPECT_NEAR(sum / weights.size(), kSteps / 8.0, 5 * std::sqrt(variance / weights.size()));
    EXPECT_NEAR(squares / weights.size(), variance, 5 * variance * std::sqrt(2.2 / weights.size()));
    EXPECT_FALSE(std::equal(weights.begin(), weights.begin() + kDim, weights.begin() + kDim));
  }
}

}  // namespace
}  // namespace hotrow
