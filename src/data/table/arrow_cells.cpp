#include "data/table/arrow_cells.h"

#include <absl/strings/escaping.h>
#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/util/key_value_metadata.h>

#include <cstring>
#include <deque>

#include "base/text.h"
#include "data/arrow_status.h"
#include "data/table/times.h"

namespace hotrow {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;

bool is_uuid(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid";
}

bool is_one_value(const arrow::DataType& type) {
  if (type.id() != arrow::Type::DICTIONARY) return !arrow::is_nested(type.storage_id());
  return is_one_value(*static_cast<const arrow::DictionaryType&>(type).value_type());
}

ArrayPointer storage_of(const ArrayPointer& array) {
  if (array->type_id() != arrow::Type::EXTENSION) return array;
  return static_cast<const arrow::ExtensionArray&>(*array).storage();
}

template <class Visit>
auto visit_lists(const arrow::Array& array, const Visit& visit) {
  switch (array.type_id()) {
    case arrow::Type::LIST:
      return visit(static_cast<const arrow::ListArray&>(array));
    case arrow::Type::LARGE_LIST:
      return visit(static_cast<const arrow::LargeListArray&>(array));
    case arrow::Type::LIST_VIEW:
      return visit(static_cast<const arrow::ListViewArray&>(array));
    case arrow::Type::LARGE_LIST_VIEW:
      return visit(static_cast<const arrow::LargeListViewArray&>(array));
    default:
      return visit(static_cast<const arrow::FixedSizeListArray&>(array));
  }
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

  std::vector<Cell> of_intervals(const ArrayPointer& array) const {
    const auto cell = [](double months, double days, double seconds) {
      return Cell::of(months * kSecondsPerMonth + days * kSecondsPerDay + seconds);
    };
    if (!is_parquet_interval) {
      return each<arrow::MonthDayNanoIntervalArray>(array, [&](const auto& interval) {
        return cell(interval.months, interval.days, interval.nanoseconds / 1e9);
      });
    }
    return each<arrow::FixedSizeBinaryArray>(array, [&](std::string_view bytes) {
      std::array<uint32_t, 3> parts{};
      std::memcpy(parts.data(), bytes.data(), sizeof parts);
      return cell(parts[0], parts[1], parts[2] / 1e3);
    });
  }

  /// As a number it is its seconds, and as a category the text that a CSV file would have.
  std::vector<Cell> of_times_of_day(const ArrayPointer& array) const {
    const auto texts = std::make_shared<std::deque<std::string>>();
    block.storage.push_back(texts);
    const ArrayPointer ticks = cast(array, arrow::time64(arrow::TimeUnit::MICRO));
    return each<arrow::Time64Array>(ticks, [&](int64_t micros) {
      const int64_t second = micros / 1'000'000;
      std::string& text = texts->emplace_back(
          fmt::format("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60));
      if (micros % 1'000'000 != 0) text += fmt::format(".{:06}", micros % 1'000'000);
      return Cell{Cell::kReal, 0, micros / 1e6, text};
    });
  }

  std::vector<Cell> of_timestamps(const ArrayPointer& array) const {
    const auto unit = static_cast<const arrow::TimestampType&>(*array->type()).unit();
    const double per_second = std::array{1.0, 1e3, 1e6, 1e9}[unit];
    return each<arrow::TimestampArray>(array, [&](int64_t ticks) {
      // Text that has no more than six decimals is read as microseconds.
      const bool has_whole_micros = unit == arrow::TimeUnit::NANO && ticks % 1000 == 0;
      const int64_t micros = ticks / 1000;
      return Cell{Cell::kTime, 0, has_whole_micros ? micros / 1e6 : ticks / per_second};
    });
  }

  std::vector<Cell> of(const ArrayPointer& array) const {
    const arrow::Type::type type = array->type_id();
    if (type == arrow::Type::NA) return std::vector<Cell>(array->length());
    if (rules != ValueRules::kFirst) {
      if (is_uuid(*array->type())) return of_bytes(with_uuids_as_text(array, file));
      if (is_parquet_interval || type == arrow::Type::INTERVAL_MONTH_DAY_NANO)
        return of_intervals(array);
      if (arrow::is_time(type)) return of_times_of_day(array);
      if (type == arrow::Type::TIMESTAMP) return of_timestamps(array);
    }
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

  template <class Lists>
  CellColumn items_of(const std::string& name, const Lists& lists) const {
    CellColumn column{.starts = {0}};
    // Lists that lie end to end are converted together.
    int64_t first = 0, end = 0;
    const auto convert = [&] {
      std::vector<Cell> cells = of(lists.values()->Slice(first, end - first));
      if (column.cells.empty()) return column.cells.swap(cells);
      column.cells.insert(column.cells.end(), cells.begin(), cells.end());
    };
    for (int64_t row = 0; row < lists.length(); ++row) {
      int64_t items = lists.IsValid(row) ? lists.value_length(row) : 0;
      if (items > kLongestList && items - lists.value_slice(row)->null_count() > kLongestList) {
        block.faults.try_emplace(row, fmt::format("column {}: {}", list_names({name}),
                                                  describe_long_list(std::exchange(items, 0))));
      }
      column.starts.push_back(column.starts.back() + items);
      if (items == 0) continue;
      if (lists.value_offset(row) != end) {
        convert();
        first = lists.value_offset(row);
      }
      end = lists.value_offset(row) + items;
    }
    convert();
    return column;
  }

  CellColumn lists_of(const std::string& name, const ArrayPointer& array) const {
    return visit_lists(*array, [&](const auto& lists) { return items_of(name, lists); });
  }

  const std::string& file;
  Spelling spelling;
  RowBlock& block;
  std::vector<double> missing_numbers;
  ValueRules rules;
  bool is_parquet_interval;
};

}  // namespace

bool is_sequence(const arrow::DataType& type) {
  return arrow::is_list_like(type.id()) ? type.id() != arrow::Type::MAP
                                        : arrow::is_list_view(type.id());
}

bool has_cells(const arrow::DataType& type) {
  return is_one_value(is_sequence(type) ? *type.field(0)->type() : type);
}

CellColumn cells_of(const arrow::Field& field, const ArrayPointer& array,
                    const Selection& selection, const std::string& file, RowBlock& block) {
  const std::string declared =
      field.metadata() ? field.metadata()->Get(kDeclaredKey).ValueOr("") : "";
  const CellMaker maker{file,
                        {.missing_values = selection.missing_values},
                        block,
                        missing_numbers(selection.missing_values),
                        selection.rules,
                        declared == kDeclaredInterval};
  const arrow::Type::type type = array->type_id();
  CellColumn column = is_sequence(*array->type()) ? maker.lists_of(field.name(), array)
                                                  : CellColumn{maker.of(array)};
  column.is_typed = true;
  column.is_string = arrow::is_string(type) || type == arrow::Type::STRING_VIEW;
  column.is_categorical = type == arrow::Type::DICTIONARY || declared == kDeclaredCategorical;
  return column;
}

int64_t count_items(const arrow::Array& array) {
  if (!is_sequence(*array.type())) return 0;
  return visit_lists(array, [](const auto& lists) {
    int64_t items = 0;
    for (int64_t row = 0; row < lists.length(); ++row) items += lists.value_length(row);
    return items;
  });
}

ArrayPointer with_uuids_as_text(const ArrayPointer& array, const std::string& file) {
  if (!is_uuid(*array->type())) return array;
  const ArrayPointer storage = storage_of(array);
  const auto& uuids = static_cast<const arrow::FixedSizeBinaryArray&>(*storage);
  arrow::StringBuilder builder;
  for (int64_t i = 0; i < uuids.length(); ++i) {
    std::string text = absl::BytesToHexString(std::string(uuids.GetView(i)));
    for (const size_t place : {8, 13, 18, 23}) text.insert(place, 1, '-');
    check_read(uuids.IsValid(i) ? builder.Append(text) : builder.AppendNull(), file);
  }
  return check_read(builder.Finish(), file);
}

}  // namespace hotrow
