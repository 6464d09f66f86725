#include "data/table/table_file.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/table/times.h"

namespace hotrow {

bool is_parquet(const Path& path) {
  std::string magic(4, '\0');
  return std::filesystem::is_regular_file(path) && File::open(path).read(magic) == 4 &&
         magic == "PAR1";
}

std::unique_ptr<TableFile> TableFile::open(const TableSource& source,
                                           const std::vector<std::string>& expected_names) {
  std::vector<std::string> in_header = expected_names;
  for (const Partition& partition : source.partitions) std::erase(in_header, partition.column);
  auto file = with_partitions(source.frame              ? open_frame(source)
                              : is_parquet(source.path) ? open_parquet_table(source)
                                                        : open_text_table(source, in_header),
                              source);
  file->source_ = source;
  file->expected_names_ = expected_names;
  return file;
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
  for (int place = 0; const std::string& name : column_names_)
    places_.emplace(lower_case(name), place++);
}

int TableFile::find(const std::string& column) const {
  std::vector<int> exact, others;
  for (auto [entry, end] = places_.equal_range(lower_case(column)); entry != end; ++entry)
    (column_names_[entry->second] == column ? exact : others).push_back(entry->second);
  std::vector<int>& found = exact.empty() ? others : exact;
  if (found.size() < 2) return found.empty() ? Selection::kAbsent : found[0];
  std::ranges::sort(found);
  throw DataError("{}: columns {} and {} are both named {}. Rename one.", name_, found[0] + 1,
                  found[1] + 1, quote(column));
}

DateOrders TableFile::date_orders(const std::string& column, int64_t most_rows) const {
  const std::scoped_lock lock(date_mutex_);
  if (date_orders_.contains(column)) return date_orders_[column];
  if (source_.stored_bytes() == 0) return kAnyOrder;
  const auto again = open(source_, expected_names_);
  again->select({{again->find(column)}});
  DateReader dates;
  for (Decoder decode; most_rows > 0 && !dates.is_settled() && (decode = again->next());) {
    const RowBlock block = decode();
    for (const Cell& cell : block.columns[0].cells) {
      if (cell.kind == Cell::kText && !dates.is_settled()) dates.read_ordered(cell.text);
    }
    most_rows -= block.rows();
  }
  return date_orders_[column] = dates.orders();
}

int TableFile::require(const std::string& column, const std::string& wanted_by) const {
  const int found = find(column);
  if (found != Selection::kAbsent) return found;
  throw DataError("{}: {} the column {}, but the header has only: {}. Check the name and the file.",
                  name_, wanted_by, quote(column), list_names(column_names_));
}

std::string describe_long_list(int64_t items) {
  return fmt::format("the list has {} items, and the limit is {}. Shorten it.", format_count(items),
                     format_count(kLongestList));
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
