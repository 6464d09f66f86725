#include "data/criteo/criteo_text.h"

#include <arrow/util/compression.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

#include "data/criteo/criteo_text_reader.h"
#include "data/reading.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

using Fields = std::vector<std::string>;
using Table = std::vector<Fields>;
using testing::HasSubstr;

/// Rows of 40 fields, some empty. Every third row ends in two empty ones.
Table sample_table(int rows) {
  std::mt19937 random(1);
  Table table;
  for (int row = 0; row < rows; ++row) {
    Fields fields = {std::to_string(random() % 2)};
    for (int i = 1; i < 40; ++i) {
      const bool empty = i < 37 ? random() % 8 == 0 : i > 37 && row % 3 == 1;
      const std::string count = std::to_string(static_cast<int>(random() % 2000) - 4);
      fields.push_back(empty ? "" : i < 14 ? count : fmt::format("{:08x}", random()));
    }
    table.push_back(fields);
  }
  return table;
}

std::string table_text(const Table& table, std::string_view separator = "\t",
                       std::string_view newline = "\n") {
  std::string text;
  for (const Fields& row : table) text += fmt::format("{}{}", fmt::join(row, separator), newline);
  return text;
}

Table with_field(Table table, int row, int column, const std::string& value) {
  table[row][column] = value;
  return table;
}

Table without_field(Table table, int row, int column) {
  table[row].erase(table[row].begin() + column);
  return table;
}

Table with_tabs_stripped(Table table) {
  for (Fields& row : table) {
    while (row.back().empty()) row.pop_back();
  }
  return table;
}

template <class Change>
Table with_fields_changed(Table table, const Change& change) {
  for (Fields& row : table) {
    for (int column = 0; column < std::ssize(row); ++column) change(row[column], column);
  }
  return table;
}

Table without_labels(Table table) {
  for (Fields& row : table) row.erase(row.begin());
  return table;
}

Table below(const Fields& header, Table table) {
  table.insert(table.begin(), header);
  return table;
}

std::string packed(std::string_view text, arrow::Compression::type format) {
  const auto codec = arrow::util::Codec::Create(format, 1).ValueOrDie();
  const auto* input = reinterpret_cast<const uint8_t*>(text.data());
  std::string bytes(codec->MaxCompressedLen(text.size(), input), '\0');
  auto* output = reinterpret_cast<uint8_t*>(bytes.data());
  bytes.resize(codec->Compress(text.size(), input, bytes.size(), output).ValueOrDie());
  return bytes;
}

Fields header_fields(std::string_view dense, std::string_view sparse, int first) {
  Fields names = {"Label"};
  for (int i = 0; i < 13; ++i) names.push_back(fmt::format("{}{}", dense, first + i));
  for (int i = 0; i < 26; ++i) names.push_back(fmt::format("{}{}", sparse, first + i));
  return names;
}

Batch expected_batch(const Table& table) {
  Batch batch{.rows = std::ssize(table), .offsets = {0}};
  for (const Fields& row : table) {
    batch.labels.push_back(std::stoi(row[0]));
    for (int i = 1; i < 14; ++i) {
      const double count = row[i].empty() ? 0 : std::stod(row[i]);
      batch.dense.push_back(count < -2 ? 0 : std::log(count + 3));
    }
  }
  for (int i = 14; i < 40; ++i) {
    for (const Fields& row : table) {
      batch.ids.push_back(row[i].empty() ? kMissingId : std::stoll(row[i], nullptr, 16));
      batch.offsets.push_back(batch.ids.size());
    }
  }
  return batch;
}

class CriteoText : public testing::Test {
 protected:
  std::unique_ptr<Dataset> open(const std::string& text) const {
    return open_criteo_text({dir.write("log.tsv", text)}, dir.path(), {}, options);
  }

  bool reads_as(const std::string& text, const Table& want) const {
    return same_rows(read_all_rows(*open(text)), expected_batch(want));
  }

  std::string error_for(const std::string& text) const {
    try {
      open(text);
    } catch (const DataError& error) {
      return error.what();
    }
    return "no error";
  }

