#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "data/batch.h"
#include "data/schema.h"

namespace hotrow {

/// Rows that can be read in any order.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual const Schema& schema() const = 0;
  virtual int64_t rows() const = 0;
  /// The most ids that one row has for this sparse feature. Buffers are sized by it.
  virtual int64_t longest_bag(int64_t feature) const = 0;
  /// Where the rows come from, for the start of a run: "Criteo text train.tsv".
  virtual std::string describe() const = 0;
  /// How ids are written. One value gets different rows in different forms, so a model records it.
  virtual std::string id_form() const { return "text"; }

  /// Fills `batch` with these rows, in this order. May be called from several threads at once.
  virtual void read(std::span<const int64_t> rows, Batch& batch) const = 0;
};

struct Splits {
  std::unique_ptr<Dataset> train, val, test;
};

}  // namespace hotrow
