#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "saved/held_file.h"
#include "saved/manifest.h"
#include "saved/tensor_files.h"

namespace hotrow {

/// A saved model's tensors, read from its mapped files with no device and no table in memory. Any
/// thread may read them.
class SavedWeights {
 public:
  /// Without `checks_rows` it reads nothing that grows with the tables.
  SavedWeights(const HeldFiles& files, const Manifest& manifest, bool checks_rows = true);

  /// Its optimiser's state in place of its weights, with rows of `optimizer`'s widths.
  SavedWeights(const HeldFiles& files, const Manifest& manifest, const Optimizer& optimizer);

  const std::map<std::string, const StoredTensor*>& dense_tensors() const { return dense_; }
  /// Throws unless there is one with this many values.
  const StoredTensor& dense_tensor(const std::string& name, int64_t values) const;

  const std::vector<TableGroup>& groups() const { return groups_; }
  /// The rows of a table that its files have, ascending.
  std::vector<int64_t> stored_rows(size_t group, int64_t table) const;
  /// The stored row, or else the one that the seed gives. An optimiser's state starts as zeros.
  void read_row(size_t group, int64_t table, int64_t row, std::span<float> weights) const;
  /// The same in the rows' own type.
  void copy_row(size_t group, int64_t table, int64_t row, std::byte* to) const;
  /// Gives back the memory of what has been read.
  void drop_pages() const;

 private:
  /// One file's rows of a table.
  struct StoredRows {
    std::span<const std::byte> ids, rows;

    int64_t count() const { return ids.size() / sizeof(int64_t); }
    int64_t id(int64_t place) const;
  };

  void open(const HeldFiles& files, const std::vector<std::string>& names, bool checks_rows);
  void add_rows(const SafetensorsReader& file, size_t group, int64_t table, bool checks_rows);
  /// Null for a row that is not stored.
  const std::byte* find_row(size_t group, int64_t table, int64_t row) const;

  Path directory_;
  std::vector<TableGroup> groups_;
  uint64_t seed_;
  Contents contents_ = Contents::kWeights;
  std::deque<SafetensorsReader> files_;
  std::map<std::string, const StoredTensor*> dense_;
  std::vector<std::vector<StoredRows>> rows_;  ///< By Table::number.
};

}  // namespace hotrow