  /// Good lines that fill more than one block, and their number.
  static std::pair<std::string, int> long_text() {
    const std::string part = table_text(sample_table(100));
    std::string text;
    for (int i = 0; i < 400; ++i) text += part;
    return {text, 40'000};
  }

  ScratchDir dir;
  BadRows bad_rows;
  CriteoTextOptions options{.bad_rows = &bad_rows};
  Table table = sample_table(6);
  std::string clean = table_text(table);
};

TEST_F(CriteoText, ReadsRowsInAnyOrder) {
  const Table many = sample_table(700);
  const auto data = open(table_text(many));
  EXPECT_TRUE(same_rows(read_all_rows(*data), expected_batch(many)));
  EXPECT_TRUE(
      same_rows(read_rows(*data, {699, 0, 0}), expected_batch({many[699], many[0], many[0]})));
  EXPECT_EQ(read_rows(*data, {}).rows, 0);
}

TEST_F(CriteoText, ExtremeValuesStayFiniteAndDistinctFromMissing) {
  const Fields counts = {"1e+05",   "-3", "-1000", "", "2147483648", "9223372036854775807",
                         "12345678"};
  const Fields ids = {"00000000", "", "ffffffff", "80000000", "a", "1e5"};
  std::ranges::copy(counts, table[0].begin() + 7);
  std::ranges::copy(ids, table[0].begin() + 34);
  EXPECT_TRUE(reads_as(table_text(table), table));
}

TEST_F(CriteoText, AcceptsTheFormsThatToolsLeave) {
  std::string upper = clean;
  for (char& c : upper) c = std::toupper(c);
  Table floats = table;
  for (Fields& row : floats) {
    for (int i = 0; i < 14; ++i) row[i] += row[i].empty() ? "" : ".0";
  }
  const std::string stripped = table_text(with_tabs_stripped(table));
  for (const std::string& text :
       {table_text(table, "\t", "\r\n"), "\xef\xbb\xbf" + clean,
        "\n" + table_text(table, "\t", "\n\n \t\t\r\n"), clean.substr(0, clean.size() - 1), upper,
        table_text(floats), table_text(table, " \t "), stripped}) {
    EXPECT_TRUE(reads_as(text, table)) << text;
  }
  EXPECT_THAT(open(stripped)->describe(), HasSubstr("2 short lines"));

  table.pop_back();  // The last line is now short, like an earlier one.
  const std::string ends_short = table_text(with_tabs_stripped(table));
  EXPECT_TRUE(reads_as(ends_short.substr(0, ends_short.size() - 1), table));
}

TEST_F(CriteoText, AcceptsWhatSpreadsheetsAndDataFramesWrite) {
  const Table quoted =
      with_fields_changed(table, [](auto& field, int) { field = '"' + field + '"'; });
  const Table worded = with_fields_changed(table, [](std::string& field, int column) {
    if (column == 0) field = field == "1" ? "TRUE" : "false";
    if (field.empty()) field = std::array{"NA", "null", "NaN", "\\N"}[column % 4];
  });
  const Table german = with_fields_changed(table, [](std::string& field, int column) {
    if (column < 14 && !field.empty()) field += ",0";
  });
  const Table headed = below(header_fields("I", "C", 1), table);
  for (const std::string& text :
       {table_text(table, ","), table_text(table, "|"), table_text(table, ", "),
        table_text(quoted, ","), table_text(worded), table_text(german, ";"),
        table_text(table, "\t", "\r"), table_text(table, "\t", "\t\n"),
        table_text(headed, ";", ";;\r\n;;;\r\n"), "Clicks, day 1\n\n" + clean,
        "sep=;\nClicks;;;;;;;;;;;;;;;;\n" + table_text(headed, ";")}) {
    EXPECT_TRUE(reads_as(text, table)) << text;
    EXPECT_TRUE(is_criteo_text(text)) << text;
  }
  EXPECT_THAT(open("Clicks\t\t\n" + clean)->describe(), HasSubstr("title \"Clicks\" skipped"));
  EXPECT_THAT(error_for("a0e12995\t\n" + clean), HasSubstr("line 1:")) << "a row's end is no title";
}

TEST_F(CriteoText, MatchesAHeadersColumnsByName) {
  for (const Fields& names : {header_fields("I", "C", 1), header_fields("int_", "cat_", 0)}) {
    const std::string header = table_text({names});
    EXPECT_TRUE(reads_as(fmt::format("{0}{1}{0}", header, table_text({table[0]})), {table[0]}));
    EXPECT_THAT(open(header + clean)->describe(), HasSubstr("header"));
    EXPECT_THAT(error_for(header), HasSubstr("no rows"));
    EXPECT_THAT(error_for(clean + header), HasSubstr("line 7: a header"));
    EXPECT_THAT(error_for(header + "x\n"), HasSubstr("line 2:"));

    Table mixed = below(names, table);
    for (Fields& row : mixed) {
      std::ranges::reverse(row);
      row.insert(row.begin(), "Id");
    }
    EXPECT_TRUE(reads_as(table_text(mixed, ","), table));
    EXPECT_THAT(open(table_text(mixed))->describe(), HasSubstr("column \"Id\" ignored"));
    EXPECT_THAT(error_for(table_text(without_field(mixed, 2, 40))), HasSubstr("line 3:"));
    EXPECT_THAT(error_for(table_text(with_field(mixed, 0, 1, "x"))), HasSubstr("no column cat_25"));
    EXPECT_THAT(error_for(table_text(with_field(mixed, 0, 0, "c1"))), HasSubstr("twice"));
  }
}

TEST_F(CriteoText, IsToldFromAUsersOwnTable) {
  const Table headed = below(header_fields("I", "C", 1), table);
  const Table scaled = with_fields_changed(table, [](std::string& field, int column) {
    if (column > 0) field = column < 14 ? "0.25" : "17";
  });
  EXPECT_TRUE(is_criteo_text(clean.substr(0, 700)));
  EXPECT_TRUE(is_criteo_text(table_text(without_labels(table))));
  EXPECT_TRUE(is_criteo_text(table_text(with_field({table[0]}, 0, 20, "2.42E+05"))));
  EXPECT_FALSE(is_criteo_text(""));
  EXPECT_FALSE(is_criteo_text("label,I1,C1\n1,2,05db9164\n"));
  EXPECT_FALSE(is_criteo_text(table_text(below(header_fields("n", "s", 0), table))));
  EXPECT_FALSE(is_criteo_text(table_text(with_field(headed, 0, 0, "clicked"))));
  EXPECT_FALSE(is_criteo_text(table_text(below(headed[0], scaled))));
}

TEST_F(CriteoText, ReadsUnlabelledRowsOnlyWhereNoLabelsAreNeeded) {
  const auto labelled = [&](const char* label) {
    return with_fields_changed(table, [&](std::string& field, int column) {
      if (column == 0) field = label;
    });
  };
  for (const Table& rows : {without_labels(table), with_tabs_stripped(without_labels(table)),
                            without_labels(below(header_fields("I", "C", 1), table))}) {
    options.needs_labels = true;
    EXPECT_THAT(error_for(table_text(rows)), HasSubstr("no labels"));
    options.needs_labels = false;
    EXPECT_TRUE(reads_as(table_text(rows), labelled("0")));
  }
  EXPECT_TRUE(reads_as(table_text(labelled("")), labelled("0")));
  EXPECT_TRUE(reads_as(table_text(with_tabs_stripped(table)), table));
}

TEST_F(CriteoText, UnpacksGzipAndZstd) {
  const std::string half = table_text({table[0], table[1], table[2]});
  for (const auto format : {arrow::Compression::GZIP, arrow::Compression::ZSTD}) {
    const std::string whole = packed(clean, format);
    EXPECT_TRUE(reads_as(whole, table));
    EXPECT_TRUE(reads_as(packed(half, format) + packed(clean.substr(half.size()), format), table));
    for (size_t size = 4; size < whole.size(); size += size + 20 < whole.size() ? 19 : 1) {
      EXPECT_THAT(error_for(whole.substr(0, size)), HasSubstr("log.tsv: cannot be read")) << size;
    }
  }
  const auto [text, lines] = long_text();
  EXPECT_EQ(open(packed(text, arrow::Compression::ZSTD))->rows(), lines);
}

TEST_F(CriteoText, GoesOnFromAnInputThatWasPeekedAt) {
  InputStream input(dir.write("log.gz", packed(clean, arrow::Compression::GZIP)));
  EXPECT_EQ(input.peek(100), clean.substr(0, 100));
  EXPECT_EQ(input.peek(10), clean.substr(0, 10));
  EXPECT_EQ(input.peek(1 << 16), clean);
  const auto parsed = parse_criteo_text({"not opened again"}, dir.path(), {}, {}, std::move(input));
  EXPECT_TRUE(same_rows(read_all_rows(*open_parsed_text(parsed)), expected_batch(table)));
}

TEST_F(CriteoText, StreamsRowsWithTheirLinesAndThePlacesOfSkippedOnes) {
  const Table damaged = without_field(with_field(table, 1, 20, "zz"), 3, 30);
  const std::string text = "\n" + table_text(damaged) + std::string(9 << 20, '1') + "\n" +
                           table_text({table[0]}) + clean.substr(0, 200);
  EXPECT_THAT(error_for(text), HasSubstr("--skip_bad_rows"));
  bad_rows.are_skipped = true;
  CriteoTextReader reader(dir.write("log.tsv", text), options);
  std::vector<CriteoRecord> rows;
  std::vector<int64_t> lines;
  std::vector<std::pair<int64_t, int64_t>> skipped;
  for (CriteoBlock block; reader.read(block);) {
    for (const auto [line, before] : block.skipped)
      skipped.emplace_back(line, rows.size() + before);
    rows.insert(rows.end(), block.rows.begin(), block.rows.end());
    lines.insert(lines.end(), block.lines.begin(), block.lines.end());
  }
  Batch batch;
  fill_batch(rows, batch);
  EXPECT_TRUE(same_rows(batch, expected_batch({table[0], table[2], table[4], table[5], table[0]})));
  EXPECT_THAT(lines, testing::ElementsAre(2, 4, 6, 7, 9));
  EXPECT_EQ(skipped, (decltype(skipped){{3, 1}, {5, 2}, {8, 4}, {10, 5}}));
  EXPECT_EQ(bad_rows.count, 4);
  EXPECT_THAT(bad_rows.first, HasSubstr("line 3: column cat_6"));
  EXPECT_THAT(error_for("1,2\n3,4\n"), HasSubstr("None of the file's first 2 rows"));
}

TEST_F(CriteoText, CleanLinesReadAsOthersDoWhateverByteIsChanged) {
  const Table row = with_field(with_field({table[0]}, 0, 1, "-12.0"), 0, 2, "1234567");
  const std::string text = table_text(row, "\t", "");
  for (size_t place = 0; place < text.size(); place += place < 20 ? 1 : 23) {
    for (int byte = 0; byte < 256; ++byte) {
      std::string line = text;
      line[place] = static_cast<char>(byte);
      CriteoRecord quick{}, slow{};
      const bool is_read = parse_criteo_line(line, {}, quick).has_value();
      // Padding keeps a line off the clean path.
      ASSERT_EQ(is_read, parse_criteo_line(" " + line, {}, slow).has_value()) << line;
      ASSERT_TRUE(!is_read || quick == slow) << line;
    }
  }
}

TEST_F(CriteoText, NamesTheLineColumnAndValueOfABadField) {
  const std::vector<std::tuple<int, std::string, std::string>> cases = {
      {0, "label", ""},          {0, "label", "2"},
      {0, "label", "-1"},        {1, "int_0", "many"},
      {2, "int_1", "inf"},       {3, "int_2", "1.5"},
      {3, "int_2", "1.000"},     {3, "int_2", "1,000"},

      {3, "int_2", "-"},         {13, "int_12", "99999999999999999999"},
      {14, "cat_0", "2.42E+05"}, {15, "cat_1", "123456789"},
      {15, "cat_1", "1234567g"}, {39, "cat_25", "-1"},
  };
  for (const auto& [column, name, value] : cases) {
    EXPECT_THAT(error_for(table_text(with_field(table, 2, column, value))),
                HasSubstr(fmt::format("log.tsv: line 3: column {}: \"{}\"", name, value)));
  }
}

TEST_F(CriteoText, SaysWhatAnotherKindOfFileIs) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {"\n\n", "no rows"},
      {table_text(table, " "), "spaces"},
      {clean + table_text(table, "\t", "\r"), "carriage return"},
      {clean + table_text({table[0]}, "\t", "\t\n"), "line 7: the line has 41 fields"},
      {"BZh91AY", "bzip2"},
      {"Dear all,\nhere is the data.\n", "line 1: \"Dear all,\" is not a row"},
      {"PAR1", "Parquet"},
      {"\xff\xfe" + clean, "UTF-16"},
      {std::string(5000, '1') + "\n", "limit of 4096 bytes"},
      {clean + std::string(9 << 20, '1'), "line 7: the line, which starts"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(error_for(text), HasSubstr(message));
}

TEST_F(CriteoText, DoesNotMistakeALostFieldForStrippedTabs) {
  for (const int row : {0, 1, 5}) {
    for (int column = 0; column < 40; ++column) {
      EXPECT_THAT(error_for(table_text(without_field(table, row, column))),
                  HasSubstr(fmt::format("line {}:", row + 1)))
          << column;
    }
  }
  // Without its label this row still starts with 1, and its first id could be a count.
  const Table disguised = with_field(with_field(table, 0, 1, "1"), 0, 14, "12345678");
  EXPECT_THAT(error_for(table_text(with_tabs_stripped(without_field(disguised, 0, 0)))),
              HasSubstr("line 1: the line has 39 fields and column int_12 has the id"));
  EXPECT_THAT(error_for(table_text(without_field({table[0]}, 0, 20))),
              HasSubstr("a column is missing"));
}

TEST_F(CriteoText, NoticesAFileThatIsCutOff) {
  const size_t last_line = clean.rfind('\n', clean.size() - 2) + 1;
  for (size_t size = last_line + 1; size < clean.size() - 1; ++size) {
    if (size == clean.rfind('\t') + 1) continue;  // The same as a whole row with no last id.
    EXPECT_THAT(error_for(clean.substr(0, size)), HasSubstr("line 6:")) << size;
  }
}

TEST_F(CriteoText, ReportsTheFirstBadLineOnAnyNumberOfThreads) {
  const auto [text, lines] = long_text();
  const std::string bad = text + "first\n" + text.substr(0, text.size() / 20) + "second\n";
  for (const int threads : {1, 4}) {
    const ThreadCount thread_count(threads);
    EXPECT_THAT(error_for(bad), HasSubstr(fmt::format("line {}: \"first\"", lines + 1)));
  }
}

TEST_F(CriteoText, JoinsFilesAndReportsProgress) {
  const std::string first = table_text({table[0], table[1]});
  const std::string second = table_text({table[2]});
  std::vector<std::pair<int64_t, int64_t>> calls;
  make_directory(dir.path() / "cache");
  const auto data =
      open_criteo_text({dir.write("a", first), dir.write("b", second)}, dir.path() / "cache",
                       [&](int64_t done, int64_t total) { calls.emplace_back(done, total); });
  EXPECT_TRUE(same_rows(read_all_rows(*data), expected_batch({table[0], table[1], table[2]})));
  const int64_t total = first.size() + second.size();
  EXPECT_EQ(calls, (decltype(calls){{first.size(), total}, {total, total}}));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path() / "cache"));
}

