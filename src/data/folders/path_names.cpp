#include "data/folders/path_names.h"

#include <absl/strings/ascii.h>
#include <arrow/util/uri.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "data/criteo/id_values.h"
#include "data/criteo/prepared_record.h"

namespace hotrow {
namespace {

using NameParts = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view name, NameParts starts) {
  return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

bool ends_with_any(std::string_view name, NameParts ends) {
  return std::ranges::any_of(ends, [&](auto end) { return name.ends_with(end); });
}

bool is_bookkeeping_folder(std::string_view name) {
  constexpr std::array<std::string_view, 10> kNames = {"_temporary",
                                                       "_spark_metadata",
                                                       "_delta_log",
                                                       "_change_data",
                                                       "_impala_insert_staging",
                                                       "_symlink_format_manifest",
                                                       "_logs",
                                                       "__MACOSX",
                                                       "__pycache__",
                                                       ".ipynb_checkpoints"};
  return std::ranges::count(kNames, name) > 0 ||
         starts_with_any(name, {".spark-staging", ".hive-staging"});
}

bool is_bookkeeping_file(std::string_view name) {
  return starts_with_any(name, {"._", "_SUCCESS", "_metadata", "_common_metadata", "_committed_",
                                "_started_", "_file_list.txt", "_manifest", "schema.pbtxt"}) ||
         ends_with_any(name, {".crc", "_$folder$"}) || name == "Thumbs.db" ||
         name == "desktop.ini" || name == IdValues::kFileName;
}

}  // namespace

NameKind kind_of_name(const std::string& name, bool is_folder) {
  if (name.empty() || name == "." || name == ".." || name == kPreparedRecordName)
    return NameKind::kData;
  if (is_folder) {
    if (is_bookkeeping_folder(name) || name[0] == '.') return NameKind::kBookkeeping;
    return name[0] == '_' && !partition_of_folder(name) ? NameKind::kDoubtful : NameKind::kData;
  }
  if (is_bookkeeping_file(name)) return NameKind::kBookkeeping;
  const std::string lower = absl::AsciiStrToLower(name);
  const bool is_table = ends_with_any(lower, {".csv", ".tsv", ".parquet", ".pq", ".gz", ".zst"});
  if (name[0] == '.') return is_table ? NameKind::kDoubtful : NameKind::kBookkeeping;
  if (is_table) return NameKind::kData;
  const bool is_other = name[0] == '_' || starts_with_any(lower, {"readme", "license"}) ||
                        ends_with_any(lower, {".md", ".json", ".yaml", ".yml", ".toml", ".html",
                                              ".pdf", ".png", ".py", ".ipynb", ".sql", ".sh",
                                              ".md5", ".sha256", ".tmp", "._copying_"});
  return is_other ? NameKind::kDoubtful : NameKind::kData;
}

bool lies_in_bookkeeping(const Path& path) {
  return std::ranges::any_of(path.parent_path(),
                             [](const Path& name) { return is_bookkeeping_folder(name.native()); });
}

std::optional<Partition> partition_of_folder(std::string_view name) {
  const size_t equals = name.find('=');
  if (equals == 0 || equals == std::string_view::npos) return std::nullopt;
  Partition partition{arrow::util::UriUnescape(name.substr(0, equals))};
  const std::string_view value = name.substr(equals + 1);
  // The second is what older versions of DuckDB write.
  if (value != "__HIVE_DEFAULT_PARTITION__" && value != "NULL")
    partition.value = arrow::util::UriUnescape(value);
  return partition;
}

}  // namespace hotrow
