// Every primitive and every kind of lookup, against finite differences in double precision.

#include "model/odd_networks.h"
#include "support/backends.h"
#include "support/thread_ranks.h"

namespace hotrow {
namespace {

/// The weights after one step of SGD at the rate 1.
Tensors by_finite_differences(Describe describe, const Tensors& before) {
  constexpr double kStep = 1e-6;
  const TwinNetwork net = odd_network(describe);
  const Batch batch = odd_samples();
  TwinNetwork::Tensors tensors;
  for (const auto& [name, values] : before) tensors[name].assign(values.begin(), values.end());
  Tensors after;
  for (auto& [name, values] : tensors) {
    for (double& value : values) {
      const double start = std::exchange(value, value + kStep);
      const double above = net.loss(tensors, batch);
      value = start - kStep;
      const double below = net.loss(tensors, batch);
      value = start;
      after[name].push_back(start - (above - below) / (2 * kStep));
    }
  }
  return after;
}

const Tensors& expected_of(const std::string& name) {
  static const auto all = [] {
    std::map<std::string, Tensors> made;
    const auto backend = make_cpu_backend({});
    for (const auto& [title, describe] : kOddNetworks)
      made[title] = by_finite_differences(describe, OddRun(*backend, describe).weights());
    return made;
  }();
  return all.at(name);
}

void expect_gradients(const std::string& name, OddRun& run) {
  const Tensors& want = expected_of(name);
  const Tensors before = run.weights(want);
  run.step(1);
  int moved = 0;
  for (const auto& [tensor, values] : run.weights(want)) {
    EXPECT_LE(relative_error(values, want.at(tensor)), 2e-5) << name << ", " << tensor;
    moved += relative_error(before.at(tensor), values) > 2e-3 ? 1 : 0;
  }
  EXPECT_GE(moved, 2) << name;
}

TEST_P(EveryBackend, GradientsOfEveryPrimitiveMatchFiniteDifferences) {
  for (const auto& [name, describe] : kOddNetworks) {
    OddRun run(backend(), describe);
    expect_gradients(name, run);
  }
}

TEST_P(EveryBackend, EveryKindOfLookupSpillsWithTheSameBits) {
  for (const auto& [name, describe] : kOddNetworks) {
    Placement placement;
    const TwinNetwork net = odd_network(describe);
    for (const TableGroup& group : net.graph.groups())
      placement.groups.push_back({.spill = {group.total_rows(), true, "", group.total_rows()}});
    const TrainingConfig training{.optimizer = {OptimizerKind::kAdam}, .clip_grad_norm = 0.1F};
    OddRun resident(backend(), describe, {}, training),
        spilling(backend(), describe, placement, training);
    for (OddRun* run : {&resident, &spilling, &resident, &spilling}) run->step(0.1F);
    EXPECT_EQ(spilling.weights(), resident.weights()) << name;
  }
}

TEST_P(EveryBackend, SharedGraphsMatchFiniteDifferences) {
  if (!GetParam().make_for_rank) GTEST_SKIP() << "Other set-ups of this device cover it";
  expected_of(kOddNetworks.begin()->first);
  for (const int ranks : GetParam().rank_counts) {
    run_thread_ranks(ranks, [&](Job& job) {
      const auto backend = GetParam().make_for_rank(job.rank());
      const auto collectives = job.open_collectives(*backend);
      for (const auto& [name, describe] : kOddNetworks) {
        for (const Sharding sharding : {Sharding::kTable, Sharding::kRow, Sharding::kReplicate}) {
          SCOPED_TRACE(fmt::format("{} ranks, sharding {}", ranks, static_cast<int>(sharding)));
          Placement placement{
              true, job.rank(), ranks, {}, sharding == Sharding::kRow, collectives.get()};
          const TwinNetwork net = odd_network(describe);
          for (const TableGroup& group : net.graph.groups()) {
            placement.groups.push_back({plan_sharding(
                group, {}, group.capacity_for(OddRun::capacity(ranks)),
                std::vector<int64_t>(ranks, 1 << 30), sharding, hosts_in_order(ranks, 2))});
          }
          // A bound that is never reached takes the step through its two halves.
          OddRun run(*backend, describe, placement,
                     {.clip_grad_norm = sharding == Sharding::kTable ? 1e6F : 0});
          expect_gradients(name, run);
        }
      }
    });
  }
}

TEST(Graph, AValueThatLeadsNowhereIsRefused) {
  const Describe with_loose_end = [](TwinNetwork& net) {
    net.linear(net.dense(), 4, true);
    return net.pooled(0, net.table("a", 3));
  };
  EXPECT_THAT([&] { OddRun(*make_cpu_backend({}), with_loose_end); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("does not lead to its logits")));
}

}  // namespace
}  // namespace hotrow
