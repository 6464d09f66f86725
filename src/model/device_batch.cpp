#include "model/device_batch.h"

#include <atomic>

#include "data/catalogue.h"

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
  global_samples_ = global_samples;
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
    const int64_t rows = graph_.most_rows(given.value.rows, capacity);
    staged_given_.emplace_back(pool, rows * given.value.width);
    given_.push_back(pool.matrix(&MemoryPlan::batches, weights.type(), rows,
                                 pool.stride_for(given.value.width)));
  }
  for (const GroupTables& group : weights.groups()) {
    bags_.emplace_back(pool, group, capacity);
    stacks_.emplace_back(pool, group.group(), capacity);
  }
}

const std::vector<float>& DeviceBatch::values_of(const Graph::Given& given, const Batch& batch) {
  if (!graph_.next_item()) return batch.dense;
  gathered_.clear();
  const auto gather = [&](const Batch& from, int64_t row) {
    const auto first =
        from.dense.begin() + row * (std::ssize(from.dense) / from.rows) + given.first_column;
    gathered_.insert(gathered_.end(), first, first + given.value.width);
  };
  if (given.value.rows.are_samples()) {
    for (int64_t row = 0; row < batch.rows; ++row) gather(batch, row);
    return gathered_;
  }
  // Row 0 of a catalogue has every value missing.
  for (const int64_t item : graph_.groups()[given.value.rows.group].items_in(batch))
    gather(batch.choice.catalogue->features(), std::max<int64_t>(item, 0));
  return gathered_;
}

int64_t DeviceBatch::count(Rows rows) const {
  if (rows.are_samples()) return samples_;
  return rows.part < 0 ? stacks_[rows.group].rows() : stacks_[rows.group].part(rows.part).rows;
}

void DeviceBatch::load(Stream& stream, const Batch& batch, bool for_training, BatchParcel* parcel) {
  samples_ = batch.rows;
  global_samples_ = parcel != nullptr ? parcel->global_samples() : samples_;
  for (DeviceStack& stack : stacks_) stack.load(stream, batch);
  for (size_t i = 0; const Graph::Given& given : graph_.given()) {
    const Matrix& matrix = given_[i];
    StagedArray<float>& staged = staged_given_[i++];
    if (!has_zeros_) stream.zero(matrix.data, matrix.bytes());
    const std::vector<float>& values = values_of(given, batch);
    if (values.empty()) continue;
    const int64_t width = given.value.width;
    const Matrix raw{staged.upload(stream, values), NumberType::kFloat32, count(given.value.rows),
                     width, width};
    stream.run(CopyMatrix{raw, matrix.top(raw.rows).columns(0, width)});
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
