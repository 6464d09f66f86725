#include "model/device_batch.h"

#include <atomic>

namespace hotrow {
namespace {

uint64_t next_batch_serial() {
  static std::atomic<uint64_t> serial = 0;
  return serial++;
}

}  // namespace

BatchParcel::BatchParcel(MemoryPool& pool, const Weights& weights) {
  for (const GroupTables& group : weights.groups())
    parcels_.emplace_back(pool, group.exchange()->id_routes());
}

void BatchParcel::pack(const Batch& batch, int64_t global_samples) {
  for (IdParcel& parcel : parcels_) parcel.pack(batch, global_samples);
}

void BatchParcel::announce(int flag) {
  for (IdParcel& parcel : parcels_) parcel.announce(flag);
}

int BatchParcel::send() {
  int flag = 0;
  for (IdParcel& parcel : parcels_) flag = parcel.send();
  return flag;
}

void BatchParcel::abandon() {
  for (IdParcel& parcel : parcels_) parcel.abandon();
}

DeviceBatch::DeviceBatch(MemoryPool& pool, const Weights& weights, const BatchCapacity& capacity)
    : graph_(weights.graph()),
      serial_(next_batch_serial()),
      staged_labels_(pool, capacity.samples * weights.config().labels.size()),
      staged_weights_(pool, capacity.samples) {
  for (const Graph::Given& given : graph_.given()) {
    staged_given_.emplace_back(pool, capacity.samples * given.value.width);
    given_.push_back(pool.matrix(&MemoryPlan::batches, weights.type(), capacity.samples,
                                 pool.stride_for(given.value.width)));
  }
  for (const GroupTables& group : weights.groups()) bags_.emplace_back(pool, group, capacity);
}

const std::vector<float>& DeviceBatch::values_of(const Graph::Given& given, const Batch& batch) {
  if (!given.weights_of) return batch.dense;
  id_weights_.clear();
  for (int64_t row = 0; row < batch.rows; ++row) {
    for (Lookup::Position position{0, given.value.width}; position.place < position.length;
         ++position.place) {
      const auto at = position.find(&batch.offsets[*given.weights_of * batch.rows + row]);
      id_weights_.push_back(!at ? 0 : batch.id_weights.empty() ? 1 : batch.id_weights[*at]);
    }
  }
  return id_weights_;
}

void DeviceBatch::load(Stream& stream, const Batch& batch, bool for_training, BatchParcel* parcel) {
  samples_ = batch.rows;
  for (size_t i = 0; const Graph::Given& given : graph_.given()) {
    const Matrix& matrix = given_[i];
    StagedArray<float>& staged = staged_given_[i++];
    if (!has_zeros_) stream.zero(matrix.data, matrix.bytes());
    const std::vector<float>& values = values_of(given, batch);
    if (values.empty()) continue;
    const int64_t width = given.value.width;
    const Matrix raw{staged.upload(stream, values), NumberType::kFloat32, samples_, width, width};
    stream.run(CopyMatrix{raw, matrix.top(samples_).columns(0, width)});
  }
  has_zeros_ = true;
  labels_ = staged_labels_.upload(stream, batch.labels);
  weights_ = for_training && !batch.weights.empty() ? staged_weights_.upload(stream, batch.weights)
                                                    : nullptr;
  const int64_t grown = growth();
  for (size_t group = 0; group < bags_.size(); ++group)
    bags_[group].load(stream, batch, for_training,
                      parcel != nullptr ? &parcel->of(group) : nullptr);
  if (growth() != grown) serial_ = next_batch_serial();
}

void DeviceBatch::settle(Stream& stream) const {
  for (const GroupBags& bags : bags_) bags.own().settle(stream);
}

int64_t DeviceBatch::growth() const {
  int64_t ids = 0;
  for (const GroupBags& bags : bags_) ids += bags.growth();
  return ids;
}

uint64_t DeviceBatch::replay_key(bool training) const {
  return serial_ << 34 | static_cast<uint64_t>(samples_) << 2 |
         static_cast<uint64_t>(weights_ != nullptr) << 1 | static_cast<uint64_t>(training);
}

}  // namespace hotrow
