#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "data/criteo/criteo.h"
#include "data/dataset.h"

namespace hotrow {

/// What parsed text and random data share: the schema, and exactly one id in every bag.
class CriteoDataset : public Dataset {
 public:
  const Schema& schema() const final { return criteo_schema(); }
  int64_t rows() const final { return rows_; }
  BagLengths bag_lengths(int64_t /*feature*/) const final { return 1; }
  std::string describe() const final { return description_; }

 protected:
  /// Sources store a row's ids together and a Batch stores a feature's. Turning this many rows at
  /// a time keeps both sides in the first-level cache.
  static constexpr int64_t kTileRows = 32;

  CriteoDataset(int64_t rows, std::string description)
      : rows_(rows), description_(std::move(description)) {}

 private:
  int64_t rows_;
  std::string description_;
};

}  // namespace hotrow
