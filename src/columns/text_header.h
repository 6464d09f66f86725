#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "columns/cell.h"

namespace hotrow {

struct TextHeader {
  char separator = ',';
  std::vector<std::string> names;
  int64_t line = 1;   ///< 0 for Criteo's text, which has no header.
  size_t end = 0;     ///< Where the rows start.
  std::string title;  ///< The first line above it that is not blank, if any.
  Spelling::Commas commas = Spelling::kUnknown;
};

/// Finds the header and the separator in the first bytes of `file`: the earliest line, split in the
/// way that has the most of `expected_names`, or else the most fields.
TextHeader find_header(std::string_view head, const std::vector<std::string>& expected_names,
                       const std::string& file);

/// A field without the quotes that padding has hidden from the parser, if it has any.
std::string_view without_padded_quotes(std::string_view field);

}  // namespace hotrow
