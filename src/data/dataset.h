#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "data/bag_lengths.h"
#include "data/batch.h"
#include "data/schema.h"

namespace hotrow {

/// Transforms of Criteo's counts, as a manifest names them.
constexpr const char* kLogPlusThree = "ln(max(x+3,1))";
constexpr const char* kLogPlusOne = "ln(x+1)";
/// What is added before the logarithm. Nothing for a transform that is neither of those.
inline std::optional<double> logarithm_offset(std::string_view transform) {
  if (transform == kLogPlusThree) return 3;
  return transform == kLogPlusOne ? std::optional(1.0) : std::nullopt;
}
/// The numbering of ids that were not renumbered.
constexpr const char* kRawNumbering = "raw";

/// Rows that can be read in any order.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual const Schema& schema() const = 0;
  virtual int64_t rows() const = 0;
  /// Of this sparse feature. A part of a data set may give those of the whole.
  virtual BagLengths bag_lengths(int64_t feature) const = 0;
  /// Where the rows come from, for the start of a run: "Criteo text train.tsv".
  virtual std::string describe() const = 0;
  /// How ids are written. One value gets different rows in different forms, so a model records it.
  virtual std::string id_form() const { return "text"; }
  /// What `hotrow prepare` recorded of its ids: a digest or kRawNumbering. Empty without a record.
  virtual std::string id_numbering() const { return ""; }
  /// What the counts of Criteo's rows went through.
  virtual std::string dense_transform() const { return kLogPlusThree; }

  /// Fills `batch` with these rows, in this order. May be called from several threads at once.
  virtual void read(std::span<const int64_t> rows, Batch& batch) const = 0;
  /// The ids that read() would give these rows in one feature.
  virtual int64_t count_ids(std::span<const int64_t> rows, int64_t feature) const {
    thread_local Batch batch;
    read(rows, batch);
    return batch.id_count(feature);
  }
};

enum class Split { kTrain, kVal, kTest };

struct Splits {
  std::unique_ptr<Dataset> train, val, test;

  /// Of those that there are.
  const Dataset& first() const { return *(train ? train : val ? val : test); }
};

}  // namespace hotrow
