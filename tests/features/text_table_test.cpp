#include <random>

#include "features/parsed_table.h"
#include "features/roles.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

/// Takes `text` from the file to a batch.
Batch read_table(const ScratchDir& scratch, const std::string& text, BadRows& bad_rows) {
  scratch.write("table", text);
  const std::vector<TableSource> files = {{scratch.path() / "table", "table"}};
  const Columns columns = choose_roles(files, {.labels = {"y"}}, bad_rows.are_skipped).columns;
  ParsedTable table(parse_table(files, columns,
                                {Purpose::kTraining, scratch.path(), bad_rows,
                                 [](int64_t, int64_t) {}, [](const std::string&) {}}),
                    columns);
  const RowSubset all = RowSubset::all(table.rows());
  table.fit_transforms(all, {}, false);
  Batch batch;
  table.read(all.sample(all.size()), batch);
  return batch;
}

TEST(TextTable, DamagedTextIsReadOrRefusedByName) {
  std::string clean = "x,\"a, b\",when,tags,y\r\n";
  for (int row = 0; row < 20; ++row)
    clean += fmt::format("{}.5,\"w \"\"{}\"\"\",2024-03-{:02},t{}|u,{}\r\n", row, row % 3, row + 1,
                         row % 4, row % 2);
  const ScratchDir scratch;
  BadRows none;
  ASSERT_EQ(read_table(scratch, clean, none).rows, 20);

  std::mt19937 random(1);
  const std::string letters = std::string("\"\r\n,;\t| -.e9\xff") + '\0';
  int refused = 0;
  constexpr int kTrials = 400;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string text = clean;
    for (int edit = 0; edit <= trial % 4; ++edit)
      text.replace(random() % text.size(), random() % 3, random() % 3,
                   letters[random() % letters.size()]);
    try {
      BadRows bad_rows{trial % 8 < 4};
      const Batch batch = read_table(scratch, text, bad_rows);
      EXPECT_THAT(batch.dense,
                  testing::Each(testing::Truly([](float x) { return std::isfinite(x); })))
          << text;
      // Each edit may join two rows, but no more may vanish uncounted.
      EXPECT_GE(batch.rows + bad_rows.count, 20 - 1 - trial % 4) << text;
    } catch (const DataError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("table: ")) << text;
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(kTrials / 10), testing::Lt(kTrials * 9 / 10)));
}

}  // namespace
}  // namespace hotrow
