#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "saving/held_file.h"
#include "saving/manifest.h"

namespace hotrow {

using ByteSink = absl::FunctionRef<void(std::span<const std::byte>)>;

/// A saved model's tensors, read from its mapped files with no device and no table in memory.
class SavedWeights {
 public:
  SavedWeights(const HeldFiles& files, const Manifest& manifest);

  const std::map<std::string, const StoredTensor*>& dense_tensors() const { return dense_; }
  /// Throws unless there is one with this many values.
  const StoredTensor& dense_tensor(const std::string& name, int64_t values) const;

  /// Adds a row to `sum`: the stored one, or else the one that the seed gives.
  void add_row(int64_t table, int64_t row, std::span<float> sum) const;

  // Each of these streams a tensor with a row for each of the table's, in blocks of a few MiB.
  /// F32 [rows, dim].
  void write_table(int64_t table, ByteSink sink) const;
  /// 32-bit [rows, multi_hot_size]: the bag that a row is expanded to.
  void write_bags(int64_t table, ByteSink sink) const;
  /// F32 [rows, dim]: that bag, pooled. Pooling is linear, so this table needs no expansion.
  void write_pooled_bags(int64_t table, ByteSink sink) const;

  /// Told of each block's number of rows.
  std::function<void(int64_t)> on_rows_written = [](int64_t) {};

 private:
  /// One file's rows of a table.
  struct StoredRows {
    std::span<const std::byte> ids, rows;

    int64_t count() const { return ids.size() / sizeof(int64_t); }
    int64_t id(int64_t place) const;
  };
  using BagVisitor = absl::FunctionRef<void(std::span<const uint32_t>)>;

  void read_row(int64_t table, int64_t row, std::span<float> weights) const;
  void for_blocks_of_bags(int64_t table, int64_t bag_size, BagVisitor visit) const;
  void write_pooled(int64_t table, int64_t bag_size, ByteSink sink) const;

  Path directory_;
  EmbeddingConfig config_;
  uint64_t seed_;
  std::deque<SafetensorsReader> files_;
  std::map<std::string, const StoredTensor*> dense_;
  std::vector<std::vector<StoredRows>> tables_;
};

}  // namespace hotrow
