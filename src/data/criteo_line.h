#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "data/criteo.h"

// One line of raw Criteo text, without its line ending.

namespace hotrow {

constexpr int kCriteoFields = 1 + kCriteoDense + kCriteoSparse;
constexpr int kCriteoIdDigits = 8;
constexpr int64_t kLongestCriteoLine = 4096;

/// A row as the cache stores it.
struct CriteoRecord {
  std::array<float, kCriteoDense> dense;  ///< Transformed.
  std::array<uint32_t, kCriteoSparse> ids;
  uint32_t has_id : kCriteoSparse;  ///< A bit per feature.
  uint32_t label : 32 - kCriteoSparse;
};

/// How a line is laid out. Whether that is plausible depends on the rest of its file.
struct LineShape {
  int fields = 0;       ///< Fewer than kCriteoFields if it ends early.
  int short_ids = 0;    ///< Ids of fewer than kCriteoIdDigits digits.
  int last_digits = 0;  ///< The length of the last field's id; 0 if that is empty.
};

/// Fills `record`, which must be zeroed, or returns nothing if the line is malformed.
std::optional<LineShape> parse_criteo_line(std::string_view line, CriteoRecord& record);

/// The cause and the remedy for a line that parse_criteo_line refuses.
std::string explain_criteo_line(std::string_view line);

/// Whether the line names the 40 columns, in order: label, then int_0 and cat_0 or I1 and C1 on.
bool is_criteo_header(std::string_view line);

/// The name of the column at this position in a line.
const std::string& criteo_column_name(int field);

}  // namespace hotrow
