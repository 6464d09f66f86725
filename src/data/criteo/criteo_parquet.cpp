#include "data/criteo/criteo_parquet.h"

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <mutex>

#include "base/error.h"
#include "base/file.h"
#include "base/parallel_tasks.h"
#include "base/text.h"
#include "data/criteo/criteo_records.h"

namespace hotrow {
namespace {

constexpr int64_t kDecodedRows = 2048;
constexpr std::string_view kNotFromNvtabular =
    "--binary_path takes Parquet that NVTabular or `hotrow prepare` has transformed; --train_data "
    "takes any.";

/// A column of a row group, whose values come as doubles: those hold every valid one exactly.
class NumberChunk {
 public:
  NumberChunk(const Path& path, parquet::RowGroupReader& group, const std::string& name,
              bool needs_floats, int64_t first_row)
      : path_(path), name_(name), next_row_(first_row) {
    const int index = group.metadata()->schema()->ColumnIndex(name);
    if (index < 0) {
      throw DataError("{}: there is no column {} of single numbers. {}", path.native(), name,
                      kNotFromNvtabular);
    }
    reader_ = group.Column(index);
    const parquet::Type::type type = reader_->type();
    const bool is_float = type == parquet::Type::FLOAT || type == parquet::Type::DOUBLE;
    const bool is_integer = type == parquet::Type::INT32 || type == parquet::Type::INT64;
    if ((is_float || (is_integer && !needs_floats)) &&
        reader_->descr()->max_repetition_level() == 0)
      return;
    throw DataError("{}: column {} has the type {}, but must have {}. {}", path.native(), name,
                    parquet::TypeToString(type), needs_floats ? "floats" : "integers",
                    kNotFromNvtabular);
  }

  /// Calls store(i, value) for the next `count` values. It returns whether the value is valid.
  void read(int64_t count, std::string_view valid, const auto& store) {
    switch (reader_->type()) {
      case parquet::Type::INT32:
        return read_as<parquet::Int32Reader>(count, valid, store);
      case parquet::Type::INT64:
        return read_as<parquet::Int64Reader>(count, valid, store);
      case parquet::Type::FLOAT:
        return read_as<parquet::FloatReader>(count, valid, store);
      default:
        return read_as<parquet::DoubleReader>(count, valid, store);
    }
  }

 private:
  template <class Reader>
  void read_as(int64_t count, std::string_view valid, const auto& store) {
    std::array<typename Reader::T, kDecodedRows> values;
    std::array<int16_t, kDecodedRows> levels;
    auto& reader = dynamic_cast<Reader&>(*reader_);
    for (int64_t done = 0; done < count;) {
      int64_t present = 0;
      const int64_t rows =
          reader.ReadBatch(count - done, levels.data(), nullptr, values.data(), &present);
      if (rows == 0) throw parquet::ParquetException("column ", name_, " ends early");
      if (present < rows) {
        fail(done + (std::ranges::find(levels, 0) - levels.begin()), "the value is null");
      }
      for (int64_t i = 0; i < rows; ++i, ++done) {
        if (!store(done, values[i])) fail(done, fmt::format("{} is not {}", values[i], valid));
      }
    }
    next_row_ += count;
  }

  [[noreturn]] void fail(int64_t row, const std::string& cause) const {
    throw DataError("{}: row {} (from 0), column {}: {}. {}", path_.native(), next_row_ + row,
                    name_, cause, kNotFromNvtabular);
  }