TEST_F(CriteoText, ReadsAPipe) {
  const Path pipe = dir.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const auto text = long_text();
  const std::jthread writer([&] { std::ofstream(pipe) << text.first; });
  const auto data = open_criteo_text({pipe}, dir.path());
  ASSERT_EQ(data->rows(), text.second);
  EXPECT_TRUE(same_rows(read_rows(*data, row_range(text.second - 100, text.second)),
                        expected_batch(sample_table(100))));
}

TEST_F(CriteoText, RefusesEarlyWhenTheCacheCannotFit) {
  const Path file = dir.write("log.tsv", long_text().first);
  // A hole makes the file look huge without taking space.
  std::error_code too_large;
  std::filesystem::resize_file(file, 4 * std::filesystem::space(dir.path()).available, too_large);
  if (too_large) GTEST_SKIP() << "this file system cannot hold so large a file";
  EXPECT_THAT([&] { open_criteo_text({file}, dir.path()); }, throws_with<DataError>("--cache_dir"));
}

TEST_F(CriteoText, DamageGivesAnErrorOrTouchesOneRow) {
  std::mt19937 random(2);
  const std::string alphabet("\t\n\r 0f.-,\0\xff", 11);
  const auto good = open(clean);
  int accepted = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = clean;
    text.replace(random() % text.size(), random() % 2, random() % 2,
                 alphabet[random() % alphabet.size()]);
    try {
      const auto data = open(text);
      ASSERT_EQ(data->rows(), 6) << text;
      int changed = 0;
      for (int row = 0; row < 6; ++row) {
        changed += !same_rows(read_rows(*data, {row}), read_rows(*good, {row}));
      }
      EXPECT_LE(changed, 1) << text;
      ++accepted;
    } catch (const DataError& error) {
      EXPECT_THAT(error.what(), HasSubstr("log.tsv: line "));
    }
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace hotrow
