#include "data/folders/table_log.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "data/folders/folder_listing.h"
#include "data/folders/path_names.h"

namespace hotrow {
namespace {

bool has_folder(const Path& folder, const char* name) {
  std::error_code absent;
  return is_directory(folder / name, absent);
}

/// Empty unless the folder is an Iceberg table.
Path newest_iceberg_metadata(const Path& folder) {
  Path newest;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "metadata", absent)) {
    if (entry.path().filename().native().find(".metadata.json") != std::string::npos &&
        is_naturally_before(newest, entry.path()))
      newest = entry.path();
  }
  return newest;
}

/// The log has absolute paths, which no longer hold once the folder has been moved or mounted.
Path within_stream_folder(const Path& logged, const Path& folder) {
  Path within = logged.filename();
  for (Path above = logged.parent_path(); partition_of_folder(above.filename().native());
       above = above.parent_path()) {
    if (std::error_code absent; exists(folder / within, absent)) break;
    within = above.filename() / within;
  }
  return within;
}

/// Spark writes a file named N for each batch that it commits, and now and then N.compact for all
/// batches so far. Each has a line with a version, and then a line of JSON for each file of data.
TableLog read_stream_log(const Path& folder) {
  TableLog log{folder, "what Spark's stream has committed in"};
  for (const Path& batch : list_folder(folder / "_spark_metadata")) {
    const bool is_compact = batch.extension() == ".compact";
    const std::string number = is_compact ? batch.stem() : batch.filename();
    if (number.find_first_not_of("0123456789") != std::string::npos) continue;
    if (is_compact) log.files.clear();
    std::ifstream lines(batch);
    if (!lines) throw DataError("{}: cannot be read. Check its permissions.", batch.native());
    for (std::string line; std::getline(lines, line);) {
      const auto entry = nlohmann::json::parse(line, nullptr, false);
      if (!entry.contains("path") || !entry["path"].is_string()) continue;
      const Path logged = arrow::util::UriUnescape(entry["path"].get<std::string>());
      log.files.try_emplace(within_stream_folder(logged, folder));
    }
  }
  std::error_code absent;
  if (std::ranges::none_of(log.files,
                           [&](auto& file) { return exists(folder / file.first, absent); }))
    log.flaw = "its _spark_metadata names none of its files";
  return log;
}

}  // namespace

std::shared_ptr<const TableLog> read_table_log(const Path& folder) {
  // A Hudi table may have the others' logs too, and those may lag behind its own.
  if (has_folder(folder, ".hoodie")) {
    throw DataError(
        "{0}: this is a Hudi table, whose files hold old versions of its rows too. Export it to "
        "another folder first. In Spark: "
        "spark.read.format('hudi').load('{0}').write.parquet('out')",
        folder.native());
  }
  if (has_folder(folder, "_delta_log")) return std::make_shared<TableLog>(read_delta_log(folder));
  if (const Path metadata = newest_iceberg_metadata(folder); !metadata.empty()) {
    throw DataError(
        "{}: this is an Iceberg table, whose files hold deleted rows too. Export it to another "
        "folder first. In Python, with the table from its pyiceberg catalog or from "
        "pyiceberg.table.StaticTable.from_metadata('{}'): "
        "pyarrow.parquet.write_table(table.scan().to_arrow(), 'table.parquet')",
        folder.native(), metadata.native());
  }
  if (!has_folder(folder, "_spark_metadata")) return nullptr;
  return std::make_shared<TableLog>(read_stream_log(folder));
}

}  // namespace hotrow
