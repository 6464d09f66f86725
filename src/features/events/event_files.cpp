#include "features/events/event_files.h"

#include <absl/container/flat_hash_set.h>

#include "base/text.h"
#include "data/table/table_scan.h"

namespace hotrow {
namespace {

/// With the model's rules for reading values, and no columns yet.
Columns rules_of(const Columns& model) {
  return {.missing_values = model.missing_values,
          .has_default_missing_values = model.has_default_missing_values,
          .rules = model.rules};
}

/// Gives `visit` each block's raw rows, and the place of each one for a message.
void scan_raw_rows(const std::vector<TableSource>& files, const Columns& columns,
                   const TableParsing& parsing,
                   absl::FunctionRef<void(RawRows&, const RowBlock&)> visit) {
  for (const TableSource& source : files) {
    const auto file = TableFile::open(source, used_names(columns));
    if (!file->note().empty()) parsing.note(file->note());
    file->select(select_columns(*file, columns, Purpose::kTraining));
    scan_blocks(
        *file,
        [&](const RowBlock& block) {
          return std::pair(encode_rows(block, columns, Purpose::kTraining),
                           RowBlock{block.prefix, block.places});
        },
        [&](std::pair<RawRows, RowBlock>& piece) {
          auto& [raw, places] = piece;
          for (const auto& [row, message] : raw.bad_rows) parsing.bad_rows.add(message);
          for (int64_t erased = 0; const auto& [row, message] : raw.bad_rows)
            places.places.erase(places.places.begin() + row - erased++);
          visit(raw, places);
          return true;
        });
  }
}

void add_texts(const RawRows& raw, IdTexts& texts, std::optional<int> slot = {}) {
  for_each_text(raw.texts, [&](const TextHead& head, std::string_view text) {
    if (slot.value_or(head.feature) == head.feature) texts.try_emplace(head.id, text);
  });
}

/// A table that is given again with each update would otherwise grow without end.
void drop_replaced_lists(SideTable& table, const Columns& columns) {
  std::vector<int64_t> kept = {kMissingId};
  for (size_t at = table.slots.size(); at < table.words.size(); ++at) {
    const Role role = columns.used[table.slots[at % table.slots.size()]].role;
    if (role != Role::kList && role != Role::kVector) continue;
    const auto list =
        std::span(table.list_ids)
            .subspan(ListWord::first(table.words[at]), ListWord::count(table.words[at]));
    table.words[at] = ListWord::of(std::ssize(kept), std::ssize(list));
    kept.insert(kept.end(), list.begin(), list.end());
  }
  table.list_ids = std::move(kept);
}

std::shared_ptr<const SideTable> read_side_table(const std::vector<TableSource>& files,
                                                 const Columns& columns, Source source,
                                                 const SideTable* earlier,
                                                 const TableParsing& parsing) {
  const auto table =
      std::make_shared<SideTable>(earlier != nullptr ? *earlier : SideTable(columns, source));
  const Column& key = source == Source::kUserData ? columns.user : columns.item;
  Columns own = rules_of(columns);
  for (const int64_t slot : table->slots)
    own.used.emplace_back(columns.used[slot]).source = Source::kRow;
  own.used.push_back(key);
  const size_t width = own.used.size();
  absl::flat_hash_set<int64_t> met;
  scan_raw_rows(files, own, parsing, [&](RawRows& raw, const RowBlock& block) {
    add_texts(raw, table->texts);
    for (int64_t row = 0; row < raw.rows; ++row) {
      const std::span words = std::span(raw.words).subspan(row * width, width);
      const int64_t id = words.back();
      if (id == kMissingId) {
        parsing.bad_rows.add(
            fmt::format("{}: column {} is empty, so the row cannot be joined. Fill it in.",
                        block.place(row), quote(key.name)));
        continue;
      }
      if (!met.insert(id).second) {
        throw DataError("{}: {} {} appears in more than one row. Keep one row for each {}.",
                        block.place(row), quote(key.name),
                        table->texts.contains(id) ? quote(table->texts.at(id)) : fmt::to_string(id),
                        source == Source::kUserData ? "user" : "item");
      }
      for (size_t slot = 0; slot < width; ++slot) {
        const Role role = own.used[slot].role;
        if (role == Role::kList || role == Role::kVector)
          words[slot] += ListWord::of(std::ssize(table->list_ids), 0);
      }
      table->set_row(id, words.first(width - 1));
    }
    std::ranges::copy(raw.list_ids, std::back_inserter(table->list_ids));
  });
  if (earlier != nullptr) drop_replaced_lists(*table, columns);
  return table;
}

}  // namespace

EventData with_side_tables(EventData data, const SideFiles& files, const Columns& columns,
                           const TableParsing& parsing) {
  for (const auto& [sources, table, source] :
       {std::tuple{&files.users, &data.users, Source::kUserData},
        {&files.items, &data.items, Source::kItemData}}) {
    if (sources->empty()) continue;
    if (!columns.has(source)) {
      throw OptionError(
          "{}: the model was trained without --{}, so it cannot use this. Leave the option out.",
          sources->front().name, source == Source::kUserData ? "user_data" : "item_data");
    }
    *table = read_side_table(*sources, columns, source, table->get(), parsing);
  }
  return data;
}

EventLog read_events(const std::vector<TableSource>& files, const Columns& columns,
                     const TableParsing& parsing, IdTexts& users) {
  EventSorter sorter(parsing.cache_dir);
  for (const TableSource& source : files) {
    Columns own = rules_of(columns);
    own.time = columns.time;
    own.time_spelling = columns.time_spelling;
    own.user = columns.user;
    own.item = columns.item;
    own.used = {{.name = "history", .role = Role::kList, .source = Source::kEvents}};
    const auto file = TableFile::open(source, used_names(own));
    file->require(own.time, "the order of the events needs");
    // Without the label, every row is an event.
    const auto label = std::ranges::find(columns.used, Role::kLabel, &Column::role);
    if (label != columns.used.end() && file->find(label->name) != Selection::kAbsent)
      own.used.push_back(*label);
    const RawLayout layout(own);
    EventFilter filter(own);
    scan_raw_rows({source}, own, parsing, [&](const RawRows& raw, const RowBlock& /*block*/) {
      add_texts(raw, users, layout.user);
      for (int64_t row = 0; row < raw.rows; ++row) {
        if (const auto event = filter.event_of(&raw.words[row * layout.width])) sorter.add(*event);
      }
    });
    if (const std::string note = filter.note(source.name); !note.empty()) parsing.note(note);
  }
  return EventLog(sorter.finish());
}

std::vector<int64_t> read_ids(const std::vector<TableSource>& files, const Columns& columns,
                              const Column& column, const TableParsing& parsing, IdTexts& texts) {
  Columns own = rules_of(columns);
  own.used = {column};
  std::vector<int64_t> ids;
  absl::flat_hash_set<int64_t> met = {kMissingId};
  scan_raw_rows(files, own, parsing, [&](const RawRows& raw, const RowBlock& /*block*/) {
    add_texts(raw, texts);
    std::ranges::copy_if(raw.words, std::back_inserter(ids),
                         [&](int64_t id) { return met.insert(id).second; });
  });
  return ids;
}

}  // namespace hotrow
