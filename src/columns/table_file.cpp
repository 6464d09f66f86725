#include "columns/table_file.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {

bool is_parquet(const Path& path) {
  std::string magic(4, '\0');
  return std::filesystem::is_regular_file(path) && File::open(path).read(magic) == 4 &&
         magic == "PAR1";
}

std::unique_ptr<TableFile> TableFile::open(const TableSource& source,
                                           const std::vector<std::string>& expected_names) {
  if (source.frame) return open_frame(source);
  if (is_parquet(source.path)) return with_partitions(open_parquet_table(source), source);
  std::vector<std::string> in_header = expected_names;
  for (const Partition& partition : source.partitions) std::erase(in_header, partition.column);
  return with_partitions(open_text_table(source, in_header), source);
}

void TableFile::set_column_names(std::vector<std::string> names) {
  if (std::ssize(names) > kMostColumns) {
    throw DataError("{}: it has {} columns, and the limit is {}. Leave some out of the file.",
                    name_, format_count(std::ssize(names)), format_count(kMostColumns));
  }
  for (std::string& name : names) {
    name = std::string(trimmed(name));
    if (is_utf8(name)) continue;
    throw DataError("{}: the column name {} is not UTF-8. Save the file as UTF-8.", name_,
                    quote(name));
  }
  column_names_ = std::move(names);
}

int TableFile::find(const std::string& column) const {
  const bool has_exact = std::ranges::count(column_names_, column) > 0;
  int found = Selection::kAbsent;
  for (int i = 0; i < std::ssize(column_names_); ++i) {
    const std::string& name = column_names_[i];
    if (has_exact
            ? name != column
            : !std::ranges::equal(name, column, {}, absl::ascii_tolower, absl::ascii_tolower)) {
      continue;
    }
    if (found != Selection::kAbsent) {
      throw DataError("{}: columns {} and {} are both named {}. Rename one.", name_, found + 1,
                      i + 1, quote(column));
    }
    found = i;
  }
  return found;
}

int TableFile::require(const std::string& column, const std::string& wanted_by) const {
  const int found = find(column);
  if (found != Selection::kAbsent) return found;
  throw DataError("{}: {} the column {}, but the header has only: {}. Check the name and the file.",
                  name_, wanted_by, quote(column), list_names(column_names_));
}

std::string list_names(const std::vector<std::string>& names, size_t most) {
  const auto is_odd = [](char letter) { return letter == ',' || absl::ascii_iscntrl(letter); };
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) {
    const std::string& name = names[i];
    const bool is_plain = !name.empty() && name.size() <= 80 && std::ranges::none_of(name, is_odd);
    list += (i == 0 ? "" : ", ") + (is_plain ? name : quote(name));
  }
  return names.size() > most ? fmt::format("{} and {} more", list, names.size() - most) : list;
}

}  // namespace hotrow
