#pragma once

#include <functional>

#include "base/file.h"

namespace hotrow {

/// False once the file or directory has been renamed, replaced or removed.
bool still_has_its_name(const File& file);

/// Calls `read` with the file or directory that `find` gives, and starts again if that was replaced
/// meanwhile. Whatever `read` opens by name then belongs to one version. Both report what is
/// missing by a DataError, which is passed on once it proves to be no passing state.
void read_one_version(const std::function<Path()>& find,
                      const std::function<void(const Path&)>& read);

}  // namespace hotrow
