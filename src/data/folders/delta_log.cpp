// Follows https://github.com/delta-io/delta/blob/master/PROTOCOL.md, and refuses what it does not.

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/uri.h>
#include <parquet/arrow/reader.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "base/text.h"
#include "data/arrow_status.h"
#include "data/folders/folder_listing.h"
#include "data/folders/table_log.h"

namespace hotrow {
namespace {

using DeltaAction = nlohmann::json;

/// A checkpoint's value, as a commit would have it.
DeltaAction action_part(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return nullptr;
  const auto scalar = check_read(array.GetScalar(row), "A checkpoint");
  DeltaAction part;
  if (array.type_id() == arrow::Type::STRUCT) {
    const auto& fields = static_cast<const arrow::StructArray&>(array);
    for (int i = 0; i < fields.num_fields(); ++i)
      part[array.type()->field(i)->name()] = action_part(*fields.field(i), row);
  } else if (array.type_id() == arrow::Type::MAP) {
    const auto& pairs = static_cast<const arrow::MapArray&>(array);
    for (int64_t i = pairs.value_offset(row); i < pairs.value_offset(row + 1); ++i)
      part[action_part(*pairs.keys(), i).get<std::string>()] = action_part(*pairs.items(), i);
  } else if (arrow::is_list_like(array.type_id())) {
    const arrow::Array& items = *static_cast<const arrow::BaseListScalar&>(*scalar).value;
    for (int64_t i = 0; i < items.length(); ++i) part.push_back(action_part(items, i));
  } else if (arrow::is_integer(array.type_id())) {
    part = std::stoll(scalar->ToString());
  } else {
    part = scalar->ToString();
  }
  return part;
}

std::vector<DeltaAction> read_delta_checkpoint(const Path& path) {
  parquet::arrow::FileReaderBuilder builder;
  check_read(builder.OpenFile(path), path);
  const auto reader = check_read(builder.Build(), path);
  const parquet::SchemaDescriptor& schema = *reader->parquet_reader()->metadata()->schema();
  std::vector<int> leaves;
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    const std::string name = schema.Column(leaf)->path()->ToDotString() + ".";
    for (const char* wanted :
         {"add.path.", "add.partitionValues.", "add.deletionVector.storageType.", "sidecar.path.",
          "metaData.schemaString.", "metaData.configuration.", "protocol."}) {
      if (name.starts_with(wanted)) leaves.push_back(leaf);
    }
  }
  std::vector<int> groups(reader->num_row_groups());
  std::iota(groups.begin(), groups.end(), 0);
  const auto batches = check_read(reader->GetRecordBatchReader(groups, leaves), path);
  std::vector<DeltaAction> actions;
  while (const auto batch = check_read(batches->Next(), path)) {
    const auto rows = check_read(batch->ToStructArray(), path);
    for (int64_t row = 0; row < rows->length(); ++row) actions.push_back(action_part(*rows, row));
  }
  return actions;
}

std::vector<DeltaAction> read_delta_commit(const Path& path) {
  std::ifstream lines(path);
  if (!lines) throw DataError("{}: cannot be read. Check its permissions.", path.native());
  std::vector<DeltaAction> actions;
  for (std::string line; std::getline(lines, line);) {
    if (line.find_first_not_of(" \r") != std::string::npos)
      actions.push_back(DeltaAction::parse(line));
  }
  return actions;
}

class DeltaReplay {
 public:
  explicit DeltaReplay(Path folder) : folder_(std::move(folder)) {}

