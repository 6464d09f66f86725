// A shared model against the TorchRec fixtures, which know nothing of ranks.

#include <fmt/ranges.h>

#include "model/networks/networks.h"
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
             .labels = rows(batch.labels, config.labels.size()),
             .offsets = {0},
             .weights = rows(batch.weights, batch.weights.empty() ? 0 : 1)};
  for (int64_t i = 0; i < slice.count * std::ssize(config.embedding.features); ++i) {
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
  const BatchCapacity capacity{ceil_div(parity.capacity.samples, job.ranks()),
                               parity.capacity.bags};
  Placement placement{true, job.rank(), job.ranks(), {}, fsdp, &collectives};
  for (const TableGroup& group : tables_of(parity.config)) {
    placement.groups.push_back(
        {plan_sharding(group, parity.training.optimizer, capacity,
                       std::vector<int64_t>(job.ranks(), 1 << 30), sharding, hosts)});
  }
  MemoryPool pool(backend, MemoryPool::kAllocate);
  Model model(pool, parity.config, parity.training, capacity, placement);
  DeviceBatch device_batch(pool, model, capacity);
  BatchParcel parcel(pool, model);
  const auto stream = backend.make_stream(StreamRole::kCompute, Precision::kFp32);
  model.initialize(*stream, ParityCase::kSeed);
  parity.write_initial_weights(*stream, model);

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
                      got.begin() + slice.first * parity.config.labels.outputs());
    EXPECT_LE(relative_error(got, want), 1e-5);
  }

  for (const Parameter& tensor : model.dense().tensors()) {
    EXPECT_LE(relative_error(model.dense().read(*stream, tensor),
                             parity.file.floats("final/" + tensor.name)),
              1e-5)
        << tensor.name;
  }
  Tensors want;
  for (const auto& [name, tensor] : parity.file.tensors()) {
    if (name.starts_with("final/sparse_arch.")) want[name] = parity.file.floats(name);
  }
  for (const auto& [name, got] : with_held_rows(*stream, model, "final/", want))
    EXPECT_LE(relative_error(got, want.at(name)), 1e-5) << name;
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
