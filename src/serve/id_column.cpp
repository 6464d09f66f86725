#include "serve/id_column.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include "data/arrow_status.h"

namespace hotrow {

IdColumn::IdColumn(std::span<const int64_t> ids, TextOf text_of, bool is_text)
    : ids_(ids), text_of_(std::move(text_of)), has_text_(is_text) {
  for (int64_t place = 0; place < std::ssize(ids) && !has_text_; ++place)
    has_text_ = !text_of_(place).empty();
}

IdColumn::IdColumn(std::span<const int64_t> ids, const IdTexts& texts, bool is_text)
    : IdColumn(
          ids,
          [ids, &texts](int64_t place) {
            const auto found = texts.find(ids[place]);
            return found == texts.end() ? std::string_view() : found->second;
          },
          is_text) {}

std::string IdColumn::text_at(int64_t place) const {
  const std::string_view text = text_of_(place);
  return text.empty() ? std::to_string(ids_[place]) : std::string(text);
}

std::shared_ptr<arrow::Array> IdColumn::at(std::span<const int64_t> places) const {
  arrow::StringBuilder texts;
  arrow::Int64Builder numbers;
  for (const int64_t place : places)
    check_built(has_text_ ? texts.Append(text_at(place)) : numbers.Append(ids_[place]));
  return has_text_ ? finish_array(texts) : finish_array(numbers);
}

}  // namespace hotrow
