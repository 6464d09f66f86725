#pragma once

#include <set>
#include <string>

#include "base/safetensors.h"
#include "model/weights.h"

// A model's tensors in safetensors files. docs/reference/model-format.md names them.

namespace hotrow {

enum class Contents { kWeights, kOptimizer };

inline const char* rows_suffix(Contents contents) {
  return contents == Contents::kWeights ? ".rows" : ".moments";
}

/// All ranks call it, since sharded tensors must be gathered. Only rank 0 writes.
void write_dense_file(const Path& path, const Weights& model, Stream& stream, Contents contents);
/// The changed rows that this rank owns, and on rank 0 the replicated ones too.
void write_table_file(const Path& path, const Weights& model, Stream& stream, Contents contents);

/// Copies into a model what it holds of a file's tensors, checking each. Adds their names to
/// `loaded`.
void load_tensor_file(const SafetensorsReader& file, Weights& model, Stream& stream,
                      Contents contents, std::set<std::string>& loaded, int64_t member = 0);

}  // namespace hotrow
