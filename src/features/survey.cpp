#include "features/survey.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "base/random.h"
#include "base/text.h"
#include "data/bad_rows.h"
#include "data/table/table_scan.h"
#include "features/column_reader.h"

namespace hotrow {
namespace {

constexpr int64_t kSurveyedRows = 1 << 18;
constexpr int64_t kSurveyedCells = 1 << 24;
constexpr int64_t kSurveyedFiles = 16;
constexpr int64_t kPhrasesWithin = 2000;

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

/// Saves trying hundreds of formats on each word.
bool may_be_date(std::string_view text) {
  const auto is_mark = [](char letter) {
    return std::string_view("/-.: T").find(letter) != std::string_view::npos;
  };
  return text.size() >= 6 && std::ranges::count_if(text, absl::ascii_isdigit) >= 3 &&
         std::ranges::any_of(text, is_mark);
}

/// Adds one block's cells to a column's survey.
class ColumnTally {
 public:
  ColumnTally(const CellColumn& column, const RowBlock& block, const Columns& table,
              ColumnSurvey& survey)
      : column_(column),
        block_(block),
        survey_(survey),
        spelling_{.time_format = survey.time_format.value,
                  .list_separator =
                      survey.list_separator.value.empty() ? "|" : survey.list_separator.value},
        reader_(table, spelling_, false),
        table_(table),
        may_count_time_(!spelling_.time_format.empty() &&
                        (survey.name == table.time || is_named_as_time(survey.name))) {}

  void add() {
    survey_.is_typed |= column_.is_typed;
    survey_.is_string |= column_.is_string;
    survey_.is_categorical |= column_.is_categorical;
    if (!column_.starts.empty()) return add_lists();
    for (const Cell& cell : column_.cells) {
      if (!block_.faults.contains(row_)) add_cell(cell);
      ++row_;
    }
  }

 private:
  void add_lists() {
    for (int64_t row = 0; row < block_.rows(); ++row) {
      if (column_.starts[row] == column_.starts[row + 1]) continue;
      ++survey_.lists;
      ++survey_.words;
      const auto list =
          std::span(column_.cells).first(column_.starts[row + 1]).subspan(column_.starts[row]);
      const auto is_fraction = [](const Cell& cell) {
        return cell.kind == Cell::kReal && cell.text.empty();
      };
      if (std::ranges::any_of(list, is_fraction)) ++survey_.vectors;
      if (survey_.vector_size == 0 && std::ranges::all_of(list, &Cell::is_number))
        survey_.vector_size = std::ssize(list);
    }
    for (const Cell& cell : column_.cells) {
      if (cell.kind == Cell::kMissing && !cell.text.empty()) add_missing(cell);
    }
  }

  void add_missing(const Cell& cell) {
    if (cell.text.empty()) {
      ++survey_.empty;
    } else if (std::ranges::count(table_.missing_values, cell.text) == 0) {
      survey_.missing_words.emplace(cell.text);
    }
  }

  void add_cell(const Cell& raw) {
    if (survey_.is_label ? is_missing_label(raw) : raw.kind == Cell::kMissing)
      return add_missing(raw);
    const Cell cell = reader_.category(raw);
    if (cell.kind == Cell::kMissing && raw.kind != Cell::kMissing) return;
    count_id(category_id(cell, scratch_).id, survey_);
    if (survey_.is_label) add_label(cell);
    if (!survey_.is_label && is_time_as_given(cell)) {
      ++survey_.times;
      ++survey_.times_as_given;
      return;
    }
    if (!cell.is_number() && cell.kind != Cell::kTime) return add_word(cell.text);
    if (cell.kind == Cell::kInteger && !survey_.is_label && is_grouped_list(cell.text))
      return add_word(cell.text);
    survey_.least = std::min(survey_.least, cell.number);
    survey_.most = std::max(survey_.most, cell.number);
    if (cell.kind == Cell::kTime) ++survey_.times;
    if (cell.kind == Cell::kInteger) ++survey_.integers;
    if (cell.kind != Cell::kReal) return;
    ++survey_.reals;
    if (!cell.text.empty() && cell.text.find_first_not_of("0123456789") == std::string_view::npos)
      ++survey_.padded_numbers;
  }

  void add_label(const Cell& cell) {
    auto& words = survey_.label.words;
    std::string word = label_word(cell);
    const bool is_full = std::ssize(words) > Label::kMostClasses;
    if (is_full && !words.contains(word)) return;
    const std::string spelling(cell.kind == Cell::kInteger || cell.text.empty() ? word : cell.text);
    LabelSurvey::Word& entry = words[std::move(word)];
    if (entry.count++ == 0) entry.spelling = spelling;
    entry.has_other_spellings |= entry.spelling != spelling;
    if (!is_full && std::ssize(words) > Label::kMostClasses)
      survey_.label.last_word_place = block_.place(row_);
  }

