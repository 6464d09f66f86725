#pragma once

#include <map>
#include <memory>
#include <string>

namespace arrow {
class Table;
}

namespace hotrow {

/// A table in the caller's memory.
using Frame = std::shared_ptr<arrow::Table>;
/// By the names that stand for them in options, in place of paths.
using Frames = std::map<std::string, Frame>;

}  // namespace hotrow
