#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <algorithm>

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
    // Arrow's own pool keeps what is freed, and a dictionary of ids is seldom smaller than they
    // are.
    const auto properties = parquet::WriterProperties::Builder()
                                .memory_pool(arrow::system_memory_pool())
                                ->disable_dictionary()
                                ->compression(parquet::Compression::SNAPPY)
                                ->data_pagesize(32 << 10)
                                ->build();
    naming_failure([&] {
      PARQUET_ASSIGN_OR_THROW(sink_, arrow::io::FileOutputStream::Open(path_));
      file_ = parquet::ParquetFileWriter::Open(sink_, criteo_parquet_schema(), properties);
    });
  }

  void write(std::span<const RawRecord> rows) override {
    while (!rows.empty()) {
      const auto part = rows.first(least(kGroupRows - held_, std::ssize(rows)));
      std::ranges::copy(part, &group_[held_]);
      rows = rows.subspan(part.size());
      if ((held_ += std::ssize(part)) == kGroupRows) naming_failure([&] { write_group(); });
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
  static constexpr int64_t kGroupRows = 1 << 15;

  void naming_failure(const auto& action) const {
    try {
      action();
    } catch (const parquet::ParquetException& error) {
      throw DataError("{}: cannot write: {}. Free some space there, or choose another place.",
                      path_.native(), error.what());
    }
  }

  template <class Writer>
  void write_column(parquet::ColumnWriter& column, const auto& value_of) const {
    std::array<typename Writer::T, kBlockRows> values;
    for (int64_t first = 0; first < held_; first += kBlockRows) {
      const int64_t count = least(kBlockRows, held_ - first);
      for (int64_t i = 0; i < count; ++i) values[i] = value_of(group_[first + i]);
      dynamic_cast<Writer&>(column).WriteBatch(count, nullptr, nullptr, values.data());
    }
  }

  void write_group() {
    parquet::RowGroupWriter& group = *file_->AppendBufferedRowGroup();
    run_parallel_tasks(group.num_columns(), [&](int64_t i) {
      parquet::ColumnWriter& column = *group.column(i);
      if (i == 0) {
        write_column<parquet::Int32Writer>(column, [](const RawRecord& row) { return row.label; });
      } else if (i <= kCriteoDense) {
        write_column<parquet::FloatWriter>(column,
                                           [i](const RawRecord& row) { return row.dense[i - 1]; });
      } else {
        write_column<parquet::Int32Writer>(
            column, [i](const RawRecord& row) { return row.ids[i - 1 - kCriteoDense]; });
      }
    });
    group.Close();
    held_ = 0;
  }

  Path path_;
  std::shared_ptr<arrow::io::FileOutputStream> sink_;
  std::unique_ptr<parquet::ParquetFileWriter> file_;
  Pages<RawRecord> group_{kGroupRows};
  int64_t held_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> make_parquet_writer(const WriterContext& context,
                                               const std::string& name) {
  return std::make_unique<CriteoParquetWriter>(context.directory / name);
}

}  // namespace hotrow
