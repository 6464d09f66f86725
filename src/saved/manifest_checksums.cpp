#include "saved/manifest_checksums.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <nlohmann/json.hpp>

namespace hotrow {
namespace {

constexpr const char* kOwnChecksumsKey = "checksums";

/// This type of JSON keeps its keys sorted.
std::string checksum_of_value(const nlohmann::json& value) {
  const std::string text = value.dump();
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace

void add_own_checksums(nlohmann::ordered_json& manifest) {
  const auto as_read = nlohmann::json::parse(manifest.dump());
  for (const auto& [key, value] : as_read.items())
    manifest[kOwnChecksumsKey][key] = checksum_of_value(value);
}

std::optional<std::vector<std::string>> edited_keys(std::string_view manifest) {
  const auto json = nlohmann::json::parse(manifest);
  if (!json.contains(kOwnChecksumsKey)) return std::nullopt;
  std::vector<std::string> edited;
  for (const auto& [key, checksum] : json[kOwnChecksumsKey].items()) {
    if (!json.contains(key) || checksum != checksum_of_value(json[key])) edited.push_back(key);
  }
  return edited;
}

}  // namespace hotrow
