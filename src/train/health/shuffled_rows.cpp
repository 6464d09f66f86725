#include "train/health/shuffled_rows.h"

#include <algorithm>

#include "data/row_order.h"

namespace hotrow {

std::vector<FeatureSet> each_feature(const Schema& schema) {
  std::vector<FeatureSet> features;
  features.reserve(schema.dense.size() + schema.sparse.size());
  for (int64_t place = 0; const std::string& name : schema.dense) {
    // A vector's values are named "text[0]" and so on, and count as one feature with its bag.
    const std::string vector = name.substr(0, name.rfind('['));
    const bool is_part = vector != name && std::ranges::count(schema.sparse, name) == 0;
    if (!is_part || features.empty() || features.back().name != vector)
      features.push_back({is_part ? vector : name});
    features.back().dense.push_back(place++);
  }
  for (int64_t bag = 0; const std::string& name : schema.sparse) {
    const auto number = std::ranges::find(features, name, &FeatureSet::name);
    (number != features.end() ? *number : features.emplace_back(FeatureSet{name}))
        .sparse.push_back(bag++);
  }
  return features;
}

FeatureSet all_ids(const Schema& schema) {
  FeatureSet ids;
  for (const FeatureSet& feature : each_feature(schema)) {
    if (feature.dense.empty()) ids.sparse.push_back(feature.sparse.front());
  }
  return ids;
}

ShuffledRows::ShuffledRows(const Dataset& whole, const RowSample& sample)
    : whole_(whole), sample_(sample), donors_(sample.rows()) {
  RowOrder(sample.rows(), true, 0, 0).fill(0, donors_);
  shuffle_only({});
}

void ShuffledRows::shuffle_only(const FeatureSet& features) {
  shuffles_dense_.assign(schema().dense.size(), 0);
  shuffles_sparse_.assign(schema().sparse.size(), 0);
  for (const int64_t feature : features.dense) shuffles_dense_[feature] = 1;
  for (const int64_t feature : features.sparse) shuffles_sparse_[feature] = 1;
}

void ShuffledRows::read(std::span<const int64_t> rows, Batch& batch) const {
  batch.rows = std::ssize(rows);
  batch.dense.resize(rows.size() * shuffles_dense_.size());
  batch.labels.resize(rows.size() * sample_.label_count());
  float* dense = batch.dense.data();
  float* label = batch.labels.data();
  for (const int64_t row : rows) {
    for (size_t feature = 0; feature < shuffles_dense_.size(); ++feature)
      *dense++ = sample_.dense(shuffles_dense_[feature] != 0 ? donors_[row] : row, feature);
    for (int64_t i = 0; i < sample_.label_count(); ++i) *label++ = sample_.label(row, i);
  }
  batch.offsets.assign(1, 0);
  batch.ids.clear();
  for (size_t feature = 0; feature < shuffles_sparse_.size(); ++feature) {
    const bool is_shuffled = shuffles_sparse_[feature] != 0;
    for (const int64_t row : rows) {
      for (const int64_t id : sample_.bag(is_shuffled ? donors_[row] : row, feature))
        batch.ids.push_back(id);
      batch.offsets.push_back(batch.ids.size());
    }
  }
  // A loader's buffers come from earlier passes.
  batch.weights.clear();
  batch.groups.clear();
}

}  // namespace hotrow
