#pragma once

#include <map>

#include "base/file.h"
#include "base/protobuf.h"

namespace hotrow {

/// A new file of TensorBoard's events.
class TensorBoardFile {
 public:
  /// What earlier files in `directory` have from `first_step` on is then no longer shown.
  TensorBoardFile(const Path& directory, int64_t first_step);

  void add(int64_t step, const std::map<std::string, double>& scalars);

 private:
  void append(Protobuf event);

  File file_;
};

}  // namespace hotrow
