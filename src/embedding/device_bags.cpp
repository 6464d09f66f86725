#include "embedding/device_bags.h"

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kIdBytes = sizeof(uint32_t);
constexpr int64_t kPositions = int64_t{1} << 31;

int64_t planned_ids_of(const TableGroup& config, const BatchCapacity& capacity,
                       const Shard& shard) {
  const int64_t all = capacity.bags[shard.lookup].planned(capacity.samples) *
                      config.lookups[shard.lookup].multi_hot_size;
  // A quarter more than its share, and one hot id in every other sample.
  const double share = 1.25 * static_cast<double>(all) * shard.share.width / RowShare::kPlaces +
                       0.5 * static_cast<double>(capacity.samples);
  return std::min<int64_t>(all, std::ceil(share));
}

int64_t planned_given_ids(const BatchCapacity& capacity) {
  int64_t ids = 0;
  for (const BagLengths& bags : capacity.bags) ids += bags.planned(capacity.samples);
  return ids;
}

/// Each array starts on a cache line.
int64_t padded(int64_t words) {
  return round_up(words, 64);
}

}  // namespace

int64_t most_ids(const TableGroup& config, const BatchCapacity& capacity,
                 const std::vector<Shard>& shards) {
  int64_t ids = 0;
  for (const Shard& shard : shards) {
    ids += capacity.bags[shard.lookup].most(capacity.samples) *
           config.lookups[shard.lookup].multi_hot_size;
  }
  return ids;
}

int64_t planned_ids(const TableGroup& config, const BatchCapacity& capacity,
                    const std::vector<Shard>& shards) {
  int64_t ids = 0;
  for (const Shard& shard : shards) ids += planned_ids_of(config, capacity, shard);
  return ids;
}

int64_t planned_input_ids(const TableGroup& config, const BatchCapacity& capacity,
                          const std::vector<Shard>& shards) {
  int64_t ids = 0;
  for (const Shard& shard : shards) {
    ids += shard.share.is_whole() ? capacity.bags[shard.lookup].planned(capacity.samples)
                                  : planned_ids_of(config, capacity, shard);
  }
  return ids;
}

void require_positions(int64_t samples, int64_t positions) {
  // Positions in a batch are 32-bit, which halves the cost of sorting it.
  if (positions < kPositions) return;
  throw OptionError(
      "A batch of {} samples can have {} ids, and the limit is 2^31. Use a smaller --batch_size "
      "or --test_batch_size.",
      format_count(samples), format_count(positions));
}

StagedBags::StagedBags(MemoryPool& pool, const BatchCapacity& capacity)
    : StagedBags(pool, std::ssize(capacity.bags) * capacity.samples, planned_given_ids(capacity)) {}

StagedBags::StagedBags(MemoryPool& pool, int64_t bags, int64_t ids)
    : offsets_(pool, bags + 1),
      host_rows_(pool, ids),
      rows_(pool.scratch(&MemoryPlan::batches, ids * kIdBytes)) {}

StagedBags::Uploaded StagedBags::upload(Stream& stream, const Batch& batch) {
  const int64_t ids = std::ssize(batch.ids);
  require_positions(batch.rows, ids);
  uint32_t* staged = host_rows_.array(ids);
  std::ranges::copy(batch.ids, staged);
  auto* rows = rows_.array<uint32_t>(ids);
  stream.upload_bytes(rows, staged, ids * kIdBytes);
  return {offsets_.upload(stream, batch.offsets), rows};
}

void BagRuns::add(const uint32_t* offsets, int64_t run_samples, const uint32_t* run_ids,
                  uint32_t count) {
  runs.push_back({offsets, run_ids, static_cast<uint32_t>(run_samples), bags, ids});
  most_samples = std::max(most_samples, runs.back().samples);
  bags += runs.back().samples;
  ids += count;
  ids_by_shard.back() += count;
}

DeviceBags::DeviceBags(MemoryPool& pool, const EmbeddingTables& tables,
                       const BatchCapacity& capacity, Source source)
    : tables_(tables),
      planned_ids_(planned_ids(tables.config(), capacity, tables.shards())),
      arrays_(pool.scratch(&MemoryPlan::batches, words_for(planned_ids_) * kIdBytes)),
      store_(tables.store()) {
  const int64_t features = std::ssize(tables.shards());
  const auto feature_bits =
      static_cast<int32_t>(std::countr_zero(std::bit_ceil<uint64_t>(features)));
  require_positions(capacity.samples, std::max(planned_ids_, capacity.samples << feature_bits));
  const auto array = [&](int64_t count) {
    return pool.array<uint32_t>(&MemoryPlan::batches, count);
  };
  if (source == kHost) {
    staged_.emplace(pool, capacity);
  } else {
    merged_offsets_ = array(features * capacity.samples + 1);
    merged_rows_.emplace(
        pool.scratch(&MemoryPlan::batches,
                     planned_input_ids(tables.config(), capacity, tables.shards()) * kIdBytes));
  }
  index_ = {.features = features,
            .feature_bits = feature_bits,
            .tables = tables.device_layouts(),
            .offsets = array(features * capacity.samples + 1),
            .distinct_count = array(1)};
  if (RowCache* cache = tables.cache()) claim_ = &cache->add_claim(pool, planned_ids_, {}, {});
  if (tables.is_mapped()) {
    mapped_rows_.emplace(pool.scratch(&MemoryPlan::batches, mapped_bytes(planned_ids_)));
    staged_rows_.emplace(pool, 0);
  }
  lay_out(planned_ids_);
}

