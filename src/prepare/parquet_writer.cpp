#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "base/error.h"
#include "base/portable.h"
#include "prepare/blocks.h"
#include "prepare/pages.h"
#include "prepare/row_writer.h"

namespace hotrow {
namespace {

std::shared_ptr<parquet::schema::GroupNode> criteo_parquet_schema() {
  using parquet::schema::GroupNode;
  parquet::schema::NodeVector columns;
  const auto add = [&](const std::vector<std::string>& names, parquet::Type::type type) {
    for (const std::string& name : names) {
      columns.push_back(
          parquet::schema::PrimitiveNode::Make(name, parquet::Repetition::REQUIRED, type));
    }
  };
  add(criteo_schema().labels, parquet::Type::INT32);
  add(criteo_schema().dense, parquet::Type::FLOAT);
  add(criteo_schema().sparse, parquet::Type::INT32);
  return std::static_pointer_cast<GroupNode>(
      GroupNode::Make("schema", parquet::Repetition::REQUIRED, columns));
}

class CriteoParquetWriter final : public RowWriter {
 public:
  explicit CriteoParquetWriter(Path path) : path_(std::move(path)) {
    // Arrow's own pool keeps what is freed. Plain pages cost one thread little more than a copy.
    const auto properties = parquet::WriterProperties::Builder()
                                .memory_pool(arrow::system_memory_pool())
                                ->disable_dictionary()
                                ->compression(parquet::Compression::UNCOMPRESSED)
                                ->data_pagesize(64 << 10)
                                ->build();
    naming_failure([&] {
      PARQUET_ASSIGN_OR_THROW(sink_, arrow::io::FileOutputStream::Open(path_));
      file_ = parquet::ParquetFileWriter::Open(sink_, criteo_parquet_schema(), properties);
    });
  }

  void write(std::span<const RawRecord> rows) override {
    while (!rows.empty()) {
      const auto part = rows.first(least(kGroupRows - held_, std::ssize(rows)));
      run_parallel_tasks(ceil_div(std::ssize(part), kBlockRows), [&](int64_t block) {
        const auto rest = part.subspan(block * kBlockRows);
        turn(rest.first(least(kBlockRows, std::ssize(rest))), held_ + block * kBlockRows);
      });
      rows = rows.subspan(part.size());
      held_ += std::ssize(part);
      if (held_ == kGroupRows) naming_failure([&] { write_group(); });
    }
  }

  std::deque<File> finish() override {
    naming_failure([&] {
      if (held_ > 0) write_group();
      file_->Close();
      PARQUET_THROW_NOT_OK(sink_->Close());
    });
    std::deque<File> files;
    files.push_back(File::open(path_));
    return files;
  }

 private:
  /// Fixed, so that a file's bytes do not depend on how its rows arrive.
  static constexpr int64_t kGroupRows = 1 << 16;
  /// Columns that were a power of two apart would evict each other from the cache.
  static constexpr int64_t kColumnStride = kGroupRows + 16;

  void naming_failure(const auto& action) const {
    try {
      action();
    } catch (const parquet::ParquetException& error) {
      throw DataError("{}: cannot write: {}. Free some space there, or choose another place.",
                      path_.native(), error.what());
    }
  }

  void turn(std::span<const RawRecord> rows, int64_t at) const {
    for (const RawRecord& row : rows) {
      labels_[at] = row.label;
      for (int64_t i = 0; i < kCriteoDense; ++i) dense_[i * kColumnStride + at] = row.dense[i];
      for (int64_t i = 0; i < kCriteoSparse; ++i) ids_[i * kColumnStride + at] = row.ids[i];
      ++at;
    }
  }

  template <class Writer>
  void write_columns(parquet::RowGroupWriter& group,
                     const Pages<typename Writer::T>& columns) const {
    for (int64_t first = 0; first < columns.size(); first += kColumnStride) {
      dynamic_cast<Writer&>(*group.NextColumn())
          .WriteBatch(held_, nullptr, nullptr, &columns[first]);
    }
  }

  void write_group() {
    parquet::RowGroupWriter& group = *file_->AppendRowGroup();
    write_columns<parquet::Int32Writer>(group, labels_);
    write_columns<parquet::FloatWriter>(group, dense_);
    write_columns<parquet::Int32Writer>(group, ids_);
    group.Close();
    held_ = 0;
  }

  Path path_;
  std::shared_ptr<arrow::io::FileOutputStream> sink_;
  std::unique_ptr<parquet::ParquetFileWriter> file_;
  Pages<int32_t> labels_{kColumnStride};
  Pages<float> dense_{kCriteoDense * kColumnStride};
  Pages<int32_t> ids_{kCriteoSparse * kColumnStride};
  int64_t held_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> make_parquet_writer(const WriterContext& context,
                                               const std::string& name) {
  return std::make_unique<CriteoParquetWriter>(context.directory / name);
}

}  // namespace hotrow
