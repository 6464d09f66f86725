#include "data/criteo/mapped_split.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/file_watch.h"
#include "base/numbers.h"
#include "base/text.h"

namespace hotrow {
namespace {

template <class T>
T load_stored(const std::byte* values, int64_t index = 0) {
  T value;
  std::memcpy(&value, values + index * sizeof value, sizeof value);
  return value;
}

float read_stored_label(const StoredColumn& labels, int64_t row) {
  const std::byte* at = labels.at(row);
  double value = load_stored<int32_t>(at);
  if (labels.type == StoredType::kInt64) value = load_stored<int64_t>(at);
  if (labels.type == StoredType::kFloat32) value = load_stored<float>(at);
  if (value == 0 || value == 1) return value;
  throw DataError(
      "{}: row {} (from 0), column label: {} is not 0 or 1. Use labelled data; preprocessing "
      "writes -1 for a Kaggle file that has \"test\" in its path.",
      labels.file, row, value);
}

void read_stored_dense(const StoredColumn& dense, int64_t row, float* values) {
  std::memcpy(values, dense.at(row), kCriteoDense * sizeof(float));
  if (dense.type == StoredType::kCount) {
    for (int64_t column = 0; column < kCriteoDense; ++column) {
      values[column] = std::log(load_stored<uint32_t>(dense.at(row), column) + 1.0);
    }
  }
  for (int64_t column = 0; column < kCriteoDense; ++column) {
    if (is_finite(values[column])) continue;
    throw DataError(
        "{}: row {} (from 0), column {}: the value is {}, which would ruin training. The usual "
        "cause is ln(x + 3) of a count of -3 or less. Replace such values with 0, as "
        "numpy.nan_to_num(dense, neginf=0) does, or make the files with `hotrow prepare`.",
        dense.file, row, criteo_schema().dense[column], values[column]);
  }
}

template <class Id>
void read_stored_bags(const StoredColumn& bags, std::span<const int64_t> rows, int64_t* ids) {
  const std::byte* first = bags.at(0);
  const int64_t stride = bags.rows->row_bytes();
  const int64_t width = bags.width;
  if (width == 1) {
    for (const int64_t row : rows) *ids++ = load_stored<Id>(first + row * stride);
    return;
  }
  for (const int64_t row : rows) {
    for (int64_t k = 0; k < width; ++k) *ids++ = load_stored<Id>(first + row * stride, k);
  }
}

class MappedSplit final : public Dataset {
 public:
  MappedSplit(std::vector<ShardRange> ranges, std::string description, std::string id_form,
              std::string id_numbering)
      : description_(std::move(description)),
        id_form_(std::move(id_form)),
        id_numbering_(std::move(id_numbering)) {
    for (ShardRange& range : ranges) add(std::move(range));
  }

  const Schema& schema() const override { return criteo_schema(); }
  int64_t rows() const override { return starts_.back(); }
  BagLengths bag_lengths(int64_t feature) const override { return bag_width(feature); }
  std::string describe() const override { return description_; }
  std::string id_form() const override { return id_form_; }
  std::string id_numbering() const override { return id_numbering_; }
  std::string dense_transform() const override {
    return pieces_.front().shard->dense.type == StoredType::kCount ? kLogPlusOne : kLogPlusThree;
  }

  void read(std::span<const int64_t> rows, Batch& batch) const override {
    shape(std::ssize(rows), batch);
    const bool scans = is_scan(rows);
    std::array<int64_t, kTileRows> tile{};
    std::vector<bool> was_read(pieces_.size());
    for (int64_t done = 0; done < batch.rows;) {
      const size_t i = piece_of(rows[done]);
      int64_t size = 0;
      for (; size < std::min(kTileRows, batch.rows - done); ++size) {
        const int64_t row = rows[done + size];
        if (row < starts_[i] || row >= starts_[i + 1]) break;
        tile[size] = row + pieces_[i].shift;
        if (!scans && done + size + kTileRows < batch.rows) prefetch(rows[done + size + kTileRows]);
      }
      read_tile(*pieces_[i].shard, std::span(tile).first(size), done, batch);
      was_read[i] = true;
      done += size;
    }
    for (size_t i = 0; i < pieces_.size(); ++i) {
      if (was_read[i]) std::ranges::for_each(pieces_[i].watches, &FileWatch::require_unchanged);
    }
    if (scans) scanned(rows.front(), rows.back() + 1);
  }

 private:
  /// Most files keep a row's ids together and a Batch keeps a feature's. Turning this many rows at
  /// a time keeps both sides in the cache.
  static constexpr int64_t kTileRows = 32;

  struct Piece {
    std::shared_ptr<const StoredShard> shard;
    int64_t shift;                         ///< From a row of the split to the shard's.
    std::vector<const MappedRows*> files;  ///< Each once.
    std::set<const FileWatch*> watches;
  };

