#include "data/row_sample.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/random.h"

namespace hotrow {
namespace {

constexpr int64_t kMostSampledIds = int64_t{1} << 21;
/// More rows than this may be on a disk, where each run costs a seek.
constexpr int64_t kMostRowsSampledSingly = int64_t{1} << 22;
constexpr int64_t kSampledRunRows = 64;
/// Enough to tell how long the bags are.
constexpr int64_t kPilotRows = 512;

}  // namespace

RowSample::RowSample(const Schema& schema, int64_t run_rows)
    : run_rows_(run_rows),
      dense_count_(std::ssize(schema.dense)),
      label_count_(std::ssize(schema.labels)),
      offsets_(schema.sparse.size(), {0}),
      ids_(schema.sparse.size()) {}

void RowSample::append(const Batch& batch) {
  rows_ += batch.rows;
  dense_.insert(dense_.end(), batch.dense.begin(), batch.dense.end());
  labels_.insert(labels_.end(), batch.labels.begin(), batch.labels.end());
  weights_.insert(weights_.end(), batch.weights.begin(), batch.weights.end());
  const uint32_t* offset = batch.offsets.data();
  for (size_t feature = 0; feature < ids_.size(); ++feature) {
    for (int64_t row = 0; row < batch.rows; ++row, ++offset) {
      for (uint32_t i = offset[0]; i < offset[1]; ++i) ids_[feature].push_back(batch.ids[i]);
      offsets_[feature].push_back(ids_[feature].size());
    }
  }
}

std::optional<RowSample> RowSample::draw(const Dataset& data, int64_t among, int64_t count) {
  count = std::min(count, among);
  if (count > kPilotRows) {
    const std::optional<RowSample> pilot = draw(data, among, kPilotRows);
    if (!pilot) return std::nullopt;
    int64_t ids = 1;
    for (const std::vector<int64_t>& feature : pilot->ids_) ids += std::ssize(feature);
    count = std::clamp(kMostSampledIds * kPilotRows / ids, kPilotRows, count);
  }
  const int64_t run_rows = among > kMostRowsSampledSingly ? std::min(kSampledRunRows, count) : 1;
  const int64_t runs = count / run_rows;
  RowSample sample(data.schema(), run_rows);
  std::vector<int64_t> rows(run_rows);
  Batch batch;
  try {
    // One run from each of equal stretches. Each is a read of its own, which a reader takes for a
    // scan, so the file's pages do not stay resident.
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t start = run * among / runs;
      const uint64_t places = (run + 1) * among / runs - start - run_rows + 1;
      const int64_t place = RandomKey{static_cast<uint64_t>(among)}.at(run).value % places;
      std::iota(rows.begin(), rows.end(), start + place);
      data.read(rows, batch);
      sample.append(batch);
    }
  } catch (const DataError&) {
    return std::nullopt;
  }
  return sample;
}

}  // namespace hotrow
