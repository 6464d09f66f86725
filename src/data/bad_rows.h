#pragma once

#include <cstdint>
#include <string>

#include "base/error.h"

namespace hotrow {

/// What becomes of rows that cannot be read: the first stops the run, or all are skipped and
/// counted.
struct BadRows {
  bool are_skipped = false;
  int64_t count = 0;
  std::string first;

  /// `message` names the file, the line, the column, the cause and the remedy.
  void add(const std::string& message) {
    if (!are_skipped) throw DataError("{} --skip_bad_rows leaves such rows out.", message);
    if (count++ == 0) first = message;
  }
};

}  // namespace hotrow
