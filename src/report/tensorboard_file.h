#pragma once

#include <map>
#include <vector>

#include "base/file.h"
#include "base/protobuf.h"

namespace hotrow {

/// A new file of TensorBoard's events.
class TensorBoardFile {
 public:
  /// It takes the place of hotrow's earlier files in `directory`, and of their events keeps those
  /// before `first_step`.
  TensorBoardFile(const Path& directory, int64_t first_step);

  void add(int64_t step, const std::map<std::string, double>& scalars);

 private:
  void append(Protobuf event);

  /// Only TensorBoard's older loader obeys an event that says to forget later steps.
  void take_over(const std::vector<Path>& earlier, int64_t first_step);

  File file_;
};

}  // namespace hotrow
