#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace hotrow {
namespace {

/// The bytes of the UTF-8 character that starts `text`, or 0 if it is not one.
size_t decode_character(std::string_view text, char32_t& code) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = lead < 0x80 ? 1 : std::countl_one(lead);
  code = lead;
  if (lead < 0x80) return 1;
  if (length < 2 || length > std::min<size_t>(4, text.size())) return 0;
  code &= 0x7FU >> length;
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code < kLeast[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

std::string escape_controls(std::string_view text, std::string_view kept) {
  std::string safe;
  while (!text.empty()) {
    char32_t code = 0;
    const size_t length = decode_character(text, code);
    const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (length == 0 || (code < ' ' && kept.find(text[0]) == std::string_view::npos)) {
      safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    } else if ((code >= 0x7F && code < 0xA0) || reorders) {
      safe += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    } else {
      safe += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

/// Names the local copies of data in S3, which RemoteCopy makes, by their addresses.
std::string with_s3_addresses(std::string_view text) {
  constexpr std::string_view kFolder = "/s3:/";
  std::string named;
  for (size_t at = 0; (at = text.find(kFolder)) != std::string_view::npos;) {
    const size_t start = text.find_last_of(" \n\"'", at) + 1;
    const bool is_copy = text.substr(start, at - start).find(".partial-") != std::string_view::npos;
    named += text.substr(0, is_copy ? start : at);
    named += is_copy ? "s3://" : kFolder;
    text.remove_prefix(at + kFolder.size());
  }
  return named += text;
}

}  // namespace

std::string format_bytes(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string format_count(int64_t count) {
  // fmt 9 groups a negative number as if it were unsigned.
  const auto bits = static_cast<uint64_t>(count);
  return fmt::format("{}{}", count < 0 ? "-" : "", fmt::group_digits(count < 0 ? -bits : bits));
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 100;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::string printable_lines(std::string_view text) {
  return escape_controls(with_s3_addresses(text), "\n\t");
}

std::string printable(std::string_view text) {
  return escape_controls(with_s3_addresses(text), "");
}

std::string list_some(const std::vector<std::string>& items, size_t most) {
  if (items.size() <= most) return fmt::format("{}", fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(items.data(), items.data() + most, ", "),
                     items.size() - most);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace hotrow