  const Path& path_;
  std::string name_;
  int64_t next_row_;
  std::shared_ptr<parquet::ColumnReader> reader_;
};

/// Row groups that one thread decodes.
struct ParquetStretch {
  const Path* path;
  int first_group;
  int end_group;
  int64_t file_row;
  int64_t cache_row;
};

/// Calls `use` with the open file, and names it in what Arrow throws.
void with_parquet_file(const Path& path, const auto& use) {
  try {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();  // Or a whole row group would be in memory.
    properties.set_page_checksum_verification(true);
    use(*parquet::ParquetFileReader::OpenFile(path, /*memory_map=*/false, properties));
  } catch (const parquet::ParquetException& error) {
    throw DataError(
        "{}: cannot be read as Parquet: {}. If it is damaged or cut off, copy it again.",
        path.native(), quote(error.what()));
  }
}

void decode_raw_records(std::span<NumberChunk> columns, std::span<RawRecord> records) {
  const int64_t count = std::ssize(records);
  columns[0].read(count, "0 or 1", [&](int64_t i, double label) {
    records[i].label = label == 1;
    return label == 0 || label == 1;
  });
  for (int64_t column = 0; column < kCriteoDense; ++column) {
    columns[1 + column].read(count, "a finite float", [&](int64_t i, double value) {
      if (!(std::abs(value) <= std::numeric_limits<float>::max())) return false;
      records[i].dense[column] = static_cast<float>(value);
      return true;
    });
  }
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    columns[1 + kCriteoDense + feature].read(count, "an int32", [&](int64_t i, double id) {
      if (!(id >= -0x1p31 && id < 0x1p31)) return false;
      records[i].ids[feature] = static_cast<int32_t>(id);
      return static_cast<int32_t>(id) == id;
    });
  }
}

void decode_stretch(const ParquetStretch& stretch, const File& cache, const auto& advance) {
  const Path& path = *stretch.path;
  with_parquet_file(path, [&](parquet::ParquetFileReader& file) {
    std::vector<RawRecord> records(kDecodedRows);
    int64_t done = 0;
    for (int index = stretch.first_group; index < stretch.end_group; ++index) {
      const auto group = file.RowGroup(index);
      std::vector<NumberChunk> columns;
      const auto add = [&](const std::vector<std::string>& names, bool needs_floats) {
        for (const std::string& name : names)
          columns.emplace_back(path, *group, name, needs_floats, stretch.file_row + done);
      };
      add(criteo_schema().labels, false);
      add(criteo_schema().dense, true);
      add(criteo_schema().sparse, false);
      for (const int64_t end = done + group->metadata()->num_rows(); done < end;) {
        const std::span block = std::span(records).first(std::min(kDecodedRows, end - done));
        decode_raw_records(columns, block);
        write_items(cache, stretch.cache_row + done, block);
        done += std::ssize(block);
        advance(std::ssize(block));
      }
    }
  });
}

}  // namespace

File cache_criteo_parquet(const std::vector<Path>& files, const Path& cache_dir,
                          const RowProgress& progress) {
  // Each stretch reads its file's footer again, so a file has only so many.
  constexpr int kMostStretches = 16;
  std::vector<ParquetStretch> stretches;
  int64_t rows = 0;
  for (const Path& path : files) {
    with_parquet_file(path, [&](parquet::ParquetFileReader& file) {
      const int groups = file.metadata()->num_row_groups();
      const int step = groups / kMostStretches + 1;
      const int64_t rows_before = rows;
      for (int group = 0; group < groups; ++group) {
        if (group % step == 0) {
          stretches.push_back(
              {&path, group, std::min(group + step, groups), rows - rows_before, rows});
        }
        const int64_t count = file.metadata()->RowGroup(group)->num_rows();
        if (count < 0 || count >> 40 != 0) throw parquet::ParquetException("a bad row count");
        rows += count;
      }
    });
  }
  if (rows == 0) {
    throw DataError("{}: the Parquet files have no rows. Check that they are the right ones.",
                    files.front().parent_path().native());
  }

  File cache = File::temporary(cache_dir);
  const double needed = static_cast<double>(rows) * sizeof(RawRecord);
  if (const double room = free_disk_bytes(cache_dir); needed > room) {
    throw DataError(
        "{}: the decoded copy of {} Parquet rows needs {}, but only {} is free. Free some space, "
        "or set --cache_dir to a larger disk.",
        cache_dir.native(), format_count(rows), format_bytes(needed), format_bytes(room));
  }
  std::mutex mutex;
  int64_t done = 0;
  std::atomic<bool> has_failed = false;
  run_parallel_tasks(std::ssize(stretches), [&](int64_t i) {
    if (has_failed) return;
    try {
      decode_stretch(stretches[i], cache, [&](int64_t count) {
        const std::lock_guard lock(mutex);
        progress(done += count, rows);
      });
    } catch (...) {
      has_failed = true;
      throw;
    }
  });
  return cache;
}

}  // namespace hotrow
