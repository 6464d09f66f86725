#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <numeric>

#include "columns/arrow_table.h"
#include "data/arrow_status.h"

namespace hotrow {
namespace {

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_leaves(child, leaves);
}

class ParquetTable final : public ArrowTable {
 public:
  explicit ParquetTable(const TableSource& source) : ArrowTable(source) {
    // Both keep a whole row group out of memory.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    parquet::ArrowReaderProperties batches;
    batches.set_pre_buffer(false);
    batches.set_batch_size(kBlockRows);
    pages.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    check_read(builder.OpenFile(source.path, false, pages), name());
    reader_ = check_read(builder.properties(batches)->Build(), name());
    std::shared_ptr<arrow::Schema> schema;
    check_read(reader_->GetSchema(&schema), name());
    describe(schema, reader_->parquet_reader()->metadata()->num_rows());
  }

 private:
  arrow::RecordBatchReader& read_fields(const std::vector<int>& fields) override {
    std::vector<int> leaves;
    for (const int field : fields) add_leaves(reader_->manifest().schema_fields[field], leaves);
    std::vector<int> groups(reader_->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    groups_ = check_read(reader_->GetRecordBatchReader(groups, leaves), name());
    return *groups_;
  }

  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> groups_;
};

}  // namespace

std::unique_ptr<TableFile> open_parquet_table(const TableSource& source) {
  return std::make_unique<ParquetTable>(source);
}

}  // namespace hotrow
