#include "scoring/scorer.h"

#include "columns/features.h"
#include "placement/placement_report.h"
#include "placement/run_setup.h"
#include "placement/sharding.h"
#include "quality/batch_scores.h"

namespace hotrow {
namespace {

Path model_directory(const Path& path) {
  if (std::filesystem::is_directory(path) || path.filename() == Manifest::kFileName) return path;
  throw DataError(
      "{}: there is no such directory. Give --model the --output_dir of a finished run.",
      path.native());
}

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

}  // namespace

Scorer::Scorer(const Path& model, DeviceOptions options, const RankOptions& memory)
    : saved_(model_directory(model)),
      device_(open_device(with_precision_of(manifest(), options), job_)),
      ids_(ids_of(saved_)) {
  // SGD has no state to allocate.
  WorkspaceShape shape{manifest().model,
                       {device_.precision, {OptimizerKind::kSgd}},
                       {kBatchRows, std::vector<int64_t>(manifest().schema.sparse.size(), 1)}};
  for (size_t feature = 0; manifest().columns && feature < shape.capacity.longest_bags.size();
       ++feature)
    shape.capacity.longest_bags[feature] =
        longest_bag(manifest().columns->used[feature], kBatchListIds / kBatchRows);
  if (!manifest().bag_sizes.empty()) shape.capacity.longest_bags = manifest().bag_sizes;
  Backend& backend = *device_.backend;
  const Placement placement =
      place_model(job_, backend, shape, memory, memory_of_rank(backend, job_));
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

std::vector<float> Scorer::logits(const Batch& batch, int64_t& rows_scored) {
  LoaderBuffers& buffers = work_->evaluation_batches;
  DeviceBatch& loaded = buffers.slots[0].device;
  loaded.load(*buffers.stream, batch, false);
  buffers.stream->wait();
  work_->model.predict(*work_->stream, loaded);
  std::vector<float> scores = work_->model.logits(*work_->stream, batch.rows);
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