  /// 104,109,110 may be three ids or one number.
  bool is_grouped_list(std::string_view text) {
    const size_t comma = text.find(',');
    if (text.size() == 3) ++survey_.lone_groups;
    if (comma == std::string_view::npos) return false;
    if (spelling_.list_separator == ",") return true;
    ++(comma == 3 ? survey_.whole_groups : survey_.short_groups);
    return false;
  }

  /// A format that names no column takes numbers only where the name and the year both fit.
  bool is_time_as_given(const Cell& cell) {
    const bool is_guess = !survey_.time_format.names_column;
    if (spelling_.time_format.empty() || (is_guess && cell.is_number() && !may_count_time_) ||
        (is_guess && survey_.values() > 2 * survey_.times + 100))
      return false;
    const auto seconds = reader_.time_as_given(cell);
    return seconds && (!is_guess || !cell.is_number() || survey_.name == table_.time ||
                       (*seconds > 1e8 && *seconds < 5e9));
  }

  bool is_date(std::string_view text) {
    if (survey_.words > 2 * survey_.dates + 8 || !may_be_date(text)) return false;
    if (!survey_.date_reader) survey_.date_reader.emplace();
    DateReader& dates = *survey_.date_reader;
    if (!survey_.has_ordered_dates && dates.read_plain(text)) return true;
    const auto date = dates.read_ordered(text);
    if (!date) return survey_.has_ordered_dates && dates.read_plain(text);
    survey_.has_ordered_dates = true;
    survey_.has_ambiguous_dates |= date->is_ambiguous;
    return true;
  }

  void add_word(std::string_view text) {
    if (survey_.words++ == 0)
      std::tie(survey_.first_word, survey_.first_word_place) = std::pair(text, block_.place(row_));
    if (survey_.is_label) return;
    if (is_date(text)) {
      ++survey_.dates;
      return;
    }
    if (duration_seconds(text, true)) {
      ++survey_.durations;
      return;
    }
    if (survey_.word_counts.empty())
      std::tie(survey_.first_stray, survey_.first_stray_place) =
          std::pair(text, block_.place(row_));
    if (survey_.word_counts.size() < ColumnSurvey::kMostWords)
      count_word(std::string(text), survey_);
    if (list_.split_bracketed(text)) return add_bracketed(text);
    if (text.find(spelling_.list_separator) != std::string_view::npos) ++survey_.lists;
    if (survey_.words < kPhrasesWithin && text.find_first_of(",; ") != std::string_view::npos)
      survey_.phrases.emplace(text.substr(0, 400));
  }

  void add_bracketed(std::string_view text) {
    bool is_sure = text[0] == '[' || list_.items().size() != 1;
    const auto is_number = [](const TextList::Item& item) {
      return !item.is_quoted && read_cell(item.text, {}).is_number();
    };
    if (survey_.vector_size == 0 && std::ranges::all_of(list_.items(), is_number))
      survey_.vector_size = std::ssize(list_.items());
    for (const TextList::Item& item : list_.items()) {
      const Cell cell = read_cell(item.text, {});
      // A point or a vector is no list of ids.
      if (!item.is_quoted && cell.is_number() && cell.number != std::trunc(cell.number)) {
        ++survey_.vectors;
        return;
      }
      if (item.is_quoted && cell.kind == Cell::kMissing && !cell.text.empty()) add_missing(cell);
      is_sure |= item.is_quoted;
    }
    ++survey_.in_brackets;
    if (is_sure) ++survey_.sure_lists;
  }

  const CellColumn& column_;
  const RowBlock& block_;
  ColumnSurvey& survey_;
  ColumnSpelling spelling_;
  ColumnReader reader_;
  const Columns& table_;
  bool may_count_time_;
  int64_t row_ = 0;
  TextList list_;
  std::string scratch_;
};

bool is_settled(const ColumnSurvey& column) {
  if (column.is_label) {
    // A class may first come at the end of a sorted file.
    const auto& words = column.label.words;
    const auto is_truth = [](const auto& entry) { return truth_of(entry.first).has_value(); };
    const bool may_be_classes = column.must_be_classes || (column.words > column.numbers() &&
                                                           !std::ranges::all_of(words, is_truth));
    return std::ssize(words) > (may_be_classes ? Label::kMostClasses : 1);
  }
  if (!column.is_feature) return !column.is_date_order_open();
  if (column.is_date_order_open()) return column.words > 2 * column.dates;
  // A user may come once a day, and so differ in every row of a sample.
  const bool may_be_identifier = column.reals == column.padded_numbers &&
                                 column.times + column.dates == 0 && column.distinct_share() > 0.98;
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
                               {&options.features, "features"},
                               {&options.ignored, "ignore"}}) {
    for (std::string& name : *names) rename(name, option);
  }
  rename(options.weight, "weight_column");
  rename(options.time, "time_column");
  rename(options.group, "group_column");
  rename(options.user, "user_column");
  rename(options.item, "item_column");
}

