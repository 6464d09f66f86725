#pragma once

#include <nlohmann/json_fwd.hpp>

#include "spec/settings.h"

namespace hotrow {

/// By name: the model's, the optimiser's and the loop's options with their defaults worked out, and
/// any others that were given, as text.
nlohmann::json options_in_effect(const Settings& settings, int ranks);

/// On one line. Paths need not be UTF-8, so bytes that are not become U+FFFD.
std::string to_json_text(const nlohmann::json& value);

}  // namespace hotrow
