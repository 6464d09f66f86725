#include "data/criteo/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/portable.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kNpyLengthOffset = kNpyMagic.size() + 2;  // After the version.

/// The text between `opening` and the next of the `closing` characters.
std::optional<std::string_view> text_between(std::string_view text, std::string_view opening,
                                             std::string_view closing) {
  const size_t begin = text.find(opening);
  if (begin == text.npos) return std::nullopt;
  text.remove_prefix(begin + opening.size());
  const size_t end = text.find_first_of(closing);
  if (end == text.npos) return std::nullopt;
  return text.substr(0, end);
}

/// The extents in "2,3" or "2,".
std::optional<std::vector<int64_t>> parse_extents(std::string_view text) {
  std::vector<int64_t> shape;
  while (!text.empty()) {
    int64_t extent = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    text.remove_prefix(stop - text.data());
    if (error != std::errc{} || extent < 0 || !(text.empty() || text[0] == ',')) return {};
    shape.push_back(extent);
    if (!text.empty()) text.remove_prefix(1);
  }
  return shape;
}

/// The width of a type such as "<f4", or 0 if it is not a little-endian number.
int64_t npy_item_bytes(std::string_view dtype) {
  const auto is_one_of = [](char c, std::string_view set) { return set.find(c) != set.npos; };
  const bool plain = dtype.size() == 3 && is_one_of(dtype[0], "<|") &&
                     is_one_of(dtype[1], "biuf") && is_one_of(dtype[2], "1248");
  return plain ? dtype[2] - '0' : 0;
}

/// The header's dictionary, as a part of `text`.
std::string_view npy_dictionary(const Path& path, std::string_view text) {
  if (!text.starts_with(kNpyMagic)) {
    throw DataError("{}: not a NumPy file: it {}. Write it with numpy.save.", path.native(),
                    text.empty() ? "is empty" : "starts with " + quote(text.substr(0, 16)));
  }
  if (text.size() >= kNpyLengthOffset + sizeof(uint32_t)) {
    const int version = static_cast<unsigned char>(text[kNpyMagic.size()]);
    if (version < 1 || version > 3) {
      throw DataError("{}: NumPy format version {} is not 1, 2 or 3. Write it with numpy.save.",
                      path.native(), version);
    }
    const size_t length_bytes = version == 1 ? 2 : 4;
    uint32_t length = 0;
    std::memcpy(&length, &text[kNpyLengthOffset], length_bytes);
    text.remove_prefix(kNpyLengthOffset + length_bytes);
    constexpr uint32_t kLongestDictionary = 1 << 16;
    if (length <= std::min<size_t>(text.size(), kLongestDictionary)) return text.substr(0, length);
  }
  throw DataError("{}: the file is truncated or damaged in its header. Copy or write it again.",
                  path.native());
}

}  // namespace

NpyArray parse_npy(const Path& path, std::string_view bytes) {
  const std::string_view dictionary = npy_dictionary(path, bytes);
  const std::string_view values =
      bytes.substr(dictionary.data() + dictionary.size() - bytes.data());

  std::string compact(dictionary);
  std::erase(compact, ' ');
  const auto dtype = text_between(compact, "'descr':'", "'");
  const auto fortran_order = text_between(compact, "'fortran_order':", ",}");
  const auto extents = text_between(compact, "'shape':(", ")");
  const auto shape = extents ? parse_extents(*extents) : std::nullopt;
  if (!dtype || !shape || (fortran_order != "False" && fortran_order != "True")) {
    throw DataError("{}: the header {} is not that of a plain array. Write it with numpy.save.",
                    path.native(), quote(dictionary));
  }
  if (fortran_order == "True") {
    throw DataError("{}: the array is in Fortran order. Save numpy.ascontiguousarray(array).",
                    path.native());
  }
  const int64_t item_bytes = npy_item_bytes(*dtype);
  if (item_bytes == 0) {
    throw DataError("{}: the type {} is not a little-endian number. Convert it with astype.",
                    path.native(), quote(*dtype));
  }

  double promised = item_bytes;  // Cannot overflow, and is exact for any real file.
  for (const int64_t extent : *shape) promised *= extent;
  const int64_t present = std::ssize(values);
  if (promised != present) {
    throw DataError(
        "{}: the file is {}: shape {} of {} takes {:.0f} bytes, but {} follow the header. Copy or "
        "write it again.",
        path.native(), promised > present ? "truncated" : "too long", format_npy_shape(*shape),
        *dtype, promised, present);
  }
  return {std::string(*dtype), *shape, item_bytes, values};
}

std::string npy_header(std::string_view dtype, const std::vector<int64_t>& shape) {
  constexpr int64_t kPrefixBytes = kNpyLengthOffset + 2;
  std::string dictionary = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
                                       dtype, format_npy_shape(shape));
  const int64_t length = round_up(kPrefixBytes + std::ssize(dictionary) + 1, 64) - kPrefixBytes;
  dictionary.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length & 0xFF),
                                          static_cast<char>(length >> 8)};
  return std::string(kNpyMagic) + version_and_length + dictionary + '\n';
}

std::string format_npy_shape(const std::vector<int64_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace hotrow
