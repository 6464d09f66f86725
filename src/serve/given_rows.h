#pragma once

#include <span>
#include <variant>
#include "data/table/table_file.h"
#include "saved/manifest.h"

namespace hotrow {

struct TimeValue {
  double seconds = 0;  ///< Since 1970.
};

/// A cell that a program holds in memory: missing, a number, or text as a file would have it.
using CellValue = std::variant<std::monostate, int64_t, double, std::string_view, float, TimeValue>;

Cell cell_of(const CellValue& value, const Spelling& spelling);

/// One column of some rows in memory. With no values and no lists, the rows lack it.
struct GivenColumn {
  std::vector<CellValue> values;
  std::vector<int64_t> starts;  ///< Of lists, as in CellColumn.
  /// Then it has one value or one list, which holds for every row and is read only once.
  bool is_context = false;

  bool is_absent() const { return values.empty() && starts.empty(); }
  /// Of a column without lists.
  CellValue at(int64_t row) const {
    return values.empty() ? CellValue() : values[is_context ? 0 : row];
  }
  /// Those of `count` rows from `first` on, in the memory of `spare`.
  CellColumn cells(int64_t first, int64_t count, const Columns& model, bool is_typed,
                   std::vector<Cell> spare = {}) const;
};

struct GivenRows {
  int64_t rows = 0;
  std::vector<GivenColumn> columns;  ///< One for each of the model's InputColumns.
  /// Whether the source has real nulls, as JSON has, so that a string such as "NA" need not mean
  /// one.
  bool is_typed = false;
};

/// An empty vector with the memory of `old`, if that is small enough to keep for the next request.
template <class T>
std::vector<T> recycled(std::vector<T>& old) {
  old.clear();
  if (old.capacity() > 1024) old.shrink_to_fit();
  return std::move(old);
}

/// A column that a caller gives values for.
struct InputColumn {
  std::string name;
  Role role = Role::kCategory;
  std::vector<int64_t> slots;  ///< The words of a raw row that it fills. Criteo's rows have none.
  /// The time of a row whose history ends there. Without it, the history has all saved events.
  bool is_optional = false;

  bool takes_lists() const { return role == Role::kList || role == Role::kVector; }
};

/// A ranker's own features, and then any column that only its history or a side table needs.
std::vector<InputColumn> input_columns(const Manifest& manifest);

}  // namespace hotrow
