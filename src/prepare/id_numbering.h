#pragma once

#include <cstdint>
#include <functional>

#include "prepare/column_files.h"

namespace hotrow {

struct NumberingOptions {
  int64_t threshold = 0;
  int64_t memory_bytes = 0;
  Path spill_directory;
  std::function<void(int64_t values)> advance = [](int64_t) {};
};

struct Numbering {
  int64_t id_limit = 0;  ///< One more than the largest id.
  bool has_spilled = false;
};

/// Writes the id of each uint32 in `values` to `ids`, as TorchRec's sparse_to_contiguous does: from
/// 2 on in the order that values first come, and 1 for those that come under `threshold` times.
/// Runs on the calling thread, in linear time whether or not the vocabulary fits the memory.
Numbering number_ids(const JoinedFiles& values, const File& ids, const NumberingOptions& options);

/// Given what number_ids() read and wrote, appends each numbered value to `list` in the order of
/// the ids, and returns a digest of them.
uint64_t list_numbered_values(const JoinedFiles& values, const File& ids, int64_t id_limit,
                              File list);

}  // namespace hotrow
