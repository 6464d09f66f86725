#pragma once

#include <absl/container/flat_hash_set.h>

#include <limits>
#include <set>

#include "data/table/table_file.h"
#include "data/table/times.h"
#include "features/column_options.h"
#include "features/given_spellings.h"

namespace hotrow {

/// What a sample of one column's cells holds. Missing ones count nowhere.
struct ColumnSurvey {
  static constexpr size_t kMostWords = 11;

  std::string name;
  bool is_label = false;
  int64_t integers = 0, reals = 0, times = 0, words = 0;
  int64_t lists = 0;           ///< Parquet lists, and words with the list separator in them.
  int64_t padded_numbers = 0;  ///< Reals that are digits alone: 007, or beyond 64 bits.
  int64_t vectors = 0;         ///< Lists with a fraction in them.
  int64_t vector_size = 0;     ///< Of the first list that has numbers alone.
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  /// The distinct ids whose hash is 0 under the mask, and how many values had such an id. The mask
  /// grows to keep the set small, and the share of repeats stays that of all values.
  absl::flat_hash_set<int64_t> distinct;
  uint64_t mask = 0;
  int64_t values_under_mask = 0;
  /// The first few distinct words with their counts.
  std::map<std::string, int64_t> word_counts;
  std::string first_word, first_word_place;
  LabelSurvey label;             ///< Only its words, and only of a label.
  bool must_be_classes = false;  ///< Even if it holds numbers.

  GivenSpelling time_format, list_separator;
  bool is_feature = true;  ///< False for a column that only orders or joins the rows.
  bool is_typed = false, is_string = false, is_categorical = false;  ///< In any of the files.
  int64_t empty = 0;
  std::set<std::string> missing_words;  ///< The usual ones that it has, as they are spelt.
  int64_t times_as_given = 0;           ///< Those of `times` that --time_format has read.
  /// Words that are something else too. `word_counts` has neither dates nor durations.
  int64_t dates = 0, durations = 0, in_brackets = 0;
  int64_t sure_lists = 0;  ///< Those in brackets that are not a lone word in braces.
  std::string first_stray, first_stray_place;  ///< The first word of `word_counts`.
  std::optional<DateReader> date_reader;
  bool has_ordered_dates = false, has_ambiguous_dates = false;
  std::set<std::string> phrases;  ///< The first distinct words with a comma, semicolon or space.

  /// Whole numbers that are written like 104, like 104,109 and like 4,109.
  int64_t lone_groups = 0, whole_groups = 0, short_groups = 0;

  bool is_date_order_open() const { return has_ambiguous_dates && !date_reader->is_settled(); }
  int64_t numbers() const { return integers + reals; }
  double distinct_share() const {
    return 1.0 * std::ssize(distinct) / std::max<int64_t>(values_under_mask, 1);
  }
  int64_t values() const { return numbers() + times + words; }
};

struct Survey {
  std::string file;                   ///< The first, whose columns these are.
  std::vector<ColumnSurvey> columns;  ///< But for those that are ignored or have no name.
  std::vector<std::string> ignored;
  int64_t beyond_features = 0;  ///< The columns that --features leaves out.
  std::set<std::string> in_later_files;
  int64_t rows = 0;
};

/// Whether a column of this name is likely to hold times.
bool is_named_as_time(const std::string& name);
/// "userId" and "USER ID" become "_user_id_".
std::string name_parts(const std::string& name);

/// Reads some 250,000 rows, from several of the files, and more until every column has shown a
/// value, every label all its classes, and every column of ids some repeats. Throws if `options`
/// names a column that is not there. The names in `options` become the file's own.
Survey survey_table(const std::vector<TableSource>& files, ColumnOptions& options,
                    bool skips_bad_rows);

}  // namespace hotrow
