#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace hotrow {

/// A failed run. Every message names the place, the cause with its values, and the remedy.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A file that is missing, damaged or not what it should be.
class DataError : public Error {
 public:
  using Error::Error;
};

/// Options that are out of range or do not fit together.
class OptionError : public Error {
 public:
  using Error::Error;
};

}  // namespace hotrow
