#include "base/text.h"

#include <gtest/gtest.h>

namespace hotrow {
namespace {

TEST(Text, BytesTakeTheLargestUnitThatFits) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1024), "1.0 KiB");
  EXPECT_EQ(format_bytes(1.5 * (1 << 20)), "1.5 MiB");
  EXPECT_EQ(format_bytes(0x1p64), "16384.0 PiB");
}

TEST(Text, CountsAreGroupedInThrees) {
  EXPECT_EQ(format_count(0), "0");
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_count(1'234'567), "1,234,567");
  EXPECT_EQ(format_count(-123), "-123");
  EXPECT_EQ(format_count(-1000), "-1,000");
  EXPECT_EQ(format_count(INT64_MIN), "-9,223,372,036,854,775,808");
}

TEST(Text, QuotingEscapesAndShortens) {
  EXPECT_EQ(quote("caf\xC3\xA9"), "\"caf\xC3\xA9\"");
  EXPECT_EQ(quote("a\"b\n\x1B"), R"("a\"b\n\x1b")");
  EXPECT_EQ(quote("a\xFF"), R"("a\xff")");
  const std::string longest(100, 'x');
  EXPECT_EQ(quote(longest), '"' + longest + '"');
  EXPECT_EQ(quote(longest + "y"), '"' + longest + "\"...");
  // The cut falls inside a character.
  EXPECT_EQ(quote(longest.substr(1) + "\xC3\xA9"), '"' + longest.substr(1) + "\\xc3\"...");
}

}  // namespace
}  // namespace hotrow