  TableLog latest() {
    try {
      const int64_t version = replay();
      require_known_features();
      TableLog log{folder_, fmt::format("version {} of the Delta table", version)};
      for (auto& [path, add] : files_) log.files[relative_path(path)] = partitions_of(add);
      if (metadata_["schemaString"].is_null()) return log;
      const auto schema = DeltaAction::parse(metadata_["schemaString"].get<std::string>());
      for (const auto& field : schema.at("fields")) log.columns.push_back(field.at("name"));
      return log;
    } catch (const DeltaAction::exception& error) {
      refuse(fmt::format("its _delta_log is damaged: {}", error.what()));
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    throw DataError(
        "{0}: this Delta table cannot be read, since {1}. Export it to another folder first. In "
        "Python: polars.scan_delta('{0}').sink_parquet('table.parquet'). In Spark: "
        "spark.read.format('delta').load('{0}').write.parquet('out')",
        folder_.native(), cause);
  }

  /// Starts from the newest whole checkpoint, and returns the version that it reaches.
  int64_t replay() {
    std::map<int64_t, Path> commits;
    std::map<std::pair<int64_t, size_t>, std::vector<Path>> checkpoints;  // By version and parts.
    int64_t newest = 0;
    for (const Path& path : list_folder(folder_ / "_delta_log")) {
      const std::vector<std::string> words = absl::StrSplit(path.filename().native(), '.');
      int64_t version = 0;
      size_t parts = 1;
      if (words.size() < 2 || !absl::SimpleAtoi(words[0], &version) || version < 0) continue;
      const bool is_commit = words.size() == 2 && words[1] == "json";
      if (!is_commit && words[1] != "checkpoint") continue;
      newest = std::max(newest, version);
      if (is_commit) {
        commits[version] = path;
      } else if (words.back() == "parquet" &&
                 (words.size() == 3 || (words.size() == 5 && absl::SimpleAtoi(words[3], &parts)))) {
        checkpoints[{version, parts}].push_back(path);
      }
    }
    std::erase_if(checkpoints,
                  [](auto& entry) { return entry.second.size() != entry.first.second; });
    int64_t version = -1;
    if (!checkpoints.empty()) {
      version = checkpoints.rbegin()->first.first;
      for (const Path& part : checkpoints.rbegin()->second) apply(read_delta_checkpoint(part));
    }
    while (version < newest) {
      if (!commits.contains(++version))
        refuse(fmt::format("its _delta_log lacks the commit of version {}", version));
      apply(read_delta_commit(commits[version]));
    }
    return version;
  }

  /// The actions of one version have no order, and may remove a file and add it anew.
  void apply(std::vector<DeltaAction> actions) {
    const auto path_in = [](const DeltaAction& file) {
      return arrow::util::UriUnescape(file.at("path").get<std::string>());
    };
    for (DeltaAction& action : actions) {
      if (!action["remove"].is_null()) files_.erase(path_in(action["remove"]));
    }
    for (DeltaAction& action : actions) {
      if (!action["sidecar"].is_null()) refuse("its checkpoint has sidecar files");
      if (!action["protocol"].is_null()) protocol_ = action["protocol"];
      if (!action["metaData"].is_null()) metadata_ = action["metaData"];
      DeltaAction& add = action["add"];
      if (add.is_null()) continue;
      add.erase("stats");
      files_[path_in(add)] = add;
    }
  }

  void require_known_features() {
    // The first three are refused where they are really used.
    static const std::set<std::string> known = {
        "columnMapping", "deletionVectors", "v2Checkpoint",       "timestampNtz",
        "typeWidening",  "variantType",     "vacuumProtocolCheck"};
    if (protocol_["minReaderVersion"] > 3) refuse("its protocol is newer than version 3");
    for (const DeltaAction& feature : protocol_["readerFeatures"]) {
      if (!known.contains(feature))
        refuse("it has the feature " + quote(feature.get<std::string>()));
    }
    const DeltaAction& mapping = metadata_["configuration"]["delta.columnMapping.mode"];
    if (!mapping.is_null() && mapping != "none") refuse("it has column mapping");
  }

  Path relative_path(const std::string& path) const {
    if (path.starts_with('/') || path.find(":/") < path.find_first_of("/="))
      refuse(fmt::format("its file {} lies outside its folder", quote(path)));
    return Path(path).lexically_normal();
  }

  std::vector<Partition> partitions_of(DeltaAction& add) const {
    if (!add["deletionVector"].is_null()) refuse("it has deletion vectors");
    std::vector<Partition> partitions;
    for (const auto& [column, value] : add["partitionValues"].items()) {
      partitions.push_back({column});
      if (!value.is_null() && !value.get<std::string>().empty())
        partitions.back().value = value.get<std::string>();
    }
    return partitions;
  }

  Path folder_;
  DeltaAction protocol_, metadata_;
  std::map<std::string, DeltaAction> files_;
};

}  // namespace

TableLog read_delta_log(const Path& folder) {
  return DeltaReplay(folder).latest();
}

}  // namespace hotrow
