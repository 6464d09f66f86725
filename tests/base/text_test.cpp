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

TEST(Printable, EscapesWhatATerminalWouldActOnAndNothingElse) {
  const std::string plain = "S\xC3\xA3o \\ \"\xE6\x9D\xB1\" \xF0\x9F\x99\x82";
  EXPECT_EQ(printable(plain), plain);
  EXPECT_EQ(printable("a\x1B[2J\r\b\n\t\x7F"), R"(a\x1b[2J\x0d\x08\x0a\x09\u007f)");
  EXPECT_EQ(printable_lines("a\n\tb\r"), "a\n\tb\\x0d");
  // The one-character start of a sequence, encoded and bare; and the right-to-left override.
  EXPECT_EQ(printable("\xC2\x9B \x9B \xE2\x80\xAE"), R"(\u009b \x9b \u202e)");
  // An overlong escape, a surrogate, and a character that is cut off.
  EXPECT_EQ(printable("\xC0\x9B \xED\xA0\x80 \xE6\x9D"), R"(\xc0\x9b \xed\xa0\x80 \xe6\x9d)");
}

}  // namespace
}  // namespace hotrow
