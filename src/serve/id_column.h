#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "features/events/event_data.h"

namespace arrow {
class Array;
}

namespace hotrow {

/// Ids as the user's files had them: whole numbers if they all are, and otherwise text.
class IdColumn {
 public:
  using TextOf = std::function<std::string_view(int64_t place)>;

  /// `text_of` gives what each of `ids` is the hash of, or nothing for a number. Both must outlive
  /// it. With `is_text` the result is text in any case.
  IdColumn(std::span<const int64_t> ids, TextOf text_of, bool is_text = false);
  IdColumn(std::span<const int64_t> ids, const IdTexts& texts, bool is_text = false);

  bool has_text() const { return has_text_; }
  std::string text_at(int64_t place) const;
  std::shared_ptr<arrow::Array> at(std::span<const int64_t> places) const;

 private:
  std::span<const int64_t> ids_;
  TextOf text_of_;
  bool has_text_;
};

}  // namespace hotrow
