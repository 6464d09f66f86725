#include "data/criteo/prepared_record.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "data/criteo/criteo.h"

namespace hotrow {
namespace {

constexpr std::string_view kPreparedFormat = "hotrow-prepared";
constexpr int kPreparedVersion = 1;

void for_each_prepared_field(auto& record, const auto& visit) {
  visit("layout", record.layout);
  visit("stems", record.stems);
  visit("stem_rows", record.stem_rows);
  visit("train_rows", record.train_rows);
  visit("val_rows", record.val_rows);
  visit("test_rows", record.test_rows);
  visit("num_embeddings_per_feature", record.table_rows);
  visit("multi_hot_sizes", record.multi_hot_sizes);
  visit("files", record.files);
  visit("recipe", record.recipe);
}

bool is_consistent(const PreparedRecord& record) {
  const auto are_counts = [](const std::vector<int64_t>& values) {
    return std::ranges::all_of(values, [](int64_t n) { return n > 0 && n < int64_t{1} << 44; });
  };
  const auto is_per_feature = [&](const std::vector<int64_t>& values) {
    return values.empty() || (values.size() == kCriteoSparse && are_counts(values));
  };
  // --overwrite removes these files.
  const auto is_inside = [](const Path& file) {
    return file.is_relative() && std::find(file.begin(), file.end(), "..") == file.end();
  };
  return std::ranges::all_of(record.files, is_inside) &&
         (record.file_bytes.empty() || record.file_bytes.size() == record.files.size()) &&
         record.stems.size() == record.stem_rows.size() && are_counts(record.stem_rows) &&
         are_counts({record.train_rows, record.val_rows, record.test_rows}) &&
         std::reduce(record.stem_rows.begin(), record.stem_rows.end()) ==
             record.train_rows + record.val_rows + record.test_rows &&
         is_per_feature(record.table_rows) && is_per_feature(record.multi_hot_sizes);
}

}  // namespace

std::string PreparedRecord::to_json() const {
  nlohmann::ordered_json json = {{"format", kPreparedFormat}, {"version", kPreparedVersion}};
  for_each_prepared_field(*this, [&](const char* name, const auto& value) { json[name] = value; });
  json["id_numbering"] = id_numbering;
  json["file_bytes"] = file_bytes;
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::optional<PreparedRecord> read_prepared_record(const Path& directory) {
  const Path path = directory / kPreparedRecordName;
  if (std::error_code absent; !std::filesystem::exists(path, absent)) return std::nullopt;
  const MappedFile file(File::open(path));
  std::string cause = "its figures do not fit together";
  try {
    const auto json = nlohmann::ordered_json::parse(file.text());
    if (json.at("format").get<std::string>() != kPreparedFormat ||
        json.at("version").get<int>() != kPreparedVersion) {
      throw DataError(
          "{}: this is version {} of {}, but hotrow reads version {} of \"{}\". Upgrade hotrow, or "
          "prepare the data again.",
          path.native(), json["version"].dump(), json["format"].dump(), kPreparedVersion,
          kPreparedFormat);
    }
    PreparedRecord record;
    for_each_prepared_field(record,
                            [&](const char* name, auto& value) { json.at(name).get_to(value); });
    record.id_numbering = json.value("id_numbering", "");
    record.file_bytes = json.value("file_bytes", std::vector<int64_t>());
    if (is_consistent(record)) return record;
  } catch (const nlohmann::json::exception& error) {
    cause = error.what();
  }
  throw DataError("{}: the record is damaged: {}. Copy it again, or prepare the data again.",
                  path.native(), cause);
}

void refuse_unfinished(const Path& directory) {
  std::error_code absent;
  if (exists(directory / kPreparedRecordName, absent)) return;
  for (const std::string_view name : {kUnfinishedName, kWorkName}) {
    if (!exists(directory / name, absent)) continue;
    throw DataError(
        "{}: `hotrow prepare` has not finished here. Wait for it or rerun it, which keeps the work "
        "that is done; to give it up, remove {}.",
        directory.native(), (directory / name).native());
  }
}

std::string layout_of(const Path& directory) {
  if (const auto record = read_prepared_record(directory)) return record->layout;
  std::string layout;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(directory, absent)) {
    if (entry.path().native().ends_with("_sparse_multi_hot.npz")) layout = "npz";
    if (entry.path().native().ends_with("_sparse.npy") && layout.empty()) layout = "npy";
  }
  return layout;
}

std::string train_option_for(const Path& directory) {
  const std::string layout = layout_of(directory);
  if (layout.empty()) return "";
  const char* flag = "binary_path";
  if (layout == "npy") flag = "in_memory_binary_criteo_path";
  if (layout == "npz") flag = "synthetic_multi_hot_criteo_path";
  return fmt::format("--{} {}", flag, directory.native());
}

std::optional<PreparedSplit> PreparedSplit::find(const Path& path) {
  std::error_code absent;
  const Path whole = std::filesystem::canonical(path, absent);
  if (absent) return std::nullopt;
  Path root = whole.parent_path();
  // The nvt layout has its record above these.
  if (!exists(root / kPreparedRecordName, absent)) {
    if (root.filename() == "split" && root.parent_path().filename() == "criteo_binary")
      root = root.parent_path();
    if (root.filename() == "criteo_binary" || root.filename() == "criteo_preproc")
      root = root.parent_path();
  }
  refuse_unfinished(root);
  const auto record = read_prepared_record(root);
  if (!record) return std::nullopt;
  PreparedSplit split{path, root / kPreparedRecordName, *record, record->val_rows};
  const Path relative = whole.lexically_relative(root);
  for (const Path file : record->files) {
    if (file == relative || file.parent_path() == relative)
      split.file_names.push_back(file.filename());
  }
  if (split.file_names.empty()) return std::nullopt;
  if (whole.filename().string().starts_with("train")) split.rows = record->train_rows;
  if (whole.filename().string().starts_with("test")) split.rows = record->test_rows;
  return split;
}

void PreparedSplit::check_rows(int64_t found) const {
  if (found == rows) return;
  throw DataError(
      "{} has {} rows, but {} says {}. Copy or prepare the data again, or remove that record if "
      "the change is meant.",
      path.native(), format_count(found), record_path.native(), format_count(rows));
}

}  // namespace hotrow
