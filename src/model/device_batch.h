#pragma once

#include "model/device_stack.h"
#include "model/weights.h"

namespace hotrow {

/// One batch's ids on their way between ranks, in every group. The methods are IdParcel's.
class BatchParcel {
 public:
  BatchParcel(MemoryPool& pool, const Weights& weights);

  void pack(const Batch& batch, int64_t global_samples);
  void announce(int flag);
  int send();
  void abandon();
  IdParcel& of(size_t group) { return parcels_[group]; }
  int64_t global_samples() const { return global_samples_; }

 private:
  std::deque<IdParcel> parcels_;
  int64_t global_samples_ = 0;
};

/// One batch on the device. It can be loaded on one stream while another batch is trained on.
class DeviceBatch {
 public:
  DeviceBatch(MemoryPool& pool, const Weights& weights, const BatchCapacity& capacity);

  /// The batch's ids must already be table rows. The last load must have finished.
  /// A shared model takes this rank's slice, and the parcel that has sent its ids.
  void load(Stream& stream, const Batch& batch, bool for_training, BatchParcel* parcel = nullptr);
  /// Fetches any spilled rows that load() had no room for. `stream` is the one that will use it.
  void settle(Stream& stream) const;

  int64_t samples() const { return samples_; }
  int64_t global_samples() const { return global_samples_; }
  int64_t count(Rows rows) const;
  const DeviceStack& stack(size_t group) const { return stacks_[group]; }
  /// The ids that its buffers have grown by, beyond the plan.
  int64_t growth() const;
  /// A pass over its buffers depends on nothing else that the host knows.
  uint64_t replay_key(bool training) const;

  /// For each of Graph::given(). The gaps between rows are more columns, of zeros: the fastest
  /// products need whole packs.
  const std::vector<Matrix>& given() const { return given_; }
  const GroupBags& bags(size_t group) const { return bags_[group]; }
  const float* labels() const { return labels_; }
  /// Null where all are 1.
  const float* weights() const { return weights_; }

 private:
  const std::vector<float>& values_of(const Graph::Given& given, const Batch& batch);

  const Graph& graph_;
  uint64_t serial_;  ///< Names its buffers, and so changes when they move.
  int64_t samples_ = 0;
  int64_t global_samples_ = 0;
  std::vector<StagedArray<float>> staged_given_;
  std::vector<Matrix> given_;
  bool has_zeros_ = false;
  std::vector<float> gathered_;
  StagedArray<float> staged_labels_;
  StagedArray<float> staged_weights_;
  const float* labels_ = nullptr;
  const float* weights_ = nullptr;
  std::deque<GroupBags> bags_;
  std::vector<DeviceStack> stacks_;
};

}  // namespace hotrow
