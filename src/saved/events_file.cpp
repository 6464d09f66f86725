#include "saved/events_file.h"

#include <deque>

#include "base/error.h"
#include "saved/vocabulary_files.h"

namespace hotrow {
namespace {

/// Collects the tensors that come before the events.
struct EventTensors {
  void add(std::string name, std::span<const int64_t> values) {
    wide.emplace_back(std::move(name), values);
  }
  void add(const std::string& name, const IdTexts& texts) {
    std::vector<int64_t>& ids = text_ids.emplace_back();
    for (const auto& [id, text] : texts) ids.push_back(id);
    std::ranges::sort(ids);
    std::vector<std::string> in_order(ids.size());
    std::ranges::transform(ids, in_order.begin(), [&](int64_t id) { return texts.at(id); });
    add(name + ".ids", ids);
    add(name + ".ends", packed.emplace_back(name, in_order).second.ends);
  }

  std::vector<std::pair<std::string, std::span<const int64_t>>> wide;
  std::deque<std::vector<int64_t>> text_ids;
  std::deque<std::pair<std::string, PackedTexts>> packed;
};

constexpr std::array kSideTables = {std::tuple{"user_data", &EventData::users, Source::kUserData},
                                    std::tuple{"item_data", &EventData::items, Source::kItemData}};

[[noreturn]] void refuse_events(const SafetensorsReader& file, const std::string& part) {
  throw DataError("{}: its {} do not fit the manifest. Copy the model again.", file.path().native(),
                  part);
}

IdTexts read_id_texts(const SafetensorsReader& file, const std::string& name) {
  const std::vector<int64_t> ids = file.integers(name + ".ids");
  IdTexts texts;
  for (size_t i = 0; std::string & text : PackedTexts::read(file, name, std::ssize(ids)))
    texts[ids[i++]] = std::move(text);
  return texts;
}

SideTable read_saved_side_table(const SafetensorsReader& file, const std::string& name,
                                const Columns& columns, Source source) {
  SideTable table(columns, source);
  table.ids = file.integers(name + ".ids");
  table.words = file.integers(name + ".values");
  table.list_ids = file.integers(name + ".lists");
  table.texts = read_id_texts(file, name + ".texts");
  for (int64_t row = 1; const int64_t id : table.ids) table.rows[id] = row++;
  bool fits = table.words.size() == (table.ids.size() + 1) * table.slots.size();
  for (size_t at = 0; const int64_t word : table.words) {
    const Column& column = columns.used[table.slots[at++ % table.slots.size()]];
    if (column.role != Role::kList && column.role != Role::kVector) continue;
    const int64_t count = ListWord::count(word);
    fits &= word >= 0 && ListWord::first(word) + count <= std::ssize(table.list_ids) &&
            (column.role == Role::kList || count == 0 || count == ceil_div(column.vector_size, 2));
  }
  if (!fits) refuse_events(file, "values of " + name);
  return table;
}

}  // namespace

void write_event_data(const Path& path, const EventData& data, const Columns& columns) {
  EventTensors parts;
  for (const auto& [prefix, field, source] : kSideTables) {
    const SideTable* table = (data.*field).get();
    if (table == nullptr) continue;
    const std::string name = prefix;
    parts.add(name + ".ids", table->ids);
    parts.add(name + ".values", table->words);
    parts.add(name + ".lists", table->list_ids);
    parts.add(name + ".texts", table->texts);
  }
  if (columns.predicts_next_item()) {
    parts.add("item_counts", *data.item_counts);
    parts.add("users", *data.user_texts);
  }
  const auto history = std::ranges::find(columns.used, Source::kEvents, &Column::source);
  const size_t most = history == columns.used.end() ? SIZE_MAX : history->history_length;
  int64_t events = 0;
  data.events.for_each_user([&](auto own) { events += std::min(most, own.size()); });

  std::vector<TensorInfo> tensors = {{"events", "I64", {events, sizeof(Event) / sizeof(int64_t)}}};
  for (const auto& [name, values] : parts.wide)
    tensors.push_back({name, "I64", {std::ssize(values)}});
  // Last, which keeps the others aligned.
  for (const auto& [name, texts] : parts.packed)
    tensors.push_back({name + ".bytes", "U8", {std::ssize(texts.bytes)}});
  SafetensorsWriter writer(path, tensors);
  std::vector<Event> block;
  data.events.for_each_user([&](auto own) {
    std::ranges::copy(own.last(std::min(most, own.size())), std::back_inserter(block));
    if (block.size() >= 1 << 16) writer.append(std::exchange(block, {}));
  });
  writer.append(block);
  for (const auto& [name, values] : parts.wide) writer.append(std::as_bytes(values));
  for (const auto& [name, texts] : parts.packed) writer.append(texts.bytes);
  writer.commit();
}

EventData read_event_data(const SafetensorsReader& file, const Columns& columns) {
  EventData data;
  for (const auto& [name, field, source] : kSideTables) {
    if (columns.has(source))
      data.*field = std::make_shared<SideTable>(read_saved_side_table(file, name, columns, source));
  }
  const std::span<const std::byte> bytes = file.tensor("events", "I64").bytes;
  std::vector<Event> events(bytes.size() / sizeof(Event));
  std::ranges::copy(bytes.first(events.size() * sizeof(Event)),
                    reinterpret_cast<std::byte*>(events.data()));
  if (!std::ranges::is_sorted(events, std::less())) refuse_events(file, "events");
  data.events = EventLog(std::move(events));
  if (!columns.predicts_next_item()) return data;
  data.item_counts = std::make_shared<std::vector<int64_t>>(file.integers("item_counts"));
  if (std::ranges::any_of(*data.item_counts, [](int64_t count) { return count < 0; }))
    refuse_events(file, "item_counts");
  data.user_texts = std::make_shared<IdTexts>(read_id_texts(file, "users"));
  return data;
}

}  // namespace hotrow
