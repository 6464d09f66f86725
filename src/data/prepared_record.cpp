#include "data/prepared_record.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.h"
#include "data/criteo.h"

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
  return record.stems.size() == record.stem_rows.size() && are_counts(record.stem_rows) &&
         are_counts({record.train_rows, record.val_rows, record.test_rows}) &&
         std::reduce(record.stem_rows.begin(), record.stem_rows.end()) ==
             record.train_rows + record.val_rows + record.test_rows &&
         is_per_feature(record.table_rows) && is_per_feature(record.multi_hot_sizes);
}

}  // namespace

std::string PreparedRecord::to_json() const {
  nlohmann::ordered_json json = {{"format", kPreparedFormat}, {"version", kPreparedVersion}};
  for_each_prepared_field(*this, [&](const char* name, const auto& value) { json[name] = value; });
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
    if (is_consistent(record)) return record;
  } catch (const nlohmann::json::exception& error) {
    cause = error.what();
  }
  throw DataError("{}: the record is damaged: {}. Copy it again, or prepare the data again.",
                  path.native(), cause);
}

}  // namespace hotrow
