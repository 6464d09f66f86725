#include "columns/arrow_table.h"

#include <absl/strings/escaping.h>
#include <arrow/array.h>
#include <arrow/array/builder_base.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include <deque>
#include <numeric>

#include "base/text.h"
#include "data/arrow_status.h"

namespace hotrow {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;

bool is_sequence(const arrow::DataType& type) {
  return arrow::is_list(type.id()) && type.id() != arrow::Type::MAP;
}

bool is_one_value(const arrow::DataType& type) {
  if (type.id() != arrow::Type::DICTIONARY) return !arrow::is_nested(type.storage_id());
  return is_one_value(*static_cast<const arrow::DictionaryType&>(type).value_type());
}

ArrayPointer storage_of(const ArrayPointer& array) {
  if (array->type_id() != arrow::Type::EXTENSION) return array;
  return static_cast<const arrow::ExtensionArray&>(*array).storage();
}

/// Turns arrays of any type that is not nested into cells.
struct CellMaker {
  ArrayPointer cast(const ArrayPointer& array, const std::shared_ptr<arrow::DataType>& type) const {
    return check_read(arrow::compute::Cast(*array, type, arrow::compute::CastOptions::Unsafe()),
                      file);
  }

  template <class Array, class Make>
  static std::vector<Cell> each(const ArrayPointer& array, const Make& make) {
    const auto& values = static_cast<const Array&>(*array);
    std::vector<Cell> cells(values.length());
    for (int64_t i = 0; i < values.length(); ++i) {
      if (values.IsValid(i)) cells[i] = make(values.GetView(i));
    }
    return cells;
  }

  std::vector<Cell> of_bytes(const ArrayPointer& array) const {
    const ArrayPointer bytes = cast(array, arrow::large_binary());
    const auto hex = std::make_shared<std::deque<std::string>>();
    block.storage.insert(block.storage.end(), {bytes, hex});
    return each<arrow::LargeBinaryArray>(bytes, [&](std::string_view value) {
      if (is_utf8(value)) return read_cell(value, spelling);
      return Cell{.kind = Cell::kText,
                  .text = hex->emplace_back(absl::BytesToHexString(std::string(value)))};
    });
  }

  /// A cast would fail on Polars' categories, whose values are views.
  ArrayPointer decoded(const arrow::DictionaryArray& codes) const {
    const ArrayPointer stored = storage_of(codes.dictionary());
    const auto builder = check_read(arrow::MakeBuilder(stored->type()), file);
    const arrow::ArraySpan values(*stored->data());
    for (int64_t i = 0; i < codes.length(); ++i) {
      check_read(codes.IsNull(i) ? builder->AppendNull()
                                 : builder->AppendArraySlice(values, codes.GetValueIndex(i), 1),
                 file);
    }
    return check_read(builder->Finish(), file);
  }

  /// --missing_values may name a number, such as -999.
  Cell unless_missing(const Cell& cell) const {
    return std::ranges::count(missing_numbers, cell.number) > 0 ? Cell{} : cell;
  }

  std::vector<Cell> of(const ArrayPointer& array) const {
    const arrow::Type::type type = array->type_id();
    if (type == arrow::Type::NA) return std::vector<Cell>(array->length());
    if (type == arrow::Type::EXTENSION) return of(storage_of(array));
    if (type == arrow::Type::DICTIONARY)
      return of(decoded(static_cast<const arrow::DictionaryArray&>(*array)));
    // By way of text, since no other type holds all of their values.
    if (type == arrow::Type::BOOL || type == arrow::Type::UINT64 || arrow::is_decimal(type))
      return of_bytes(cast(array, arrow::utf8()));
    if (arrow::is_floating(type)) {
      return each<arrow::DoubleArray>(cast(array, arrow::float64()), [&](double value) {
        Cell cell = unless_missing(Cell::of(value));
        cell.is_single = type == arrow::Type::FLOAT;
        return cell;
      });
    }
    if (type == arrow::Type::TIMESTAMP || type == arrow::Type::DATE32 ||
        type == arrow::Type::DATE64) {
      return each<arrow::TimestampArray>(
          cast(array, arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")),
          [](int64_t ticks) { return Cell{Cell::kTime, 0, ticks / 1e6}; });
    }
    // In seconds, since files differ in their units.
    if (type == arrow::Type::DURATION || arrow::is_time(type)) {
      const auto unit = arrow::TimeUnit::MICRO;
      const ArrayPointer ticks =
          cast(array, arrow::is_time(type) ? arrow::time64(unit) : arrow::duration(unit));
      return each<arrow::Int64Array>(cast(ticks, arrow::int64()),
                                     [](int64_t value) { return Cell::of(value / 1e6); });
    }
    if (!arrow::is_primitive(type)) return of_bytes(array);
    return each<arrow::Int64Array>(cast(array, arrow::int64()),
                                   [&](int64_t value) { return unless_missing(Cell::of(value)); });
  }

  CellColumn column_of(const ArrayPointer& array) const {
    if (!is_sequence(*array->type())) return {of(array)};
    const ArrayPointer wide = cast(array, arrow::large_list(array->type()->field(0)));
    const auto& lists = static_cast<const arrow::LargeListArray&>(*wide);
    CellColumn column{of(check_read(lists.Flatten(), file)), {0}};
    for (int64_t i = 0; i < lists.length(); ++i)
      column.starts.push_back(column.starts.back() +
                              (lists.IsValid(i) ? lists.value_length(i) : 0));
    return column;
  }

  const std::string& file;
  Spelling spelling;
  RowBlock& block;
  std::vector<double> missing_numbers;
};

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
  arrow::RecordBatchReader& read_fields(const std::vector<int>& fields) override {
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
  fields_.insert(selection_.columns.begin(), selection_.columns.end());
  fields_.erase(Selection::kAbsent);
  for (const int field : fields_) require_cells(*schema_->field(field));
  fields_.insert(selection_.keys.begin(), selection_.keys.end());
  batches_ = &read_fields({fields_.begin(), fields_.end()});
}

TableFile::Decoder ArrowTable::next() {
  const auto batch = check_read(batches_->Next(), name());
  if (!batch) return nullptr;
  return [this, batch, first = std::exchange(rows_read_, rows_read_ + batch->num_rows())] {
    return decode(*batch, first);
  };
}

int64_t ArrowTable::stored_bytes_read() const {
  return static_cast<int64_t>(1.0 * bytes_ * rows_read_ / std::max<int64_t>(rows_, 1));
}

void ArrowTable::require_cells(const arrow::Field& field) const {
  const arrow::DataType& type = *field.type();
  if (is_one_value(is_sequence(type) ? *type.field(0)->type() : type)) return;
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
    return batch.column(static_cast<int>(std::distance(fields_.begin(), fields_.find(field))));
  };
  const CellMaker maker{name(),
                        {.missing_values = selection_.missing_values},
                        block,
                        missing_numbers(selection_.missing_values)};
  for (const int field : selection_.columns)
    block.columns.push_back(field == Selection::kAbsent ? CellColumn{}
                                                        : maker.column_of(array(field)));
  for (const int field : selection_.keys) block.keys.push_back(array(field));
  return block;
}

std::unique_ptr<TableFile> open_frame(const TableSource& source) {
  return std::make_unique<FrameTable>(source);
}

}  // namespace hotrow
