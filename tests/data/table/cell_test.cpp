#include "data/table/cell.h"

#include <gmock/gmock.h>

namespace hotrow {
namespace {

int64_t id_of(const Cell& cell) {
  std::string scratch;
  return category_id(cell, scratch).id;
}

TEST(Cell, ReadsNumbersAsTheyAreWritten) {
  for (const auto& [text, value] : {std::pair{" 260 ", 260.0},
                                    {"260.0", 260},
                                    {"+5", 5},
                                    {"-.5", -0.5},
                                    {"1e+05", 1e5},
                                    {"007", 7},
                                    {"1,234,567.5", 1234567.5},
                                    {"-1,000", -1000}}) {
    EXPECT_EQ(read_cell(text, {Spelling::kThousands}).number, value) << text;
  }
  EXPECT_EQ(read_cell("1,234", {Spelling::kDecimal}).number, 1.234);
  for (const char* text :
       {"-", "+", ".", "+-1", "1,23", "0,123", "1,,234", "1.2,345", "0x1f", "1e999", "5 kg"})
    EXPECT_EQ(read_cell(text, {Spelling::kThousands}).kind, Cell::kText) << text;
  EXPECT_EQ(read_cell("1,234", {}).kind, Cell::kText);
}

TEST(Cell, ReadsTimesInUtc) {
  for (const char* text : {"2024-03-01", "2024/03/01 00:00", "2024-03-01T02:00:00+02:00",
                           "2024-03-01 00:00:00.000000000 UTC"})
    EXPECT_EQ(read_cell(text, {}).number, 1709251200) << text;
  EXPECT_EQ(read_cell("2024-02-30", {}).kind, Cell::kText);
}

TEST(Cell, EqualValuesHaveOneIdAndOthersDoNot) {
  EXPECT_EQ(id_of(read_cell("9007199254740993.0", {})), 9007199254740993);
  EXPECT_EQ(id_of(read_cell("1e+05", {})), id_of(Cell::of(1e5)));
  EXPECT_EQ(id_of(read_cell("2.5", {})), id_of(Cell::of(2.5)));
  EXPECT_NE(id_of(read_cell("007", {})), 7);
  EXPECT_NE(id_of(read_cell("000001e2", {})), id_of(read_cell("00000100", {})));
  EXPECT_NE(id_of(read_cell("-9223372036854775808", {})), id_of(Cell{}));
}

}  // namespace
}  // namespace hotrow
