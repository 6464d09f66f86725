#include "features/events/event_roles.h"

#include <absl/strings/match.h>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

/// What --history_of keeps of a list, without --history.
constexpr int64_t kUsualHistory = 200;

std::pair<std::string, std::string> list_and_column(const std::string& entry) {
  const size_t mark = entry.find('=');
  if (mark != std::string::npos && mark > 0 && mark + 1 < entry.size())
    return {entry.substr(0, mark), entry.substr(mark + 1)};
  throw OptionError("--history_of has {}. Give LIST=COLUMN, such as watched=video_id.",
                    quote(entry));
}

Column* column_named(Columns& columns, const std::string& name) {
  const auto found = std::ranges::find(
      columns.used, lower_case(name), [](const Column& column) { return lower_case(column.name); });
  return found == columns.used.end() ? nullptr : &*found;
}

/// With only ready-made lists, --history is just their length.
bool builds_history(const ColumnOptions& options) {
  return options.predicts_next_item ||
         (options.history && (options.histories_of.empty() || !options.user.empty()));
}

void require_keys(const ColumnOptions& options, const SideFiles& sides) {
  const char* wanting = options.predicts_next_item ? "--task next_item" : "--history";
  if (builds_history(options) && (options.user.empty() || options.item.empty()))
    throw OptionError("{} needs to know who did what. Give --user_column and --item_column.",
                      wanting);
  if (builds_history(options) && options.time.empty()) {
    throw OptionError(
        "{} needs the order of each user's events, and does not take it from the order of the "
        "rows. Give --time_column, which may hold times or plain positions.",
        wanting);
  }
  if ((!sides.users.empty() && options.user.empty()) ||
      (!sides.items.empty() && options.item.empty()))
    throw OptionError(
        "--user_data is joined on --user_column, and --item_data on --item_column. Give the one "
        "that is missing.");
  if (options.predicts_next_item &&
      (!options.labels.empty() || !options.weight.empty() || !options.histories_of.empty())) {
    throw OptionError(
        "--task next_item learns from the order of the events alone. Leave out --label, "
        "--weight_column and --history_of, and keep only the rows that count as events.");
  }
}

/// Moves what `log` says of the table's columns into the result.
ColumnOptions options_of_side(const TableSource& source, const std::string& key,
                              ColumnOptions& log) {
  const auto file = TableFile::open(source, {key});
  ColumnOptions side{.missing_values = log.missing_values,
                     .has_default_missing_values = log.has_default_missing_values,
                     .key = file->column_names()[file->require(key, "the features are joined on")]};
  const auto move = [&](std::vector<std::string>& from, std::vector<std::string>& to,
                        bool has_values) {
    std::erase_if(from, [&](const std::string& entry) {
      const std::string name = has_values ? entry.substr(0, entry.find('=')) : entry;
      if (absl::EqualsIgnoreCase(name, key) || file->find(name) == Selection::kAbsent) return false;
      to.push_back(entry);
      return true;
    });
  };
  const bool had_features = !log.features.empty();
  for (const auto names : {&ColumnOptions::dense, &ColumnOptions::sparse, &ColumnOptions::ignored,
                           &ColumnOptions::features})
    move(log.*names, side.*names, false);
  for (const auto entries : {&SpellingOptions::time_formats, &SpellingOptions::list_separators})
    move(log.spellings.*entries, side.spellings.*entries, true);
  if (had_features && side.features.empty())
    throw OptionError("{}: --features names none of its columns. Add some, or leave this file out.",
                      source.name);
  if (had_features && log.features.empty()) log.features = {key};
  return side;
}

void add_before_labels(Columns& columns, Column column) {
  columns.used.insert(std::ranges::find(columns.used, Role::kLabel, &Column::role),
                      std::move(column));
}

