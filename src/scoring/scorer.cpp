#include "scoring/scorer.h"

#include "columns/features.h"
#include "placement/placement_report.h"
#include "placement/run_setup.h"
#include "placement/sharding.h"
#include "quality/batch_scores.h"

namespace hotrow {
namespace {

DeviceOptions with_precision_of(const Manifest& manifest, DeviceOptions options) {
  const auto trained = manifest.training.find("precision");
  if (options.precision || trained == manifest.training.end()) return options;
  options.precision = from_name<Precision>(trained->second);
  if (options.precision == Precision::kTf32) {
    options.precision = Precision::kFp32;
    options.allow_tf32 = true;
  }
  return options;
}

IdMap ids_of(const StartingPoint& saved) {
  if (auto vocabularies = saved.vocabularies()) return std::move(*vocabularies);
  std::vector<int64_t> rows;
  for (const TableConfig& table : saved.manifest()->model.embedding.tables)
    rows.push_back(table.rows);
  return IdMap::modulo(std::move(rows));
}

WorkspaceShape scoring_shape(const Manifest& manifest, const Device& device, int64_t available) {
  // SGD has no state to allocate. Lists start with room for one id each, which grows with the data.
  WorkspaceShape shape{
      manifest.model,
      {device.precision, {OptimizerKind::kSgd}},
      {Scorer::kBatchRows, std::vector<BagLengths>(manifest.schema.sparse.size(), 1)}};
  for (size_t feature = 0; BagLengths & bags : shape.capacity.bags) {
    if (manifest.columns) bags = bag_length(manifest.columns->used[feature]);
    if (!manifest.bag_sizes.empty()) bags = manifest.bag_sizes[feature];
    ++feature;
  }
  // A wide model may have been trained in small batches because no others fit.
  constexpr int64_t kMostBatchBytes = int64_t{512} << 20;
  for (; shape.capacity.samples > 1; shape.capacity.samples /= 2) {
    const MemoryPlan plan = Workspace::count(*device.backend, shape, {});
    const int64_t room = std::min(kMostBatchBytes, (available - plan.dense()) / 4);
    if (plan.activations + plan.batches <= room) break;
  }
  return shape;
}

/// The features of the rows [first, end), without their labels.
Batch features_of_rows(const Batch& batch, int64_t first, int64_t end) {
  const int64_t width = std::ssize(batch.dense) / batch.rows;
  Batch part{.rows = end - first,
             .dense = {batch.dense.begin() + first * width, batch.dense.begin() + end * width},
             .offsets = {0}};
  for (int64_t start = 0; start + 1 < std::ssize(batch.offsets); start += batch.rows) {
    for (int64_t bag = start + first; bag < start + end; ++bag) {
      part.ids.insert(part.ids.end(), batch.ids.begin() + batch.offsets[bag],
                      batch.ids.begin() + batch.offsets[bag + 1]);
      part.offsets.push_back(part.ids.size());
    }
  }
  return part;
}

}  // namespace

Scorer::Scorer(const Path& model, DeviceOptions options, const RankOptions& memory)
    : saved_(StartingPoint::of_model(model)),
      device_(open_device(with_precision_of(manifest(), options), job_)),
      ids_(ids_of(saved_)) {
  Backend& backend = *device_.backend;
  const int64_t available = memory_of_rank(backend, job_);
  const WorkspaceShape shape = scoring_shape(manifest(), device_, available);
  const Placement placement = place_model(job_, backend, shape, memory, available);
  work_ = Workspace::make(backend, shape, with_spill_directory(placement, {}));
  work_->model.initialize(*work_->stream, manifest().seed);
  saved_.load_into(work_->model, *work_->stream);
}

std::string Scorer::describe_spill() const {
  const Placement& placement = work_->model.placement();
  if (placement.spill.slots == 0) return "";
  return hotrow::describe_spill(manifest().model.embedding, {OptimizerKind::kSgd}, placement,
                                device_.backend->kind());
}

void Scorer::add_logits(const Batch& batch, std::vector<float>& scores) {
  if (batch.rows <= work_->model.capacity().samples) {
    LoaderBuffers& buffers = work_->evaluation_batches;
    DeviceBatch& loaded = buffers.slots[0].device;
    loaded.load(*buffers.stream, batch, false);
    buffers.stream->wait();
    try {
      work_->model.predict(*work_->stream, loaded);
      const std::vector<float> own = work_->model.logits(*work_->stream, batch.rows);
      scores.insert(scores.end(), own.begin(), own.end());
      return;
    } catch (const BatchDoesNotFit&) {
      if (batch.rows == 1) throw;
    }
  }
  add_logits(features_of_rows(batch, 0, batch.rows / 2), scores);
  add_logits(features_of_rows(batch, batch.rows / 2, batch.rows), scores);
}

std::vector<float> Scorer::logits(const Batch& batch, int64_t& rows_scored) {
  std::vector<float> scores;
  add_logits(batch, scores);
  if (const auto bad = first_not_finite(scores); bad != scores.end()) {
    throw Error(
        "The model scores row {} of the data as {}. Its weights are too large: train with a lower "
        "--learning_rate.",
        rows_scored + (bad - scores.begin()) / manifest().model.labels + 1, *bad);
  }
  rows_scored += batch.rows;
  return scores;
}

}  // namespace hotrow
