#include "features/number_transform.h"

#include <gmock/gmock.h>

#include <map>

namespace hotrow {
namespace {

TEST(NumberTransform, BucketsAreEvenButACommonValueHasItsOwn) {
  std::vector<double> values(50'000, 0.0);
  for (int i = 1; i <= 25'000; ++i) values.insert(values.end(), {1.0 * i * i, -1.0 * i});
  const NumberTransform transform = NumberTransform::fit(values);
  ASSERT_TRUE(transform.is_valid());

  std::map<int64_t, int64_t> counts;
  for (const double value : values) ++counts[transform.bucket(value)];
  EXPECT_EQ(counts.extract(transform.bucket(0)).mapped(), 50'000);
  EXPECT_GT(counts.size(), 90U);
  for (const auto& [bucket, count] : counts) EXPECT_LT(count, 600) << bucket;
}

TEST(NumberTransform, OddColumnsGiveFiniteValues) {
  for (const std::vector<double>& values :
       std::vector<std::vector<double>>{{},
                                        {NAN},
                                        {7},
                                        {1, 1, 1, 1, 9},
                                        {-1e308, 1e308, INFINITY},
                                        {0, 5e-324, 1e-323, 1e280},
                                        {0, 0, 5e-324, 5e-324}}) {
    const NumberTransform transform = NumberTransform::fit(values);
    EXPECT_TRUE(transform.is_valid());
    for (const double value : {-HUGE_VAL, 0.0, 1e300})
      EXPECT_LT(std::abs(transform.dense(value)), 30);
  }
}

}  // namespace
}  // namespace hotrow