void add_built_history(const ColumnOptions& options, Columns& columns) {
  Column* item = column_named(columns, options.item);
  if (item == nullptr) {
    throw OptionError(
        "--history needs {} as a feature, since it is what attends to the history. Add it to "
        "--features, and do not --ignore it.",
        quote(options.item));
  }
  if (options.predicts_next_item) {
    item->history_of = item->name;
    item->history_length = options.history.value_or(1);
    return;
  }
  std::string name = item->name + "_history";
  while (column_named(columns, name) != nullptr) name += '_';
  add_before_labels(columns, {.name = name,
                              .role = Role::kList,
                              .source = Source::kEvents,
                              .history_of = item->name,
                              .history_length = *options.history});
}

void mark_ready_history(const std::string& entry, int64_t length, Columns& columns) {
  const auto [list_name, owner_name] = list_and_column(entry);
  Column* list = column_named(columns, list_name);
  const Column* owner = column_named(columns, owner_name);
  if (list == nullptr || owner == nullptr || list == owner || owner->role != Role::kCategory) {
    throw OptionError(
        "--history_of has {}. Give LIST=COLUMN in that order, where the first holds lists, the "
        "second holds single ids, and both are features.",
        quote(entry));
  }
  list->role = Role::kList;
  list->history_of = owner->name;
  list->history_length = length;
}

}  // namespace

ChosenRoles choose_event_roles(ColumnOptions options, const SideFiles& sides, bool skips_bad_rows,
                               absl::FunctionRef<ChosenRoles(const ColumnOptions&)> choose_log) {
  require_keys(options, sides);
  std::vector<std::tuple<Source, const std::vector<TableSource>*, ColumnOptions>> tables;
  if (!sides.items.empty())
    tables.emplace_back(Source::kItemData, &sides.items,
                        options_of_side(sides.items.front(), options.item, options));
  if (!sides.users.empty())
    tables.emplace_back(Source::kUserData, &sides.users,
                        options_of_side(sides.users.front(), options.user, options));
  for (const std::string& entry : options.histories_of) {
    const auto [list, owner] = list_and_column(entry);
    for (const std::string& name : {list, owner}) {
      if (std::ranges::count(options.sparse, lower_case(name), lower_case) == 0)
        options.sparse.push_back(name);
    }
  }
  if (options.group.empty() && options.has_labels()) options.group = options.user;

  ChosenRoles chosen = choose_log(options);
  Columns& columns = chosen.columns;
  for (const std::string& entry : options.histories_of)
    mark_ready_history(entry, options.history.value_or(kUsualHistory), columns);
  if (builds_history(options)) add_built_history(options, columns);
  for (const auto& [source, files, own] : tables) {
    ChosenRoles side = choose_roles(*files, own, skips_bad_rows);
    for (Column& column : side.columns.used) {
      if (column_named(columns, column.name) != nullptr) {
        throw DataError(
            "{}: column {} is also in the event log or in the other file of user or item features. "
            "Rename it, or leave this file's column out with --ignore.",
            files->front().name, quote(column.name));
      }
      column.source = source;
      add_before_labels(columns, std::move(column));
    }
    std::ranges::move(side.remarks, std::back_inserter(chosen.remarks));
  }
  return chosen;
}

void require_saved_event_roles(const Columns& saved, const ColumnOptions& options) {
  const auto require = [](bool holds, const char* option) {
    if (!holds)
      throw OptionError(
          "--{} does not match the saved model. Leave the option out, or train a new model.",
          option);
  };
  const auto has_column = [&](const auto& fits) { return std::ranges::any_of(saved.used, fits); };
  require(options.user.empty() || absl::EqualsIgnoreCase(options.user, saved.user.name),
          "user_column");
  require(options.item.empty() || absl::EqualsIgnoreCase(options.item, saved.item.name),
          "item_column");
  require(saved.predicts_next_item() ? options.tasks.empty() : !options.predicts_next_item, "task");
  require(!options.history || has_column([&](const Column& column) {
    return column.history_length == options.history;
  }),
          "history");
  require(!saved.keeps_events() ||
              std::ranges::count(options.ignored, lower_case(saved.time), lower_case) == 0,
          "ignore");
  for (const std::string& entry : options.histories_of) {
    require(has_column([&](const Column& column) {
              return absl::EqualsIgnoreCase(entry, column.name + '=' + column.history_of);
            }),
            "history_of");
  }
}

}  // namespace hotrow
