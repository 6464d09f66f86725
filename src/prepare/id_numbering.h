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

/// Stands for which value got which id, given what number_ids() read and wrote.
uint64_t numbering_digest(const JoinedFiles& values, const File& ids, int64_t id_limit);

}  // namespace hotrow
