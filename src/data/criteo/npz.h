#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/file.h"

namespace hotrow {

/// The members of the archive `bytes`, by name, as parts of it. Throws a DataError that names
/// `path` if it is damaged or compressed. Checksums are not compared, which would read all of it.
std::map<std::string, std::string_view> parse_npz(const Path& path, std::string_view bytes);

}  // namespace hotrow
