#include "data/table/arrow_table.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.h"
#include "data/arrow_status.h"
#include "data/table/arrow_cells.h"

namespace hotrow {
namespace {

/// Blocks of one size, so that neither the speed nor a score's last bit depends on a frame's
/// chunks.
class EvenBlocks final : public arrow::RecordBatchReader {
 public:
  explicit EvenBlocks(Frame frame) : frame_(std::move(frame)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return frame_->schema(); }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    batch->reset();
    if (next_row_ >= frame_->num_rows()) return arrow::Status::OK();
    const int64_t first = std::exchange(next_row_, next_row_ + ArrowTable::kBlockRows);
    return frame_->Slice(first, ArrowTable::kBlockRows)->CombineChunksToBatch().Value(batch);
  }

 private:
  Frame frame_;
  int64_t next_row_ = 0;
};

class FrameTable final : public ArrowTable {
 public:
  explicit FrameTable(const TableSource& source) : ArrowTable(source), frame_(source.frame) {
    describe(frame_->schema(), frame_->num_rows());
  }

 private:
  arrow::RecordBatchReader& read_fields(const std::vector<int>& fields,
                                        ValueRules /*rules*/) override {
    reader_.emplace(check_read(frame_->SelectColumns(fields), name()));
    return *reader_;
  }

  Frame frame_;
  std::optional<EvenBlocks> reader_;
};

}  // namespace

int64_t TableSource::stored_bytes() const {
  if (frame) return arrow::util::TotalBufferSize(*frame);
  return std::filesystem::is_regular_file(path) ? std::filesystem::file_size(path) : 0;
}

ArrowTable::ArrowTable(const TableSource& source)
    : TableFile(source.name), bytes_(source.stored_bytes()), is_frame_(source.frame != nullptr) {}

void ArrowTable::describe(std::shared_ptr<arrow::Schema> schema, int64_t rows) {
  schema_ = std::move(schema);
  rows_ = rows;
  set_column_names(schema_->field_names());
}

void ArrowTable::select(Selection selection) {
  selection_ = std::move(selection);
  std::set<int> fields(selection_.columns.begin(), selection_.columns.end());
  fields.erase(Selection::kAbsent);
  for (const int field : fields) require_cells(*schema_->field(field));
  fields.insert(selection_.keys.begin(), selection_.keys.end());
  fields_.assign(fields.begin(), fields.end());
  batches_ = &read_fields(fields_, selection_.rules);
}

TableFile::Decoder ArrowTable::next() {
  if (!rest_ || rest_->num_rows() == 0) rest_ = check_read(batches_->Next(), name());
  if (!rest_) return nullptr;
  const auto items = [](const arrow::RecordBatch& rows) {
    int64_t count = 0;
    for (const auto& column : rows.columns()) count += count_items(*column);
    return count;
  };
  std::shared_ptr<arrow::RecordBatch> batch = rest_;
  while (batch->num_rows() > 1 && items(*batch) > kBlockItems)
    batch = batch->Slice(0, batch->num_rows() / 2);
  rest_ = rest_->Slice(batch->num_rows());
  return [this, batch, first = std::exchange(rows_read_, rows_read_ + batch->num_rows())] {
    return decode(*batch, first);
  };
}

int64_t ArrowTable::stored_bytes_read() const {
  return static_cast<int64_t>(1.0 * bytes_ * rows_read_ / std::max<int64_t>(rows_, 1));
}

void ArrowTable::require_cells(const arrow::Field& field) const {
  const arrow::DataType& type = *field.type();
  if (has_cells(type)) return;
  throw DataError(
      "{}: column {} has the type {}, and a feature is a value or a flat list of ids. Flatten "
      "it, or leave it out with --ignore.",
      name(), quote(field.name()), quote(type.ToString()));
}

RowBlock ArrowTable::decode(const arrow::RecordBatch& batch, int64_t rows_before) const {
  // Data frames count from 0.
  RowBlock block{name() + (is_frame_ ? ": position" : ": row"),
                 std::vector<int64_t>(batch.num_rows())};
  std::iota(block.places.begin(), block.places.end(), rows_before + (is_frame_ ? 0 : 1));
  const auto array = [&](int field) {
    return batch.column(
        static_cast<int>(std::ranges::lower_bound(fields_, field) - fields_.begin()));
  };
  for (const int field : selection_.columns)
    block.columns.push_back(
        field == Selection::kAbsent
            ? CellColumn{}
            : cells_of(*schema_->field(field), array(field), selection_, name(), block));
  for (const int field : selection_.keys)
    block.keys.push_back(with_uuids_as_text(array(field), name()));
  return block;
}

std::unique_ptr<TableFile> open_frame(const TableSource& source) {
  return std::make_unique<FrameTable>(source);
}

}  // namespace hotrow
