#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// A mapped NumPy file of little-endian numbers in C order, whose size fits its header.
struct NpyFile {
  MappedFile file;
  std::string dtype;  ///< As NumPy spells it: "<f4".
  std::vector<int64_t> shape;
  int64_t item_bytes;
  int64_t data_offset;  ///< Where the values start. They need not be aligned.
};

/// Throws a DataError for any other file.
NpyFile open_npy(const Path& path);

/// All that precedes the values in a version 1.0 file.
std::string npy_header(std::string_view dtype, const std::vector<int64_t>& shape);

/// As Python prints a tuple: "(2, 3)", "(2,)".
std::string format_npy_shape(const std::vector<int64_t>& shape);

}  // namespace hotrow
