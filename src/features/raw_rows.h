#pragma once

#include <absl/functional/function_ref.h>

#include <bit>

#include "data/table/table_file.h"
#include "features/columns.h"

// Rows as they are cached: checked and binary, but not yet transformed, since transforms are fitted
// on the training rows once those are known.

namespace hotrow {

/// A row is one 64-bit word for each used column, then one for each of these that has a column.
/// A word is a double's bits, an id, or a ListWord.
struct RawLayout {
  static constexpr int kNone = -1;

  explicit RawLayout(const Columns& columns);

  /// The value of the label at `slot`, which is NaN if the row lacks it.
  static double label(const int64_t* row, int64_t slot, const Column& column) {
    const auto value = std::bit_cast<double>(row[slot]);
    return column.label.is_conversion && std::bit_cast<double>(row[slot - 1]) == 0 ? 0 : value;
  }

  int width;
  int weight = kNone, group = kNone, time = kNone, user = kNone, item = kNone;
};

/// Where a list's ids are among all lists' ids. A vector lies there too, as two floats to an id.
struct ListWord {
  static constexpr int kCountBits = 16;

  static int64_t of(int64_t first, int64_t count) { return first << kCountBits | count; }
  static int64_t first(int64_t word) { return word >> kCountBits; }
  static int64_t count(int64_t word) { return word & ((1 << kCountBits) - 1); }
};

struct RawRows {
  int64_t rows = 0;  ///< Without the bad ones.
  std::vector<int64_t> words;
  std::vector<int64_t> list_ids;
  /// The block's distinct hashed ids: for each, a TextHead and then its text.
  std::string texts;
  std::map<int64_t, std::string> bad_rows;  ///< Whole messages, by row of the block.
};

struct TextHead {
  int64_t id;
  int32_t feature;  ///< The slot of its column.
  int32_t bytes;
};

void for_each_text(std::string_view texts,
                   absl::FunctionRef<void(const TextHead&, std::string_view)> visit);

/// A row in which every value is missing, and whose time is after all others. Its lists need
/// kMissingId as the first of all lists' ids.
std::vector<int64_t> missing_row(const Columns& columns);

enum class Purpose {
  kTraining,    ///< Needs every column, and keeps texts.
  kEvaluation,  ///< Does without a weight or a group where a file has none.
  kPrediction,  ///< Reads features alone.
};

/// The names by which to know a file's header.
std::vector<std::string> used_names(const Columns& columns);
/// Its `columns` are a RawLayout's words. Throws if the file lacks one that is needed.
Selection select_columns(const TableFile& file, const Columns& columns, Purpose purpose);
RawRows encode_rows(const RowBlock& block, const Columns& columns, Purpose purpose);

}  // namespace hotrow
