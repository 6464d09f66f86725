#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// An option in a file, with its values as a command line would spell them.
struct ConfigEntry {
  std::string name;
  std::vector<std::string> values;
  std::string place;  ///< "run.toml: line 3".
};

/// The options of a TOML file. Its tables only group them, and add nothing to their names.
std::vector<ConfigEntry> read_config_file(const Path& path);

}  // namespace hotrow
