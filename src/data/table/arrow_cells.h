#pragma once

#include <arrow/type_fwd.h>

#include "data/table/table_file.h"

namespace hotrow {

/// A key of a field's metadata, for what Parquet declares and Arrow's reader does not restore.
inline constexpr const char* kDeclaredKey = "hotrow:declared";
inline constexpr const char* kDeclaredCategorical = "categorical";
inline constexpr const char* kDeclaredInterval = "interval";

bool is_sequence(const arrow::DataType& type);
/// Whether it is a value or a flat list of values.
bool has_cells(const arrow::DataType& type);

/// Turns an array into cells, which point into the block's storage. A list beyond the limit is
/// left empty, and is its row's fault.
CellColumn cells_of(const arrow::Field& field, const std::shared_ptr<arrow::Array>& array,
                    const Selection& selection, const std::string& file, RowBlock& block);

/// Of all its lists. 0 for an array of single values.
int64_t count_items(const arrow::Array& array);

/// UUIDs as their usual text, and any other array as it is.
std::shared_ptr<arrow::Array> with_uuids_as_text(const std::shared_ptr<arrow::Array>& array,
                                                 const std::string& file);

}  // namespace hotrow