std::vector<std::string> names_in_header(const ColumnOptions& options) {
  if (options.has_labels()) return options.labels;
  if (options.is_for_features) return options.features;
  return options.key.empty() ? std::vector{options.user, options.item} : std::vector{options.key};
}

Survey empty_survey(const TableSource& first, ColumnOptions& options) {
  const bool has_label = !options.labels.empty() || !options.has_labels();
  if (!has_label) options.labels = {"label"};
  const auto file = TableFile::open(first, names_in_header(options));
  if (!has_label && file->find("label") == Selection::kAbsent) {
    throw OptionError(
        "{}: no column is named label. Say which to predict with --label{}; it has: {}.",
        file->name(), options.item.empty() ? "" : ", or add --task next_item",
        list_names(file->column_names()));
  }
  use_names_of(*file, options);
  Survey survey{file->name()};
  const std::set<std::string> ignored(options.ignored.begin(), options.ignored.end());
  const std::set<std::string> features(options.features.begin(), options.features.end());
  std::vector<std::string> in_use;
  for (const std::string& name : file->column_names()) {
    ColumnSurvey column{name, std::ranges::count(options.labels, name) > 0};
    column.must_be_classes = options.label_hint == LabelHint::kClasses ||
                             std::ranges::count(options.tasks, TaskKind::kMulticlass) > 0;
    const bool is_key =
        !name.empty() && (name == options.user || name == options.item || name == options.time);
    const bool only_orders = name == options.time && options.history && !options.user.empty() &&
                             !features.contains(name) &&
                             std::ranges::count(options.dense, name) == 0;
    if (!name.empty() && name == options.key) continue;
    if (options.predicts_next_item) {
      if (!is_key) survey.ignored.push_back(name);
      column.is_feature = name == options.item;
    } else if (only_orders) {
      column.is_feature = false;
    } else if (name.empty() || ignored.contains(name)) {
      survey.ignored.push_back(name);
      column.is_feature = false;
    } else if (!features.empty() && !features.contains(name) && !column.is_label) {
      if (name != options.weight) ++survey.beyond_features;
      column.is_feature = false;
    }
    if (!column.is_feature && !is_key) continue;
    column.time_format = GivenSpelling::of(options.spellings.time_formats, name);
    column.list_separator = GivenSpelling::of(options.spellings.list_separators, name);
    survey.columns.push_back(std::move(column));
    in_use.push_back(name);
  }
  require_valid(options.spellings, in_use);
  return survey;
}

/// Adds `rows` rows of it to all columns, and more to those that are not settled.
void survey_file(const TableSource& source, int64_t rows, const ColumnOptions& options,
                 BadRows& bad_rows, Survey& survey) {
  const auto file = TableFile::open(source, names_in_header(options));
  Selection selection{.missing_values = options.missing_values};
  for (const ColumnSurvey& column : survey.columns) {
    const int found = file->require(column.name, survey.file + " has");
    selection.columns.push_back(rows > 0 || !is_settled(column) ? found : Selection::kAbsent);
  }
  std::set<std::string> known = {lower_case(options.key)};
  for (const ColumnSurvey& column : survey.columns) known.insert(lower_case(column.name));
  for (const std::string& name : survey.ignored) known.insert(lower_case(name));
  for (const std::string& name : file->column_names()) {
    if (options.features.empty() && !known.contains(lower_case(name)))
      survey.in_later_files.insert(name);
  }
  const Columns table{.time = options.time, .missing_values = options.missing_values};
  file->select(selection);
  const auto add_block = [&](const RowBlock& block) {
    for (const auto& [row, fault] : block.faults) bad_rows.add(block.place(row) + ": " + fault);
    const bool is_sample = rows > 0;
    run_parallel_tasks(std::ssize(survey.columns), [&](int64_t i) {
      if (is_sample || !is_settled(survey.columns[i]))
        ColumnTally(block.columns[i], block, table, survey.columns[i]).add();
    });
    rows -= block.rows();
    if (is_sample) survey.rows += block.rows() - std::ssize(block.faults);
    return is_sample || !std::ranges::all_of(survey.columns, is_settled);
  };
  scan_blocks(*file, [](RowBlock block) { return block; }, add_block);
}

}  // namespace

std::string name_parts(const std::string& name) {
  static const std::regex hump("([a-z])([A-Z])");
  static const std::regex gap("[^a-z0-9]+");
  return std::regex_replace(
      lower_case("_" + std::regex_replace(name.substr(0, 200), hump, "$1_$2") + "_"), gap, "_");
}

bool is_named_as_time(const std::string& name) {
  static const std::regex form("time|date|_ts_|_at_$|epoch");
  return std::regex_search(name_parts(name), form);
}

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
  if (!survey.columns.empty() &&
      std::ranges::all_of(survey.columns,
                          [](const ColumnSurvey& column) { return column.values() == 0; })) {
    throw DataError("{}: there is a header, but no row that can be read. {}", survey.file,
                    bad_rows.count > 0 ? bad_rows.first : "Check that it is the right file.");
  }
  return survey;
}

}  // namespace hotrow
