#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "prepare/observer.h"
#include "prepare/options.h"

namespace hotrow {

/// One file of raw Criteo text.
struct RawLog {
  Path path;
  std::string stem;  ///< Of its .npy files.
  bool has_labels = true;
  int64_t bytes = 0;
  int64_t estimated_rows = 0;
  int64_t line_bytes = 1;  ///< On average, at its start.
  std::string identity;    ///< Changes when the file does.
};

/// The inputs, in order, with any unlabelled one last. Says what it leaves out.
std::vector<RawLog> find_raw_logs(const PrepareOptions& options, PrepareObserver& observer);

}  // namespace hotrow
