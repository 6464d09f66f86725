#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/criteo/criteo.h"

// One line of raw Criteo text, without its line ending. A column is a place in Criteo's own order,
// from 0 for the label to 39; a field is a place in the line.

namespace hotrow {

constexpr int kCriteoFields = 1 + kCriteoDense + kCriteoSparse;
constexpr int kCriteoIdDigits = 8;
constexpr int64_t kLongestCriteoLine = 4096;

/// A parsed row.
struct CriteoRecord {
  std::array<float, kCriteoDense> dense;    ///< Transformed.
  std::array<uint32_t, kCriteoSparse> ids;  ///< 0 where missing.
  uint32_t has_id : kCriteoSparse;          ///< A bit per feature, clear where its id is missing.
  uint32_t label : 32 - kCriteoSparse;      ///< 0 where there is none.

  bool operator==(const CriteoRecord&) const = default;
};

/// What the lines of one file have in common.
struct LineFormat {
  /// In `columns`, for fields that are not Criteo's.
  static constexpr int kIgnored = -1;
  static constexpr int kEmpty = -2;

  char separator = '\t';
  bool has_label = true;
  bool needs_label = true;
  /// The column of each field. Empty where they are Criteo's own, in order.
  std::vector<int> columns;

  int fields() const { return columns.empty() ? kCriteoFields - !has_label : columns.size(); }
};

/// How a line ends. Whether that is plausible depends on the rest of its file.
struct LineShape {
  int absent_fields = 0;  ///< If it ends early.
  int short_ids = 0;      ///< Ids of fewer than kCriteoIdDigits digits.
  int last_digits = 0;    ///< The length of the last field's id; 0 if that is none.
};

/// Fills `record`, or returns nothing if the line is malformed.
std::optional<LineShape> parse_criteo_line(std::string_view line, const LineFormat& format,
                                           CriteoRecord& record);

/// The cause and the remedy for a line that parse_criteo_line refuses.
std::string explain_criteo_line(std::string_view line, const LineFormat& format);

using LineFields = absl::InlinedVector<std::string_view, kCriteoFields + 8>;

/// Without their padding and quotes.
LineFields split_criteo_line(std::string_view line, char separator);

/// Removes the first line from `text` and returns it without its line ending.
std::string_view take_line(std::string_view& text);

/// Whether it has only spaces, quotes and separators.
bool is_blank_line(std::string_view line, char separator);

/// Whether it has 8 hex digits.
bool is_full_criteo_id(std::string_view field);

/// criteo_dense_transform(), by a table: most counts are small, and a logarithm is slow.
float transform_criteo_count(int32_t count);

/// kMissingId for a field that stands for none. Nothing if it is malformed.
std::optional<int64_t> parse_criteo_id(std::string_view field);

const std::string& criteo_column_name(int column);

/// The column that a header calls `name`: label, int_0 or I1, cat_0 or C1 and so on, in any case.
std::optional<int> criteo_column_named(std::string_view name);

}  // namespace hotrow
