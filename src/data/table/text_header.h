#pragma once

#include <bitset>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/table/cell.h"

namespace hotrow {

struct TextHeader {
  char separator = ',';
  std::vector<std::string> names;
  int64_t line = 1;   ///< 0 for Criteo's text, which has no header.
  size_t end = 0;     ///< Where the rows start.
  std::string title;  ///< The first line above it that is not blank, if any.
  Spelling::Commas commas = Spelling::kUnknown;
  /// For knowing a later header: the names that are not numbers, and their first letters in either
  /// case.
  std::set<std::string> lower_names;
  std::bitset<256> initials;
};

/// Finds the header and the separator in the first bytes of `file`: the earliest line, split in the
/// way that has the most of `expected_names`, or else the most fields.
TextHeader find_header(std::string_view head, const std::vector<std::string>& expected_names,
                       const std::string& file);

/// Whether a later line is the header again, as in files that were joined end to end. Throws if it
/// is the header of other columns, or of another order.
bool is_repeated_header(std::string_view line, int64_t number, const TextHeader& header,
                        const std::string& file);

/// A field without the quotes that padding has hidden from the parser, if it has any.
std::string_view without_padded_quotes(std::string_view field);

}  // namespace hotrow
