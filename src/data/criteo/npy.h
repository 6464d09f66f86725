#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// A NumPy array of little-endian numbers in C order, whose size fits its header.
struct NpyArray {
  std::string dtype;  ///< As NumPy spells it: "<f4".
  std::vector<int64_t> shape;
  int64_t item_bytes;
  std::string_view values;  ///< They need not be aligned.
};

/// `bytes` are a whole .npy file. Throws a DataError that names `path` for any other.
NpyArray parse_npy(const Path& path, std::string_view bytes);

/// All that precedes the values in a version 1.0 file.
std::string npy_header(std::string_view dtype, const std::vector<int64_t>& shape);

/// As Python prints a tuple: "(2, 3)", "(2,)".
std::string format_npy_shape(const std::vector<int64_t>& shape);

}  // namespace hotrow
