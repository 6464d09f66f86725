#include "features/drift/known_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "features/number_transform.h"

namespace hotrow {
namespace {

/// A vocabulary starts with its commonest values, which fill most rows.
constexpr int64_t kIndexedValues = 16384;
/// A float holds every whole number up to this.
constexpr double kLongId = 0x1p24;

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

/// Unicode's NFKC_Casefold, which also turns a no-break space into a plain one and drops invisible
/// characters, with spaces and leading zeros tidied.
std::string loose_form(std::string_view text) {
  std::string form(text);
  if (!std::ranges::all_of(form, absl::ascii_isascii)) {
    if (auto* folded = utf8proc_NFKC_Casefold(reinterpret_cast<const uint8_t*>(form.c_str()))) {
      form = reinterpret_cast<const char*>(folded);
      std::free(folded);
    }
  }
  absl::AsciiStrToLower(&form);
  absl::RemoveExtraAsciiWhitespace(&form);
  if (is_digits(form)) form.erase(0, std::min(form.find_first_not_of('0'), form.size() - 1));
  return form;
}

}  // namespace

bool could_be_rounded(int64_t id) {
  const double size = std::abs(static_cast<double>(id));
  if (size <= kLongId || size >= 0x1p63) return false;
  return id == (size > 0x1p53 ? static_cast<int64_t>(static_cast<double>(id))
                              : static_cast<int64_t>(static_cast<float>(id)));
}

std::string quote_in_ascii(std::string_view text) {
  const std::string quoted = quote(text);
  std::string shown;
  for (size_t at = 0; at < quoted.size();) {
    int32_t point = 0;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const uint8_t*>(&quoted[at]),
                                        static_cast<ssize_t>(quoted.size() - at), &point);
    shown += bytes > 1 ? fmt::format("\\u{:04x}", point) : quoted.substr(at, 1);
    at += std::max<ssize_t>(bytes, 1);
  }
  return shown;
}

KnownValues::KnownValues(const IdMap& ids, std::vector<int64_t> known_rows)
    : ids_(ids), known_rows_(std::move(known_rows)), indexes_(ids.table_rows().size()) {
  if (known_rows_.empty()) known_rows_ = ids.table_rows();
}

const KnownValues::Index& KnownValues::index(int64_t feature) const {
  const std::lock_guard lock(lock_);
  if (indexes_[feature]) return *indexes_[feature];
  Index& made = indexes_[feature].emplace();
  const int64_t count = std::min(kIndexedValues, known_rows_[feature] - IdMap::kFirstIdRow);
  int64_t long_ids = 0;
  int64_t round_ids = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t id = ids_.vocabularies()[feature][i];
    const std::string_view text =
        ids_.texts().empty() ? std::string_view() : ids_.texts()[feature][i];
    if (!text.empty()) {
      if (!made.by_loose_form.emplace(loose_form(text), text).second)
        made.lookalike_share += 1.0 / count;
      // Whole numbers beyond 63 bits are kept as text.
      if (text.size() > 18 && is_digits(text)) ++long_ids;
    } else if (id >= kFirstCellId && std::abs(static_cast<double>(id)) > kLongId) {
      ++long_ids;
      round_ids += could_be_rounded(id) ? 1 : 0;
    }
  }
  made.has_long_ids = 5 * round_ids < 3 * long_ids;
  return made;
}

std::optional<std::string> KnownValues::lookalike(int64_t feature, std::string_view text) const {
  std::string form = loose_form(text);
  const auto& known = index(feature).by_loose_form;
  if (const auto found = known.find(form); found != known.end()) return std::string(found->second);
  int64_t id = 0;
  if (!absl::SimpleAtoi(form, &id)) return std::nullopt;
  const int64_t row = ids_.row_of(feature, id);
  if (row == IdMap::kRareRow || row >= known_rows_[feature]) return std::nullopt;
  return form;
}

}  // namespace hotrow