  int64_t bag_width(int64_t feature) const { return pieces_.front().shard->bags[feature].width; }

  void add(ShardRange range) {
    const StoredShard& shard = *range.shard;
    Piece& piece = pieces_.emplace_back(Piece{std::move(range.shard), range.first - rows()});
    starts_.push_back(rows() + range.end - range.first);
    piece.files = {shard.labels.rows.get(), shard.dense.rows.get()};
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      const StoredColumn& bags = shard.bags[feature];
      piece.files.push_back(bags.rows.get());
      if (bags.width == bag_width(feature)) continue;
      throw DataError("{} has bags of {} ids, but {} has bags of {}. Expand all days alike.",
                      bags.file, bags.width, pieces_.front().shard->bags[feature].file,
                      bag_width(feature));
    }
    piece.files.erase(std::unique(piece.files.begin(), piece.files.end()), piece.files.end());
    for (const MappedRows* rows : piece.files)
      piece.watches.insert(&watches_.try_emplace(&rows->file(), rows->file()).first->second);
  }

  void shape(int64_t rows, Batch& batch) const {
    batch.rows = rows;
    batch.dense.resize(rows * kCriteoDense);
    batch.labels.resize(rows);
    batch.offsets.resize(rows * kCriteoSparse + 1);
    int64_t ids = 0;
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      const int64_t width = bag_width(feature);
      if (ids + rows * width > std::numeric_limits<uint32_t>::max()) {
        throw DataError("{}: {} rows have 2^32 ids or more. Use smaller bags or batches.",
                        description_, format_count(rows));
      }
      for (int64_t row = 0; row < rows; ++row, ids += width) {
        batch.offsets[feature * rows + row] = ids;
      }
    }
    batch.offsets.back() = ids;
    batch.ids.resize(ids);
  }

  static void read_tile(const StoredShard& shard, std::span<const int64_t> rows, int64_t first,
                        Batch& batch) {
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      read_stored_dense(shard.dense, rows[i], &batch.dense[(first + i) * kCriteoDense]);
      batch.labels[first + i] = read_stored_label(shard.labels, rows[i]);
    }
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      const StoredColumn& bags = shard.bags[feature];
      int64_t* ids = &batch.ids[batch.offsets[feature * batch.rows + first]];
      if (bags.type == StoredType::kInt64) {
        read_stored_bags<int64_t>(bags, rows, ids);
      } else {
        read_stored_bags<int32_t>(bags, rows, ids);
      }
    }
  }

  size_t piece_of(int64_t row) const {
    return std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
  }

  void prefetch(int64_t row) const {
    const Piece& piece = pieces_[piece_of(row)];
    for (const MappedRows* file : piece.files) file->prefetch(row + piece.shift);
  }

  void scanned(int64_t first, int64_t end) const {
    for (size_t i = piece_of(first); starts_[i] < end; ++i) {
      const Piece& piece = pieces_[i];
      for (const MappedRows* file : piece.files) {
        file->scanned(std::max(first, starts_[i]) + piece.shift,
                      std::min(end, starts_[i + 1]) + piece.shift);
      }
    }
  }

  std::string description_;
  std::string id_form_;
  std::string id_numbering_;
  std::vector<Piece> pieces_;
  std::map<const MappedFile*, FileWatch> watches_;
  std::vector<int64_t> starts_ = {0};  ///< Each piece's first row, then the row count.
};

}  // namespace

bool StoredShard::has_wrapped_ids() const {
  constexpr int64_t kSampleRows = 256;
  for (int64_t row = 0; row < std::min(rows(), kSampleRows); ++row) {
    for (const StoredColumn& column : bags) {
      // The sign is in an id's last four bytes.
      if (load_stored<int32_t>(column.at(row), column.type == StoredType::kInt64) < 0) return true;
    }
  }
  return false;
}

ShardRange whole_shard(StoredShard shard) {
  const int64_t rows = shard.rows();
  const auto check = [&](const StoredColumn& column) {
    if (column.rows->rows() == rows) return;
    throw DataError(
        "{} has {} rows, but {} has {}. They must describe the same samples: preprocess or copy "
        "them again.",
        shard.dense.file, format_count(rows), column.file, format_count(column.rows->rows()));
  };
  check(shard.labels);
  std::ranges::for_each(shard.bags, check);
  return {std::make_shared<const StoredShard>(std::move(shard)), 0, rows};
}

std::unique_ptr<Dataset> join_shards(std::vector<ShardRange> ranges, std::string description,
                                     std::string id_form, std::string id_numbering) {
  return std::make_unique<MappedSplit>(std::move(ranges), std::move(description),
                                       std::move(id_form), std::move(id_numbering));
}

}  // namespace hotrow
