#pragma once

#include <absl/container/flat_hash_set.h>

#include <limits>

#include "columns/column_options.h"
#include "columns/table_file.h"

namespace hotrow {

/// What a sample of one column's cells holds. Missing ones count nowhere.
struct ColumnSurvey {
  static constexpr size_t kMostWords = 11;

  std::string name;
  bool is_label = false;
  int64_t integers = 0, reals = 0, times = 0, words = 0;
  int64_t lists = 0;           ///< Parquet lists, and words with a bar in them.
  int64_t padded_numbers = 0;  ///< Reals that are digits alone: 007, or beyond 64 bits.
  int64_t fractions_in_lists = 0;
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  absl::flat_hash_set<int64_t> distinct;
  /// The first few distinct words with their counts. Of a label, numbers too.
  std::map<std::string, int64_t> word_counts;
  std::string first_word, first_word_place;

  int64_t numbers() const { return integers + reals; }
  int64_t values() const { return numbers() + times + words; }
};

struct Survey {
  std::string file;                   ///< The first, whose columns these are.
  std::vector<ColumnSurvey> columns;  ///< But for those that are ignored or have no name.
  std::vector<std::string> ignored;
  int64_t rows = 0;
  bool is_complete = true;  ///< Whether it saw every row.
};

/// Reads some 250,000 rows, from several of the files, and more until every column has shown a
/// value and every label two. Throws if `options` names a column that is not there. The names in
/// `options` become the file's own.
Survey survey_table(const std::vector<TableSource>& files, ColumnOptions& options,
                    bool skips_bad_rows);

}  // namespace hotrow
