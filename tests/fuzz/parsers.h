#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// A parser of ours, as libFuzzer and the seeded tests both try it.
struct FuzzedParser {
  const char* name;
  /// Good inputs to start from.
  std::vector<std::string> (*seeds)(const Path& scratch);
  /// Throws a DataError if the parser refuses `bytes`. Anything else that it throws is a fault:
  /// the parser's own, or a broken promise about what it accepts.
  void (*parse)(const Path& scratch, std::string_view bytes);
};

const std::vector<FuzzedParser>& fuzzed_parsers();

/// Changes a byte, a stretch, or a number, which keeps JSON's syntax and so reaches further.
void damage(std::string& bytes, std::mt19937& random);

}  // namespace hotrow
