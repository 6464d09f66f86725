#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// Whether `a` comes first in natural order: day_2 before day_10.
bool is_naturally_before(const Path& a, const Path& b);

/// Everything in a folder, in natural order.
std::vector<Path> list_folder(const Path& folder);

/// What a glob matches, in no order. `**` stands for any number of folders, and at the end for
/// everything below. It enters no hidden folder, and no folder twice by way of a link.
std::vector<Path> glob_matches(const std::string& pattern);

}  // namespace hotrow
