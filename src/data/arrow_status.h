#pragma once

#include <arrow/result.h>

#include <string>
#include <utility>

#include "base/error.h"

namespace hotrow {

/// Throws a DataError that names `file` if Arrow has failed to read it.
inline void check_read(const arrow::Status& status, const std::string& file) {
  if (status.ok()) return;
  std::string cause = status.message();
  cause.erase(cause.find_last_not_of(". \n") + 1);
  throw DataError("{}: cannot be read: {}. If it is damaged or cut off, copy it again.", file,
                  cause);
}

template <class T>
T check_read(arrow::Result<T> result, const std::string& file) {
  check_read(result.status(), file);
  return std::move(result).ValueUnsafe();
}

/// For a step in building an array, which can only run out of memory.
inline void check_built(const arrow::Status& status) {
  if (!status.ok())
    throw Error("The results do not fit in memory: {}. Ask for fewer.", status.message());
}

auto finish_array(auto& builder) {
  auto array = builder.Finish();
  check_built(array.status());
  return std::move(array).ValueUnsafe();
}

}  // namespace hotrow
