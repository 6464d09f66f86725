#include "columns/survey.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/text.h"
#include "columns/table_scan.h"
#include "data/bad_rows.h"

namespace hotrow {
namespace {

constexpr int64_t kSurveyedRows = 1 << 18;
constexpr int64_t kSurveyedCells = 1 << 24;
constexpr int64_t kSurveyedFiles = 16;

void count_word(std::string word, ColumnSurvey& survey) {
  if (survey.word_counts.size() < ColumnSurvey::kMostWords || survey.word_counts.contains(word))
    ++survey.word_counts[std::move(word)];
}

void count_id(int64_t id, ColumnSurvey& survey) {
  const auto is_masked = [&](int64_t any) { return (mix64(any) & survey.mask) != 0; };
  if (is_masked(id)) return;
  survey.distinct.insert(id);
  ++survey.values_under_mask;
  if (std::ssize(survey.distinct) < kSurveyedRows) return;
  const double share = survey.distinct_share();
  survey.mask = 2 * survey.mask + 1;
  absl::erase_if(survey.distinct, is_masked);
  survey.values_under_mask = std::llround(std::ssize(survey.distinct) / share);
}

void add_cell(const Cell& cell, const RowBlock& block, int64_t row, ColumnSurvey& survey) {
  if (survey.is_label ? is_missing_label(cell) : cell.kind == Cell::kMissing) return;
  std::string scratch;
  count_id(category_id(cell, scratch).id, survey);
  if (survey.is_label) count_word(label_word(cell), survey);
  if (!cell.is_number() && cell.kind != Cell::kTime) {
    if (survey.words++ == 0)
      std::tie(survey.first_word, survey.first_word_place) = std::pair(cell.text, block.place(row));
    if (cell.text.find('|') != std::string_view::npos) ++survey.lists;
    if (!survey.is_label && survey.word_counts.size() < ColumnSurvey::kMostWords)
      count_word(std::string(cell.text), survey);
    return;
  }
  survey.least = std::min(survey.least, cell.number);
  survey.most = std::max(survey.most, cell.number);
  if (cell.kind == Cell::kTime) ++survey.times;
  if (cell.kind == Cell::kInteger) ++survey.integers;
  if (cell.kind != Cell::kReal) return;
  ++survey.reals;
  if (!cell.text.empty() && cell.text.find_first_not_of("0123456789") == std::string_view::npos)
    ++survey.padded_numbers;
}

void add_column(const CellColumn& column, const RowBlock& block, ColumnSurvey& survey) {
  if (column.starts.empty()) {
    for (int64_t row = 0; const Cell& cell : column.cells) add_cell(cell, block, row++, survey);
    return;
  }
  for (int64_t row = 0; row < block.rows(); ++row) {
    if (column.starts[row] == column.starts[row + 1]) continue;
    ++survey.lists;
    ++survey.words;
  }
  survey.fractions_in_lists += std::ranges::count_if(
      column.cells, [](const Cell& cell) { return cell.kind == Cell::kReal && cell.text.empty(); });
}

bool is_settled(const ColumnSurvey& column) {
  if (column.is_label) return column.word_counts.size() > 1;
  // A user may come once a day, and so differ in every row of a sample.
  const bool may_be_identifier =
      column.reals == column.padded_numbers && column.times == 0 && column.distinct_share() > 0.98;
  return column.values() > 0 && !may_be_identifier;
}

void use_names_of(const TableFile& file, ColumnOptions& options) {
  const auto rename = [&](std::string& name, const char* option) {
    if (!name.empty())
      name = file.column_names()[file.require(name, fmt::format("--{} names", option))];
  };
  for (auto [names, option] : {std::pair{&options.labels, "label"},
                               {&options.dense, "dense"},
                               {&options.sparse, "sparse"},
                               {&options.ignored, "ignore"}}) {
    for (std::string& name : *names) rename(name, option);
  }
  rename(options.weight, "weight_column");
  rename(options.time, "time_column");
  rename(options.group, "group_column");
}

Survey empty_survey(const TableSource& first, ColumnOptions& options) {
  const bool has_label = !options.labels.empty();
  if (!has_label) options.labels = {"label"};
  const auto file = TableFile::open(first, options.labels);
  if (!has_label && file->find("label") == Selection::kAbsent) {
    throw OptionError(
        "{}: no column is named label. Say which to predict with --label; it has: {}.",
        file->name(), list_names(file->column_names()));
  }
  use_names_of(*file, options);
  Survey survey{file->name()};
  for (const std::string& name : file->column_names()) {
    if (name.empty() || std::ranges::count(options.ignored, name) > 0) {
      survey.ignored.push_back(name);
    } else {
      survey.columns.push_back({name, std::ranges::count(options.labels, name) > 0});
    }
  }
  return survey;
}

/// Adds `rows` rows of it to all columns, and more to those that are not settled.
void survey_file(const TableSource& source, int64_t rows, const ColumnOptions& options,
                 BadRows& bad_rows, Survey& survey) {
  const auto file = TableFile::open(source, options.labels);
  Selection selection{.missing_values = options.missing_values};
  for (const ColumnSurvey& column : survey.columns) {
    const int found = file->require(column.name, survey.file + " has");
    selection.columns.push_back(rows > 0 || !is_settled(column) ? found : Selection::kAbsent);
  }
  for (const std::string& name : file->column_names()) {
    const auto is_it = [&](const std::string& other) {
      return lower_case(other) == lower_case(name);
    };
    if (std::ranges::none_of(survey.columns, is_it, &ColumnSurvey::name) &&
        std::ranges::none_of(survey.ignored, is_it))
      survey.in_later_files.insert(name);
  }
  file->select(selection);
  const auto add_block = [&](const RowBlock& block) {
    for (const auto& [row, fault] : block.faults) bad_rows.add(block.place(row) + ": " + fault);
    const bool is_sample = rows > 0;
    run_parallel_tasks(std::ssize(survey.columns), [&](int64_t i) {
      if (is_sample || !is_settled(survey.columns[i]))
        add_column(block.columns[i], block, survey.columns[i]);
    });
    rows -= block.rows();
    if (is_sample) survey.rows += block.rows() - std::ssize(block.faults);
    return is_sample || !std::ranges::all_of(survey.columns, is_settled);
  };
  scan_blocks(*file, [](RowBlock block) { return block; }, add_block);
}

}  // namespace

Survey survey_table(const std::vector<TableSource>& files, ColumnOptions& options,
                    bool skips_bad_rows) {
  Survey survey = empty_survey(files.front(), options);
  const int64_t wanted =
      std::min(kSurveyedRows, kSurveyedCells / std::max<int64_t>(std::ssize(survey.columns), 1));
  const int64_t stride = (std::ssize(files) - 1) / kSurveyedFiles + 1;
  BadRows bad_rows{skips_bad_rows};
  for (int64_t i = 0; i < std::ssize(files); i += stride) {
    const int64_t files_left = (std::ssize(files) - 1 - i) / stride + 1;
    survey_file(files[i], std::max<int64_t>((wanted - survey.rows) / files_left, 1), options,
                bad_rows, survey);
  }
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    if (i % stride == 0) continue;
    if (!std::ranges::all_of(survey.columns, is_settled))
      survey_file(files[i], 0, options, bad_rows, survey);
  }
  if (std::ranges::all_of(survey.columns,
                          [](const ColumnSurvey& column) { return column.values() == 0; })) {
    throw DataError("{}: there is a header, but no row that can be read. {}", survey.file,
                    bad_rows.count > 0 ? bad_rows.first : "Check that it is the right file.");
  }
  return survey;
}

}  // namespace hotrow
