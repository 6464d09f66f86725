#include <absl/strings/escaping.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <numeric>

#include "data/arrow_status.h"
#include "data/table/arrow_cells.h"
#include "data/table/arrow_table.h"

namespace hotrow {
namespace {

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_leaves(child, leaves);
}

/// The writer's own schema. Arrow's reader restores its categoricals only if they are of strings.
std::shared_ptr<arrow::Schema> stored_schema(const parquet::FileMetaData& metadata) {
  const auto& entries = metadata.key_value_metadata();
  std::string bytes;
  if (!entries || !absl::Base64Unescape(entries->Get("ARROW:schema").ValueOr(""), &bytes))
    return nullptr;
  arrow::io::BufferReader input(arrow::Buffer::FromString(std::move(bytes)));
  arrow::ipc::DictionaryMemo dictionaries;
  return arrow::ipc::ReadSchema(&input, &dictionaries).ValueOr(nullptr);
}

class ParquetTable final : public ArrowTable {
 public:
  explicit ParquetTable(const TableSource& source) : ArrowTable(source), path_(source.path) {
    open(ValueRules::kSecond);
    std::shared_ptr<arrow::Schema> schema;
    check_read(reader_->GetSchema(&schema), name());
    describe(with_declarations(schema->fields()), metadata().num_rows());
  }

 private:
  const parquet::FileMetaData& metadata() const { return *reader_->parquet_reader()->metadata(); }

  void open(ValueRules rules) {
    // Both keep a whole row group out of memory.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    parquet::ArrowReaderProperties batches;
    batches.set_pre_buffer(false);
    pages.set_page_checksum_verification(true);
    if (rules != ValueRules::kFirst) {
      // Nanoseconds would overflow at Spark's 9999-12-31.
      batches.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
      batches.set_arrow_extensions_enabled(true);
    }
    parquet::arrow::FileReaderBuilder builder;
    check_read(builder.OpenFile(path_, false, pages), name());
    reader_ = check_read(builder.properties(batches)->Build(), name());
  }

  std::shared_ptr<arrow::Schema> with_declarations(arrow::FieldVector fields) const {
    const auto stored = stored_schema(metadata());
    for (int i = 0; i < std::ssize(fields); ++i) {
      std::vector<int> leaves;
      add_leaves(reader_->manifest().schema_fields[i], leaves);
      const auto original = stored ? stored->GetFieldByName(fields[i]->name()) : nullptr;
      const bool is_interval =
          leaves.size() == 1 &&
          metadata().schema()->Column(leaves[0])->logical_type()->is_interval();
      if (is_interval || (original && original->type()->id() == arrow::Type::DICTIONARY)) {
        fields[i] = fields[i]->WithMetadata(arrow::key_value_metadata(
            {kDeclaredKey}, {is_interval ? kDeclaredInterval : kDeclaredCategorical}));
      }
    }
    return arrow::schema(std::move(fields));
  }

  /// Fewer if a row group's lists are long.
  int64_t rows_at_once(const std::vector<int>& leaves) const {
    int64_t rows = kBlockRows;
    for (int number = 0; number < metadata().num_row_groups(); ++number) {
      const auto group = metadata().RowGroup(number);
      double items = 1;
      for (const int leaf : leaves) {
        if (metadata().schema()->Column(leaf)->max_repetition_level() > 0)
          items += static_cast<double>(group->ColumnChunk(leaf)->num_values());
      }
      while (rows > 1 && rows * items > 1.0 * kBlockItems * std::max<int64_t>(group->num_rows(), 1))
        rows /= 2;
    }
    return rows;
  }

  arrow::RecordBatchReader& read_fields(const std::vector<int>& fields, ValueRules rules) override {
    if (rules == ValueRules::kFirst) open(rules);
    std::vector<int> leaves;
    for (const int field : fields) add_leaves(reader_->manifest().schema_fields[field], leaves);
    std::vector<int> groups(reader_->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    reader_->set_batch_size(rows_at_once(leaves));
    groups_ = check_read(reader_->GetRecordBatchReader(groups, leaves), name());
    return *groups_;
  }

  Path path_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> groups_;
};

}  // namespace

std::unique_ptr<TableFile> open_parquet_table(const TableSource& source) {
  return std::make_unique<ParquetTable>(source);
}

}  // namespace hotrow
