#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/criteo/criteo_line.h"

namespace hotrow {

/// What the first lines of Criteo text show about the whole file.
struct CriteoTextStart {
  LineFormat format;
  /// The text from the first row on, and the number of lines before it.
  std::string_view rows;
  int64_t lines = 0;
  std::vector<std::string> titles;  ///< Lines of words above the header or the first row.
  std::string header;               ///< Empty if there is none.
  std::string header_fault;         ///< Why the header, which is line `lines`, cannot be used.
  std::vector<std::string> ignored_columns;
};

/// `text` has whole lines that end in LF or CRLF.
CriteoTextStart examine_criteo_text(std::string_view text);

/// Whether lines end in a carriage return alone, as those of old Macs do.
bool has_only_carriage_returns(std::string_view first_bytes);

}  // namespace hotrow
