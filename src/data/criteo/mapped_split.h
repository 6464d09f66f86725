#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/criteo/criteo.h"
#include "data/dataset.h"
#include "data/mapped_rows.h"

// Criteo rows in mapped files. The binary layouts differ only in where each value lies.

namespace hotrow {

enum class StoredType {
  kInt32,
  kInt64,
  kFloat32,
  kCount,  ///< A uint32 that the model sees as ln(x + 1).
};

/// `width` values in every row of a file, from byte `offset` of the row.
struct StoredColumn {
  std::string file;  ///< For messages.
  std::shared_ptr<const MappedRows> rows;
  StoredType type = StoredType::kInt32;
  int64_t width = 1;
  int64_t offset = 0;

  const std::byte* at(int64_t row) const { return rows->row(row) + offset; }
};

/// Files that describe the same samples.
struct StoredShard {
  StoredColumn labels;
  StoredColumn dense;
  std::array<StoredColumn, kCriteoSparse> bags;

  int64_t rows() const { return dense.rows->rows(); }
  /// Whether its first rows have a negative id. TorchRec's older scripts cast ids to int32.
  bool has_wrapped_ids() const;
};

/// The rows [first, end) of a shard.
struct ShardRange {
  std::shared_ptr<const StoredShard> shard;
  int64_t first;
  int64_t end;
};

/// Throws a DataError unless all of its columns have the same number of rows.
ShardRange whole_shard(StoredShard shard);

/// The ranges end to end. Their bags must be of the same sizes. Values are checked as they are
/// read, so Dataset::read may throw a DataError.
std::unique_ptr<Dataset> join_shards(std::vector<ShardRange> ranges, std::string description,
                                     std::string id_form, std::string id_numbering = "");

}  // namespace hotrow
