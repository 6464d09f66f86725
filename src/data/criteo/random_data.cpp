#include "data/criteo/random_data.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"
#include "data/criteo/criteo_dataset.h"
#include "data/criteo/quick_normal.h"

namespace hotrow {
namespace {

class RandomData final : public CriteoDataset {
 public:
  RandomData(std::vector<int64_t> table_rows, int64_t rows, uint64_t seed)
      : CriteoDataset(rows, "random data (there is nothing to learn, so expect an AUC of 0.5)"),
        table_rows_(std::move(table_rows)),
        key_(RandomKey{seed}.at(kRandomData)) {}

  std::string id_form() const override { return "random"; }

  void read(std::span<const int64_t> rows, Batch& batch) const override {
    const int64_t count = std::ssize(rows);
    shape_criteo_batch(count, batch);
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      const RandomKey column = key_.at(kIds).at(feature);
      const __uint128_t table_rows = static_cast<uint64_t>(table_rows_[feature]);
      int64_t* ids = batch.ids.data() + feature * count;
      // The top half of the product is uniform below table_rows, and needs no division.
      for (int64_t i = 0; i < count; ++i) ids[i] = column.at(rows[i]).value * table_rows >> 64;
    }
    const RandomKey dense = key_.at(kDense);
    const RandomKey labels = key_.at(kLabels);
    for (int64_t i = 0; i < count; ++i) {
      const RandomKey row = dense.at(rows[i]);
      for (int64_t column = 0; column < kCriteoDense; ++column) {
        batch.dense[i * kCriteoDense + column] = normal_(row.at(column));
      }
      batch.labels[i] = labels.at(rows[i]).below(2);
    }
  }

 private:
  enum Stream : uint64_t { kIds, kDense, kLabels };

  std::vector<int64_t> table_rows_;
  RandomKey key_;
  QuickNormal normal_;
};

}  // namespace

std::unique_ptr<Dataset> make_random_data(const std::vector<int64_t>& table_rows, int64_t rows,
                                          uint64_t seed) {
  if (table_rows.size() != kCriteoSparse) {
    throw OptionError(
        "Random data has {} sparse features, but {} embedding table sizes were given. Give {}.",
        kCriteoSparse, table_rows.size(), kCriteoSparse);
  }
  if (const int64_t fewest = std::ranges::min(table_rows); fewest < 1) {
    throw OptionError(
        "Random data cannot draw ids for an embedding table of {} rows. Give at least 1.", fewest);
  }
  return std::make_unique<RandomData>(table_rows, rows, seed);
}

}  // namespace hotrow