int64_t DeviceBags::mapped_bytes(int64_t ids) const {
  return std::min(ids, tables_.slot_map().keys()) * store_.row_bytes();
}

void DeviceBags::fetch_mapped_rows(Stream& stream) {
  const uint32_t distinct = stream.download(index_.distinct_count, 1).front();
  const int64_t bytes = distinct * store_.row_bytes();
  std::byte* staged = staged_rows_->array(bytes);
  tables_.fetch_mapped(stream.download(index_.distinct, distinct), staged);
  stream.upload_bytes(store_.data(), staged, bytes);
  stream.run(MapSlots{index_, nullptr, const_cast<uint32_t*>(slots_.by_id)});
}

int64_t DeviceBags::words_for(int64_t ids) const {
  const int64_t slots = padded(ids) + std::min(ids, tables_.slot_map().slots());
  return 5 * padded(ids + 1) + (tables_.cache() != nullptr ? slots : 0) +
         (tables_.is_mapped() ? padded(ids) : 0);
}

void DeviceBags::lay_out(int64_t ids) {
  auto* next = arrays_.array<uint32_t>(words_for(ids));
  index_.capacity = ids;
  for (uint32_t** array :
       {&index_.keys, &index_.distinct, &index_.starts, &index_.sorted_bags, &index_.sorted_keys})
    *array = std::exchange(next, next + padded(ids + 1));
  slots_ = tables_.slot_map().assign(index_);
  if (mapped_rows_) {
    slots_ = {next};
    void* rows = mapped_rows_->array<std::byte>(mapped_bytes(ids));
    store_.weights = static_cast<float*>(rows);
    store_.halves = static_cast<uint16_t*>(rows);
  }
  if (claim_ == nullptr) return;
  slots_ = {next, next + padded(ids)};
  claim_->publish_to(next, next + padded(ids));
}

void DeviceBags::load(Stream& stream, const Batch& batch, bool for_training) {
  int64_t expanded_ids = 0;
  for (int64_t feature = 0; feature < index_.features; ++feature)
    expanded_ids += batch.id_count(feature) * tables_.expansion_of(feature);
  index_bags(stream, staged_->upload(stream, batch), batch.rows, expanded_ids, for_training);
}

void DeviceBags::load(Stream& stream, const BagRuns& bags, const BagRun* device_runs,
                      bool for_training) {
  int64_t expanded_ids = 0;
  for (int64_t feature = 0; feature < index_.features; ++feature)
    expanded_ids += bags.ids_by_shard[feature] * tables_.expansion_of(feature);
  auto* rows = merged_rows_->array<uint32_t>(bags.ids);
  stream.zero(merged_offsets_, kIdBytes);
  stream.run(
      MergeBags{device_runs, std::ssize(bags.runs), bags.most_samples, merged_offsets_, rows});
  index_bags(stream, {merged_offsets_, rows}, bags.samples, expanded_ids, for_training);
}

void DeviceBags::index_bags(Stream& stream, const StagedBags::Uploaded& bags, int64_t samples,
                            int64_t expanded_ids, bool for_training) {
  if (expanded_ids > index_.capacity) {
    require_positions(samples, expanded_ids);
    lay_out(std::min(expanded_ids + expanded_ids / 4, kPositions - 1));
  }
  index_.samples = samples;
  index_.input_offsets = bags.offsets;
  stream.run(IndexBatch{.rows = bags.rows,
                        .distribution = tables_.config().multi_hot_distribution,
                        .expanded_ids = expanded_ids,
                        .key_count = tables_.slot_map().keys(),
                        .by_row = for_training || claim_ != nullptr || mapped_rows_,
                        .index = index_,
                        .shares_tables = tables_.shares_tables()});
  if (mapped_rows_) fetch_mapped_rows(stream);
  if (claim_ != nullptr) tables_.cache()->prefetch(stream, *claim_, index_);
}

}  // namespace hotrow
