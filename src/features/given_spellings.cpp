#include "features/given_spellings.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/table/table_file.h"
#include "data/table/times.h"

namespace hotrow {
namespace {

/// The column, which may be empty, and the value. A lone "=" is a value.
std::pair<std::string, std::string> column_and_value(const std::string& entry) {
  const size_t mark = entry.find('=');
  if (mark == 0 || mark == std::string::npos) return {"", entry};
  return {entry.substr(0, mark), entry.substr(mark + 1)};
}

/// `targets` are the columns that can have the option, each with its present value.
void replace_spellings(const std::vector<std::string>& entries, const char* option,
                       const std::vector<std::pair<std::string, std::string*>>& targets) {
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), [](const auto& target) { return target.first; });
  std::vector<std::string> new_entries;
  for (const std::string& entry : entries) {
    const auto [column, value] = column_and_value(entry);
    if (targets.empty() ||
        (!column.empty() && std::ranges::count(names, lower_case(column), lower_case) == 0)) {
      throw OptionError(
          "--{} has {}, but the model's columns that can have it are: {}. Correct it.", option,
          quote(entry), names.empty() ? "none" : list_names(names));
    }
    // Training's own option has already reached the columns that it fits.
    const auto has_it = [&entry](const auto& target) { return *target.second == entry; };
    if (std::ranges::none_of(targets, has_it)) new_entries.push_back(entry);
  }
  for (const auto& [name, value] : targets) {
    if (GivenSpelling given = GivenSpelling::of(new_entries, name); !given.value.empty())
      *value = std::move(given.value);
  }
}

void require_valid_values(const SpellingOptions& options) {
  for (const std::string& entry : options.time_formats)
    require_time_format(column_and_value(entry).second);
  for (const std::string& entry : options.list_separators) {
    if (!column_and_value(entry).second.empty()) continue;
    throw OptionError(
        "--list_separator has {}. Give what stands between items, such as ',' or 'tags=;'.",
        quote(entry));
  }
}

}  // namespace

GivenSpelling GivenSpelling::of(const std::vector<std::string>& entries,
                                const std::string& column) {
  GivenSpelling given;
  for (const std::string& entry : entries) {
    const auto [name, value] = column_and_value(entry);
    if (name.empty() ? !given.names_column : lower_case(name) == lower_case(column))
      given = {value, !name.empty()};
  }
  return given;
}

void require_valid(const SpellingOptions& options, const std::vector<std::string>& names) {
  require_valid_values(options);
  for (const auto& [entries, option] : {std::pair{&options.time_formats, "time_format"},
                                        {&options.list_separators, "list_separator"}}) {
    for (const std::string& entry : *entries) {
      const std::string name = column_and_value(entry).first;
      if (name.empty() || std::ranges::count(names, lower_case(name), lower_case) > 0) continue;
      throw OptionError("--{} names the column {}, but those in use are: {}. Correct it.", option,
                        quote(name), list_names(names));
    }
  }
}

Columns with_spellings(Columns columns, const SpellingOptions& options) {
  require_valid_values(options);
  std::vector<std::pair<std::string, std::string*>> times, lists;
  for (Column& column : columns.used) {
    if (column.role == Role::kTime) times.emplace_back(column.name, &column.spelling.time_format);
    if (column.role == Role::kList)
      lists.emplace_back(column.name, &column.spelling.list_separator);
  }
  if (!columns.time.empty()) times.emplace_back(columns.time, &columns.time_spelling.time_format);
  replace_spellings(options.time_formats, "time_format", times);
  replace_spellings(options.list_separators, "list_separator", lists);
  return columns;
}

}  // namespace hotrow
