#include "embedding/device_bags.h"

#include <bit>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {

namespace {

int64_t input_capacity(const EmbeddingTables& tables, const BatchCapacity& capacity) {
  int64_t ids = 0;
  for (const Shard& shard : tables.shards()) ids += capacity.longest_bags[shard.table];
  return ids * capacity.samples;
}

}  // namespace

int64_t expanded_capacity(const EmbeddingTables& tables, const BatchCapacity& capacity) {
  int64_t ids = 0;
  for (const Shard& shard : tables.shards()) {
    ids += capacity.longest_bags[shard.table] * tables.config().tables[shard.table].multi_hot_size;
  }
  return ids * capacity.samples;
}

DeviceBags::DeviceBags(MemoryPool& pool, const EmbeddingTables& tables,
                       const BatchCapacity& capacity)
    : tables_(tables),
      offsets_(pool, std::ssize(tables.shards()) * capacity.samples + 1),
      rows_(pool, input_capacity(tables, capacity)) {
  const int64_t features = std::ssize(tables.shards());
  const int64_t ids = expanded_capacity(tables, capacity);
  const auto feature_bits =
      static_cast<int32_t>(std::countr_zero(std::bit_ceil<uint64_t>(features)));
  // Positions in a batch are 32-bit, which halves the cost of sorting it.
  if (std::max(ids, capacity.samples << feature_bits) >= int64_t{1} << 31) {
    throw OptionError(
        "A batch of {} samples can have {} ids, and the limit is 2^31. Use a smaller --batch_size "
        "or --test_batch_size.",
        format_count(capacity.samples), format_count(ids));
  }
  const auto array = [&](int64_t count) {
    return pool.array<uint32_t>(&MemoryPlan::batches, count);
  };
  index_ = {.features = features,
            .capacity = ids,
            .feature_bits = feature_bits,
            .tables = tables.device_layouts(),
            .offsets = array(features * capacity.samples + 1),
            .keys = array(ids),
            .distinct_count = array(1),
            .distinct = array(ids),
            .starts = array(ids + 1),
            .sorted_bags = array(ids),
            .sorted_keys = array(ids)};
  slots_ = tables.slot_map().assign(index_);
  if (RowCache* cache = tables.cache()) {
    uint32_t* by_id = array(ids);
    uint32_t* by_distinct = array(std::min(ids, tables.slot_map().slots()));
    slots_ = {by_id, by_distinct};
    claim_ = &cache->add_claim(pool, ids, by_id, by_distinct);
  }
}

void DeviceBags::load(Stream& stream, const Batch& batch, bool for_training) {
  const EmbeddingConfig& config = tables_.config();
  int64_t expanded_ids = 0;
  bool has_split_table = false;
  for (int64_t feature = 0; feature < index_.features; ++feature) {
    const int64_t ids =
        batch.offsets[(feature + 1) * batch.rows] - batch.offsets[feature * batch.rows];
    const Shard& shard = tables_.shards()[feature];
    expanded_ids += ids * config.tables[shard.table].multi_hot_size;
    has_split_table |= !shard.share.is_whole();
  }
  index_.samples = batch.rows;
  index_.input_offsets = offsets_.upload(stream, batch.offsets);
  stream.run(IndexBatch{.rows = rows_.upload(stream, batch.ids),
                        .distribution = config.multi_hot_distribution,
                        .expanded_ids = expanded_ids,
                        .key_count = tables_.slot_map().keys(),
                        .by_row = for_training || claim_ != nullptr,
                        .index = index_,
                        .has_split_table = has_split_table});
  if (claim_ != nullptr) tables_.cache()->prefetch(stream, *claim_, index_);
}

}  // namespace hotrow
