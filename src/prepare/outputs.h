#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "prepare/options.h"
#include "prepare/row_writer.h"

// Which files a layout has, and which rows go into each.

namespace hotrow {

/// The rows [first, end) of all inputs, in their final order.
struct NamedRows {
  std::string name;
  int64_t first = 0;
  int64_t end = 0;

  int64_t rows() const { return end - first; }
};

/// Rows that one writer takes. A rerun keeps the outputs that are finished.
struct Output : NamedRows {
  std::function<std::unique_ptr<RowWriter>(const WriterContext&)> open;
};

/// `splits` are train, validation and test. An output's name is unique, and starts with the
/// directory that it needs.
std::vector<Output> plan_outputs(PreparedLayout layout, const std::vector<NamedRows>& days,
                                 const std::vector<NamedRows>& splits);

/// For all of the layout's files together.
int64_t output_bytes_per_row(const PrepareOptions& options);

/// The files in `directory` that a reader could take for part of this layout.
std::vector<Path> files_of_layout(PreparedLayout layout, const Path& directory);

/// Whether one of those, relative to the directory, may be written for inputs with these stems. How
/// many Parquet files there will be is not known before the rows are counted.
bool may_be_written(PreparedLayout layout, const std::vector<std::string>& stems, const Path& file);

}  // namespace hotrow
