#pragma once

#include <random>

#include "embedding/table_fixture.h"

namespace hotrow {

/// Tables with two batch buffers, as a loader has, and no layers above them.
class TrainedTables {
 public:
  static constexpr int64_t kSamples = 24;

  TrainedTables(MemoryPool& pool, Stream& stream, const TableGroup& config, OptimizerKind kind,
                const SpillPlan& spill = {}, BagLengths planned = 1)
      : stream_(stream),
        optimizer_{kind},
        tables_(pool, config, optimizer_, spill),
        capacity_{kSamples, std::vector(config.tables.size(), planned)},
        bags_{DeviceBags(pool, tables_, capacity_), DeviceBags(pool, tables_, capacity_)},
        pooled_(pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, kSamples,
                            std::ssize(config.tables) * config.dim)),
        device_state_(pool.array<StepState>(&MemoryPlan::activations, 1)) {
    tables_.initialize(stream, 5);
  }

  EmbeddingTables& tables() { return tables_; }

  /// Seeded ids, of which the small ones recur.
  Batch batch(int64_t number) const {
    std::mt19937 engine(number);
    Batch batch{.rows = kSamples, .offsets = {0}};
    for (const Table& table : tables_.config().tables) {
      for (int64_t sample = 0; sample < kSamples; ++sample) {
        const int64_t range = 1 + engine() % table.rows;
        batch.ids.push_back(engine() % range);
        batch.offsets.push_back(batch.ids.size());
      }
    }
    return batch;
  }

  void load(int64_t number, const Batch& batch) {
    bags_[number % 2].load(stream_, batch, true);
    stream_.wait();
  }

  std::vector<float> pool(int64_t number) {
    const DeviceBags& bags = bags_[number % 2];
    bags.settle(stream_);
    stream_.run(PoolBags{bags.index(), bags.slots().by_id, tables_.store(), pooled_});
    const auto padded = stream_.download(pooled_floats(), kSamples * pooled_.stride);
    std::vector<float> values(kSamples * pooled_.cols);
    for (int64_t i = 0; i < kSamples * pooled_.cols; ++i)
      values[i] = padded[i / pooled_.cols * pooled_.stride + i % pooled_.cols];
    return values;
  }

  /// After pool(). `gradient` is given each pooled value's place.
  void update(int64_t number, float rate, absl::FunctionRef<float(int64_t)> gradient) {
    std::vector<float> padded(kSamples * pooled_.stride);
    for (int64_t i = 0; i < kSamples * pooled_.cols; ++i)
      padded[i / pooled_.cols * pooled_.stride + i % pooled_.cols] = gradient(i);
    stream_.upload(pooled_floats(), padded);
    state_.begin(rate);
    state_.decide({}, 0);
    stream_.upload(device_state_, std::vector{state_});
    const DeviceBags& bags = bags_[number % 2];
    stream_.run(UpdateRows{UpdateRows::kSumAndApply, bags.index(), bags.slots().by_distinct,
                           tables_.store(), pooled_, nullptr, optimizer_, device_state_});
    stream_.wait();
  }

  /// Of every row of every table.
  std::vector<float> all(RowPart part) const {
    std::vector<float> values;
    for (int64_t table = 0; const Table& config : tables_.config().tables) {
      tables_.read_rows(
          stream_, table++, first_rows(config.rows),
          [&](const std::vector<float>& block) {
            values.insert(values.end(), block.begin(), block.end());
          },
          part);
    }
    return values;
  }

 private:
  float* pooled_floats() const { return static_cast<float*>(pooled_.data); }

  Stream& stream_;
  Optimizer optimizer_;
  EmbeddingTables tables_;
  BatchCapacity capacity_;
  std::array<DeviceBags, 2> bags_;
  Matrix pooled_;
  StepState state_;
  StepState* device_state_;
};

}  // namespace hotrow
