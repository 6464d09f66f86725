#pragma once

#include "data/row_sample.h"

namespace hotrow {

/// Inputs of a model that are shuffled as one, by their places in the schema.
struct FeatureSet {
  std::string name;
  std::vector<int64_t> dense, sparse;
};

/// A column of numbers has a dense value and a bag, and is one feature.
std::vector<FeatureSet> each_feature(const Schema& schema);
/// The bags that are not a number's buckets.
FeatureSet all_ids(const Schema& schema);

/// A sample of `whole`, in which each row has another row's values of some features.
class ShuffledRows final : public Dataset {
 public:
  ShuffledRows(const Dataset& whole, const RowSample& sample);

  /// Not while it is being read.
  void shuffle_only(const FeatureSet& features);

  const Schema& schema() const override { return whole_.schema(); }
  int64_t rows() const override { return sample_.rows(); }
  BagLengths bag_lengths(int64_t feature) const override { return whole_.bag_lengths(feature); }
  std::string describe() const override { return whole_.describe(); }
  void read(std::span<const int64_t> rows, Batch& batch) const override;

 private:
  const Dataset& whole_;
  const RowSample& sample_;
  std::vector<int64_t> donors_;
  std::vector<char> shuffles_dense_, shuffles_sparse_;
};

}  // namespace hotrow
