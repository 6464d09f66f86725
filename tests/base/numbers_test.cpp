#include "base/numbers.h"

#include <gtest/gtest.h>

#include <cfloat>

#include "base/random.h"

namespace hotrow {
namespace {

/// Checks every value of a format, and the floats around every midpoint between two of them.
template <class T, int kFractionBits>
void check_every_value() {
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  constexpr int kInfinity = (2 * kBias + 1) << kFractionBits;
  // By IEEE 754's definition. Infinity's bits give the next power of two, as rounding needs.
  const auto decode = [](int bits) {
    const int exponent = bits >> kFractionBits;
    const int fraction = bits % (1 << kFractionBits) + (exponent > 0 ? 1 << kFractionBits : 0);
    return std::ldexp(fraction, std::max(exponent, 1) - kBias - kFractionBits);
  };
  for (const int sign : {0, 0x8000}) {
    const auto with_sign = [&](double value) {
      return static_cast<float>(sign != 0 ? -value : value);
    };
    const auto widened = [&](int bits) { return to_float(T{static_cast<uint16_t>(sign | bits)}); };
    const auto rounded = [&](double value) { return from_float<T>(with_sign(value)).bits ^ sign; };
    for (int bits = 0; bits < kInfinity; ++bits) {
      ASSERT_EQ(copy_bits<uint32_t>(widened(bits)), copy_bits<uint32_t>(with_sign(decode(bits))));
      const auto tie = static_cast<float>((decode(bits) + decode(bits + 1)) / 2);
      ASSERT_EQ(rounded(decode(bits)), bits);
      ASSERT_EQ(rounded(std::nextafter(tie, 0.0F)), bits);
      ASSERT_EQ(rounded(tie), bits + bits % 2);
      ASSERT_EQ(rounded(std::nextafter(tie, INFINITY)), bits + 1);
    }
    EXPECT_EQ(widened(kInfinity), with_sign(INFINITY));
    EXPECT_EQ(rounded(INFINITY), kInfinity);
    EXPECT_EQ(rounded(FLT_MAX), kInfinity);
    EXPECT_EQ(rounded(FLT_TRUE_MIN), 0);
    for (int bits = kInfinity + 1; bits < 0x8000; ++bits) ASSERT_TRUE(std::isnan(widened(bits)));
  }
  for (const uint32_t nan : {0x7F800001U, 0x7FC00000U, 0x7FFFFFFFU, 0xFF800001U, 0xFFFFFFFFU}) {
    EXPECT_TRUE(std::isnan(to_float(from_float<T>(copy_bits<float>(nan))))) << nan;
  }
}

TEST(Numbers, BFloat16RoundsToNearestEven) {
  check_every_value<BFloat16, 7>();
}

TEST(Numbers, Float16RoundsToNearestEven) {
  check_every_value<Float16, 10>();
}

TEST(Numbers, OnlyInfinityAndNanAreNotFinite) {
  for (const float value : {0.0F, FLT_TRUE_MIN, -FLT_MAX}) EXPECT_TRUE(is_finite(value));
  for (const float value : {INFINITY, -INFINITY, NAN}) EXPECT_FALSE(is_finite(value));
}

TEST(RandomKey, ExtremeKeysStayInRange) {
  EXPECT_GT(RandomKey{0}.unit(), 0);
  EXPECT_EQ(RandomKey{UINT64_MAX}.unit(), 1);
  EXPECT_EQ(RandomKey{0}.below(UINT32_MAX), 0U);
  EXPECT_EQ(RandomKey{UINT64_MAX}.below(UINT32_MAX), UINT32_MAX - 1);
  EXPECT_EQ(RandomKey{UINT64_MAX}.below(1), 0U);
}

template <class T>
void expect_unbiased_rounding(float value, double spacing) {
  double sum = 0;
  for (uint32_t noise = 0; noise < 65536; ++noise) {
    const double rounded = to_float(round_at_random<T>(value, noise));
    ASSERT_LT(std::abs(rounded - value), spacing) << value;
    sum += rounded;
  }
  EXPECT_NEAR(sum / 65536, value, spacing / 8192) << value;
}

TEST(RoundAtRandom, TakesANeighbourAndIsRightOnAverage) {
  for (const float sign : {1.0F, -1.0F}) {
    for (const float value : {1.0F, 1.0001F, 1.3F, 1.9999F}) {
      expect_unbiased_rounding<BFloat16>(sign * value, 0x1p-7);
      expect_unbiased_rounding<Float16>(sign * value, 0x1p-10);
    }
    for (const float tiny : {0.0F, 1e-9F, 3.3e-6F, 6.1e-5F, 6.2e-5F})
      expect_unbiased_rounding<Float16>(sign * tiny, 0x1p-24);
  }
}

TEST(RoundAtRandom, KeepsWhatIsNotFinite) {
  for (const uint32_t noise : {0U, 0xFFFFFFFFU}) {
    EXPECT_TRUE(std::isnan(to_float(round_at_random<BFloat16>(NAN, noise))));
    EXPECT_TRUE(std::isnan(to_float(round_at_random<Float16>(NAN, noise))));
    EXPECT_EQ(to_float(round_at_random<BFloat16>(-INFINITY, noise)), -INFINITY);
    EXPECT_EQ(to_float(round_at_random<Float16>(1e5F, noise)), INFINITY);
  }
}

}  // namespace
}  // namespace hotrow
