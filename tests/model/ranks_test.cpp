// A shared model against the TorchRec fixtures, which know nothing of ranks.

#include <fmt/ranges.h>

#include "model/parity_case.h"
#include "support/backends.h"
#include "support/thread_ranks.h"

namespace hotrow {
namespace {

Batch slice_of(const Batch& batch, const ModelConfig& config, const Slice& slice) {
  const auto rows = [&](const std::vector<float>& all, int64_t width) {
    return std::vector(all.begin() + slice.first * width,
                       all.begin() + (slice.first + slice.count) * width);
  };
  Batch part{.rows = slice.count,
             .dense = rows(batch.dense, config.dense_features),
             .labels = rows(batch.labels, config.labels),
             .offsets = {0},
             .weights = rows(batch.weights, batch.weights.empty() ? 0 : 1)};
  for (int64_t i = 0; i < slice.count * std::ssize(config.embedding.tables); ++i) {
    const int64_t bag = i / slice.count * batch.rows + slice.first + i % slice.count;
    part.ids.insert(part.ids.end(), batch.ids.begin() + batch.offsets[bag],
                    batch.ids.begin() + batch.offsets[bag + 1]);
    part.offsets.push_back(part.ids.size());
  }
  return part;
}

/// Trains a case as one of the job's ranks, and checks its losses and the weights that it holds.
void expect_torchrecs_result(const ParityCase& parity, Job& job, Backend& backend,
                             Collectives& collectives, Sharding sharding, const Hosts& hosts,
                             bool fsdp) {
  const EmbeddingConfig& embedding = parity.config.embedding;
  const BatchCapacity capacity{ceil_div(parity.capacity.samples, job.ranks()),
                               parity.capacity.bags};
  const Placement placement{
      true,
      job.rank(),
      job.ranks(),
      plan_sharding(embedding, parity.training.optimizer, capacity,
                    std::vector<int64_t>(job.ranks(), 1 << 30), sharding, hosts),
      fsdp,
      &collectives};
  MemoryPool pool(backend, MemoryPool::kAllocate);
  Model model(pool, parity.config, parity.training, capacity, placement);
  DeviceBatch device_batch(pool, model);
  IdParcel parcel(pool, model.exchange()->id_routes());
  const auto stream = backend.make_stream(StreamRole::kCompute, Precision::kFp32);
  const std::array groups = {&model.tables(), &model.exchange()->owned()};
  const auto all_rows = [&](int64_t table) {
    std::vector<int64_t> rows(embedding.tables[table].rows);
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  };
  model.initialize(*stream, ParityCase::kSeed);
  for (const Parameter& tensor : model.dense().tensors())
    model.dense().write(*stream, tensor, parity.file.floats("initial/" + tensor.name));
  for (int64_t table = 0; table < std::ssize(embedding.tables); ++table) {
    for (EmbeddingTables* group : groups) {
      group->write_rows(*stream, table, all_rows(table),
                        parity.file.floats("initial/" + embedding.tables[table].tensor_name()));
    }
  }

  stream->wait();
  const auto load = [&](const Batch& whole, bool for_training) {
    const Slice slice = Slice::of(whole.rows, job.rank(), job.ranks());
    const Batch batch = slice_of(whole, parity.config, slice);
    parcel.pack(batch, whole.rows);
    parcel.announce(job.rank());
    EXPECT_EQ(parcel.send(), job.ranks() - 1);
    device_batch.load(*stream, batch, for_training, &parcel);
    return slice;
  };
  for (size_t step = 0; step < parity.batches.size(); ++step) {
    load(parity.batches[step], true);
    model.train(*stream, device_batch, parity.rates[step]);
    EXPECT_LE(relative_error({model.state(*stream).loss},
                             parity.file.floats(fmt::format("step{}/loss", step))),
              1e-5)
        << step;
  }
  if (parity.has_trained_logits()) {
    const Slice slice = load(parity.batches[0], false);
    model.predict(*stream, device_batch);
    const auto want = parity.file.floats(ParityCase::kTrainedLogits);
    auto got = want;
    std::ranges::copy(model.logits(*stream, slice.count),
                      got.begin() + slice.first * parity.config.labels);
    EXPECT_LE(relative_error(got, want), 1e-5);
  }

  for (const Parameter& tensor : model.dense().tensors()) {
    EXPECT_LE(relative_error(model.dense().read(*stream, tensor),
                             parity.file.floats("final/" + tensor.name)),
              1e-5)
        << tensor.name;
  }
  for (const EmbeddingTables* group : groups) {
    for (const Shard& shard : group->shards()) {
      const auto want = parity.file.floats("final/" + embedding.tables[shard.table].tensor_name());
      auto got = want;
      for (const int64_t row : all_rows(shard.table)) {
        if (!shard.share.holds(row)) continue;
        group->read_rows(*stream, shard.table, {&row, 1}, [&](const std::vector<float>& values) {
          std::ranges::copy(values, got.begin() + row * embedding.dim);
        });
      }
      EXPECT_LE(relative_error(got, want), 1e-5) << "table " << shard.table;
    }
  }
}

TEST_P(EveryBackend, SharedModelMatchesTorchRec) {
  if (!GetParam().make_for_rank) GTEST_SKIP() << "Other set-ups of this device cover it";
  for (const int ranks : GetParam().rank_counts) {
    run_thread_ranks(ranks, [&](Job& job) {
      const auto backend = GetParam().make_for_rank(job.rank());
      const auto collectives = job.open_collectives(*backend);
      // Each case meets another plan at each number of ranks.
      for (int variant = ranks; const std::string& name : parity_case_names()) {
        ParityCase parity(name);
        // Some start with no room for ids, so that every buffer on their way must grow.
        if (variant % 4 == 0) std::ranges::fill(parity.capacity.bags, 0);
        const Sharding sharding =
            std::array{Sharding::kTable, Sharding::kRow, Sharding::kReplicate}[++variant % 3];
        // One host; two, the first with more ranks; and two whose ranks alternate.
        Hosts hosts(ranks);
        for (int rank = 0; rank < ranks; ++rank)
          hosts[rank] = std::array{0, rank / std::max(ranks - 1, 1), rank % 2}[variant / 3 % 3];
        const bool has_idle_rank = parity.batches.back().rows < ranks;
        for (const bool fsdp : {false, true}) {
          if (fsdp != (variant % 2 == 0) && !has_idle_rank) continue;
          SCOPED_TRACE(fmt::format("{}, rank {} of {}, sharding {}, hosts {}, fsdp {}", name,
                                   job.rank(), ranks, static_cast<int>(sharding),
                                   fmt::join(hosts, ""), fsdp));
          expect_torchrecs_result(parity, job, *backend, *collectives, sharding, hosts, fsdp);
        }
      }
    });
  }
}

}  // namespace
}  // namespace hotrow
