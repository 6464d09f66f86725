#pragma once

#include "features/column_options.h"
#include "features/columns.h"

// --time_format and --list_separator.

namespace hotrow {

/// What one of those options says of a column.
struct GivenSpelling {
  std::string value;  ///< Empty if it says nothing.
  bool names_column = false;

  static GivenSpelling of(const std::vector<std::string>& entries, const std::string& column);
};

/// Throws an OptionError for a value that cannot be used, or a column that is not among `names`.
void require_valid(const SpellingOptions& options, const std::vector<std::string>& names);

/// A saved model's columns, with the spellings of the options in place of their own.
Columns with_spellings(Columns columns, const SpellingOptions& options);

}  // namespace hotrow
