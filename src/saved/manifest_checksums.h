#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A manifest has a checksum of each of its own values, so that an edit can be named. Spacing, the
// order of keys and added keys do not count as edits.

namespace hotrow {

void add_own_checksums(nlohmann::ordered_json& manifest);

/// The keys of a valid manifest that were changed or removed. Empty if it has no checksums.
std::optional<std::vector<std::string>> edited_keys(std::string_view manifest);

}  // namespace hotrow
