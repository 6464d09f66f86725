// read_rate npy|npz|binary DIRECTORY
//
// Prints, as JSON, the rows a second at which one thread does a loader's work on the training
// split: reading batches and turning their ids into table rows.

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include "base/stopwatch.h"
#include "data/criteo/criteo.h"
#include "data/criteo/criteo_layouts.h"
#include "data/row_order.h"
#include "features/id_map.h"

namespace hotrow {
namespace {

double rows_per_second(const Dataset& data, bool shuffle) {
  constexpr int64_t kBatchRows = 2048;
  const IdMap ids = IdMap::modulo({kCriteo1TbTableRows.begin(), kCriteo1TbTableRows.end()});
  const RowOrder order(data.rows(), shuffle, 0, 0);
  std::vector<int64_t> rows;
  Batch batch;
  const Stopwatch watch;
  for (int64_t first = 0; first < data.rows(); first += kBatchRows) {
    rows.resize(std::min(kBatchRows, data.rows() - first));
    order.fill(first, rows);
    data.read(rows, batch);
    ids.apply(batch);
  }
  return static_cast<double>(data.rows()) / watch.seconds();
}

void print_read_rates(std::string_view kind, const Path& directory) {
  const Stopwatch watch;
  const Splits splits = kind == "npy"   ? open_criteo_npy(directory, CriteoLayout::kTerabyte)
                        : kind == "npz" ? open_criteo_npz(directory, CriteoLayout::kTerabyte)
                                        : open_binary_path(directory, {});
  const double opening = watch.seconds() / static_cast<double>(splits.train->rows());
  // Opening counts, since that is when Parquet is decoded.
  const auto rate = [&](bool shuffle) {
    return 1 / (opening + 1 / rows_per_second(*splits.train, shuffle));
  };
  const double in_order = rate(false);
  fmt::print("{{\"in_order\": {}, \"shuffled\": {}}}\n", in_order, rate(true));
}

}  // namespace
}  // namespace hotrow

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: read_rate npy|npz|binary DIRECTORY");
  hotrow::print_read_rates(arguments[1], arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
