#include <absl/strings/escaping.h>
#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <deque>
#include <numeric>
#include <set>

#include "base/text.h"
#include "columns/table_file.h"
#include "data/arrow_status.h"

namespace hotrow {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;

bool is_sequence(const arrow::DataType& type) {
  return arrow::is_list(type.id()) && type.id() != arrow::Type::MAP;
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

  /// --missing_values may name a number, such as -999.
  Cell unless_missing(const Cell& cell) const {
    return std::ranges::count(missing_numbers, cell.number) > 0 ? Cell{} : cell;
  }

  std::vector<Cell> of(const ArrayPointer& array) const {
    const arrow::Type::type type = array->type_id();
    if (type == arrow::Type::NA) return std::vector<Cell>(array->length());
    if (type == arrow::Type::EXTENSION)
      return of(static_cast<const arrow::ExtensionArray&>(*array).storage());
    if (type == arrow::Type::DICTIONARY)
      return of(
          cast(array, static_cast<const arrow::DictionaryType&>(*array->type()).value_type()));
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

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_leaves(child, leaves);
}

class ParquetTable final : public TableFile {
 public:
  explicit ParquetTable(const TableSource& source)
      : TableFile(source.name), bytes_(File::open(source.path).size()) {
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
    check_read(reader_->GetSchema(&schema_), name());
    set_column_names(schema_->field_names());
  }

  void select(Selection selection) override {
    selection_ = std::move(selection);
    fields_.insert(selection_.columns.begin(), selection_.columns.end());
    fields_.erase(Selection::kAbsent);
    for (const int field : fields_) require_cells(*schema_->field(field));
    fields_.insert(selection_.keys.begin(), selection_.keys.end());
    std::vector<int> leaves;
    for (const int field : fields_) add_leaves(reader_->manifest().schema_fields[field], leaves);
    std::vector<int> groups(reader_->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    batches_ = check_read(reader_->GetRecordBatchReader(groups, leaves), name());
  }

  Decoder next() override {
    const auto batch = check_read(batches_->Next(), name());
    if (!batch) return nullptr;
    return [this, batch, first = std::exchange(rows_read_, rows_read_ + batch->num_rows())] {
      return decode(*batch, first);
    };
  }

  int64_t stored_bytes_read() const override {
    const int64_t rows = reader_->parquet_reader()->metadata()->num_rows();
    return static_cast<int64_t>(1.0 * bytes_ * rows_read_ / std::max<int64_t>(rows, 1));
  }

 private:
  static constexpr int64_t kBlockRows = 2048;

  void require_cells(const arrow::Field& field) const {
    const arrow::DataType& type = *field.type();
    if (!arrow::is_nested((is_sequence(type) ? *type.field(0)->type() : type).storage_id())) return;
    throw DataError(
        "{}: column {} has the type {}, and a feature is a value or a flat list of ids. Flatten "
        "it, or leave it out with --ignore.",
        name(), quote(field.name()), quote(type.ToString()));
  }

  RowBlock decode(const arrow::RecordBatch& batch, int64_t rows_before) const {
    RowBlock block{name() + ": row", std::vector<int64_t>(batch.num_rows())};
    std::iota(block.places.begin(), block.places.end(), rows_before + 1);
    const auto array = [&](int field) {
      return batch.column(static_cast<int>(std::distance(fields_.begin(), fields_.find(field))));
    };
    CellMaker maker{name(), {.missing_values = selection_.missing_values}, block};
    for (const std::string& word : selection_.missing_values)
      maker.missing_numbers.push_back(read_cell(word, {}).number);
    for (const int field : selection_.columns)
      block.columns.push_back(field == Selection::kAbsent ? CellColumn{}
                                                          : maker.column_of(array(field)));
    for (const int field : selection_.keys) block.keys.push_back(array(field));
    return block;
  }

  int64_t bytes_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  Selection selection_;
  std::set<int> fields_;  ///< Those that a batch has.
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int64_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<TableFile> open_parquet_table(const TableSource& source) {
  return std::make_unique<ParquetTable>(source);
}

}  // namespace hotrow
