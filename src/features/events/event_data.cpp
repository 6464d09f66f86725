#include "features/events/event_data.h"

#include <fmt/format.h>

#include "base/text.h"

namespace hotrow {

SideTable::SideTable(const Columns& columns, Source source) {
  const std::vector<int64_t> missing = missing_row(columns);
  for (int64_t slot = 0; slot < std::ssize(columns.used); ++slot) {
    if (columns.used[slot].source != source) continue;
    slots.push_back(slot);
    words.push_back(missing[slot]);
  }
}

void SideTable::set_row(int64_t id, std::span<const int64_t> values) {
  const auto [entry, is_new] = rows.try_emplace(id, std::ssize(ids) + 1);
  if (is_new) ids.push_back(id);
  words.resize((ids.size() + 1) * slots.size());
  std::ranges::copy(values, words.begin() + entry->second * std::ssize(slots));
}

const int64_t* SideTable::values_of(int64_t id) const {
  const auto found = rows.find(id);
  return words.data() + (found == rows.end() ? 0 : found->second) * std::ssize(slots);
}

void EventData::join(const Columns& columns, std::span<int64_t> words) const {
  const RawLayout layout(columns);
  for (const auto& [table, key] :
       {std::pair{users.get(), layout.user}, {items.get(), layout.item}}) {
    for (size_t row = 0; table != nullptr && row < words.size(); row += layout.width) {
      const int64_t* values = table->values_of(words[row + key]);
      for (const int64_t slot : table->slots) words[row + slot] = *values++;
    }
  }
}

void EventData::name_ids(IdMap& ids) const {
  for (const SideTable* table : {users.get(), items.get()}) {
    for (size_t feature = 0; table != nullptr && feature < ids.texts().size(); ++feature) {
      for (size_t place = 0; std::string & text : ids.texts()[feature]) {
        const auto found = table->texts.find(ids.vocabularies()[feature][place++]);
        if (found != table->texts.end() && text.empty()) text = found->second;
      }
    }
  }
}

EventFilter::EventFilter(const Columns& columns) : columns_(columns), layout_(columns) {
  const auto label = std::ranges::find(columns.used, Role::kLabel, &Column::role);
  if (label != columns.used.end() && label->label.kind == TaskKind::kBinary)
    label_ = label - columns.used.begin();
}

std::optional<Event> EventFilter::event_of(const int64_t* row) {
  if (label_ && !(std::bit_cast<double>(row[*label_]) >= 0.5)) return std::nullopt;
  const Event event{row[layout_.user], std::bit_cast<double>(row[layout_.time]), row[layout_.item]};
  if (event.user != kMissingId && event.item != kMissingId && !std::isnan(event.time)) return event;
  ++incomplete_;
  return std::nullopt;
}

std::string EventFilter::note(const std::string& files) const {
  if (incomplete_ == 0) return "";
  return fmt::format("{}: {} rows lack their {}, {} or {}, so they are in no history.", files,
                     format_count(incomplete_), quote(columns_.user.name),
                     quote(columns_.item.name), quote(columns_.time));
}

}  // namespace hotrow
