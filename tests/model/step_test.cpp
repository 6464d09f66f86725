#include <cstring>

#include "model/parity_case.h"
#include "support/backends.h"

namespace hotrow {
namespace {

bool same_bits(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const auto& left, const auto& right) {
    return std::ranges::equal(std::as_bytes(std::span(left.second)),
                              std::as_bytes(std::span(right.second)));
  });
}

TEST_P(EveryBackend, RunsRepeatBitForBit) {
  for (const char* name : {"adam", "clip_adagrad", "projection_sgd"}) {
    for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
      ParityCase parity(name, precision);
      parity.repeat_samples(23);
      EXPECT_TRUE(
          same_bits(CaseRun(backend(), parity).train_all(), CaseRun(backend(), parity).train_all()))
          << name;
    }
  }
}

/// Each id comes `times` times in its bag.
Batch with_longer_bags(Batch batch, uint32_t times) {
  std::vector<int64_t> ids;
  for (const int64_t id : batch.ids) ids.insert(ids.end(), times, id);
  batch.ids = ids;
  for (uint32_t& offset : batch.offsets) offset *= times;
  return batch;
}

TEST_P(EveryBackend, BuffersThatGrowChangeNoLogitOrWeight) {
  for (const char* name : {"mean_bags", "clip_adagrad"}) {
    ParityCase parity(name);
    // Steps of one shape are replayed on a GPU, and these must not be, over buffers that moved.
    for (uint32_t step = 0; Batch & batch : parity.batches)
      batch = with_longer_bags(batch, std::array{1, 1, 9, 2, 40}[step++ % 5]);
    for (float& rate : parity.rates) rate /= 40;  // Or the longest sums would diverge.
    std::ranges::fill(parity.capacity.bags, 160);
    const Tensors roomy = CaseRun(backend(), parity).train_all();
    std::ranges::fill(parity.capacity.bags, 0);
    for (const auto& [what, values] : CaseRun(backend(), parity).train_all()) {
      // Only a GPU's sum for the norm follows the plan, which moves it by a few roundings.
      EXPECT_LE(relative_error(values, roomy.at(what)), 1e-5) << name << ", " << what;
    }
  }
}

TEST_P(EveryBackend, RepeatingEverySampleChangesOnlyRounding) {
  // The loss is a mean. This takes the fixtures to batches that are split between threads.
  for (const char* name : {"mean_bags", "dcn_sgd", "projection_sgd", "weighted_labels"}) {
    ParityCase parity(name);
    parity.repeat_samples(23);
    CaseRun run(backend(), parity);
    run.train_all();
    for (const auto& [tensor, values] : run.weights()) {
      EXPECT_LE(relative_error(values, parity.file.floats(tensor)), 1e-5) << name << ": " << tensor;
    }
  }
}

TEST_P(EveryBackend, PredictingChangesNoBitOfTraining) {
  for (const char* name : {"adam", "clip_adagrad", "projection_sgd"}) {
    const ParityCase parity(name);
    CaseRun interrupted(backend(), parity);
    EXPECT_LE(
        relative_error(interrupted.predict(parity.batches[0]), parity.file.floats("step0/logits")),
        1e-5);
    EXPECT_TRUE(
        same_bits(interrupted.train_all([&] { interrupted.predict(parity.batches.back()); }),
                  CaseRun(backend(), parity).train_all()))
        << name;
  }
}

TEST_P(EveryBackend, PredictingLeavesRunningStatisticsAndMasksAlone) {
  ParityCase parity("batch_norm");
  parity.repeat_samples(3);
  CaseRun interrupted(backend(), parity);
  EXPECT_TRUE(same_bits(interrupted.train_all([&] { interrupted.predict(parity.batches.back()); }),
                        CaseRun(backend(), parity).train_all()));
}

TEST_P(EveryBackend, TilesAndThreadsChangeNeitherMasksNorStatistics) {
  const auto plain = make_cpu_backend({.threads = 1, .tiles = false});
  for (const char* name : {"layer_norm", "batch_norm"}) {
    ParityCase parity(name);
    parity.batches.resize(2);
    parity.repeat_samples(23);
    const Tensors want = CaseRun(*plain, parity).train_all();
    for (const auto& [tensor, values] : CaseRun(backend(), parity).train_all()) {
      EXPECT_LE(relative_error(values, want.at(tensor)), 1e-5) << name << ": " << tensor;
    }
  }
}

TEST_P(EveryBackend, WeightsMayComeAndGoBetweenBatches) {
  const ParityCase parity("weighted_labels");
  Batch batch = parity.batches[0];
  CaseRun run(backend(), parity);
  const auto loss_with = [&](const std::vector<float>& weights) {
    batch.weights = weights;
    run.train(batch, 0);
    return run.state().loss;
  };
  const float plain = loss_with({});
  EXPECT_EQ(loss_with(std::vector(batch.rows, 2.0F)), 2 * plain);
  EXPECT_EQ(loss_with({}), plain);
}

TEST_P(EveryBackend, BatchNormalisationLearnsNoStatisticsFromOneRowOrASkippedStep) {
  const ParityCase parity("batch_norm", Precision::kFp16);
  const Batch lone{.rows = 1,
                   .dense = {1, 2, 3},
                   .labels = {1},
                   .offsets = {0, 1, 2, 3},
                   .ids = {0, 0, 0},
                   .weights = {0x1p-8F}};
  Batch overflowing = parity.batches[0];
  overflowing.weights.assign(overflowing.rows, 1e6F);
  CaseRun run(backend(), parity);
  const Tensors before = run.weights();

  run.train(overflowing, 0.1F);
  ASSERT_EQ(run.state().updates, 0);
  run.train(lone, 0.1F);
  ASSERT_EQ(run.state().updates, 1);

  // The lone row's hidden outputs are the biases, so of the hidden layers only the last bias
  // learns.
  for (const auto& [tensor, values] : run.weights()) {
    if (!tensor.starts_with("final/over_arch.model.0")) continue;
    EXPECT_EQ(values == before.at(tensor), !tensor.ends_with("1._norm.bias")) << tensor;
  }
}

TEST_P(EveryBackend, Fp16OverflowSkipsTheWholeStepAndHalvesTheScale) {
  const ParityCase parity("adam", Precision::kFp16);
  // A sample that is wrong enough has a logit gradient of the whole scale, 65536, beyond fp16.
  Batch lone{.rows = 1,
             .dense = std::vector(13, 3000.0F),
             .labels = {0},
             .offsets = {0, 1, 2, 3, 4, 5},
             .ids = {0, 0, 0, 0, 0}};
  CaseRun run(backend(), parity);
  const float logit = run.predict(lone)[0];
  ASSERT_GT(std::abs(logit), 10);
  lone.labels[0] = logit < 0 ? 1 : 0;
  const Tensors before = run.weights();

  run.train(lone, 0.1F);

  const StepState state = run.state();
  EXPECT_EQ(state.step, 1);
  EXPECT_EQ(state.updates, 0);
  EXPECT_EQ(state.diverged_at, 0);
  EXPECT_EQ(state.loss_scale, StepState::kFirstLossScale / 2);
  EXPECT_TRUE(same_bits(run.weights(), before));

  // Had the moments taken the infinities, the next step would put NaN in the weights.
  run.train(parity.batches[0], 0.1F);
  EXPECT_EQ(run.state().updates, 1);
  for (const auto& [tensor, values] : run.weights()) {
    EXPECT_TRUE(std::ranges::all_of(values, is_finite)) << tensor;
    EXPECT_NE(values, before.at(tensor)) << tensor;
  }
}

TEST_P(EveryBackend, ANanMarksTheStepAsDiverged) {
  for (const char* name : {"original_sgd", "clip_adagrad"}) {
    for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
      ParityCase parity(name, precision);
      parity.batches[2].dense[5] = NAN;
      CaseRun run(backend(), parity);
      run.train_all();
      EXPECT_EQ(run.state().diverged_at, 3) << name;
    }
  }
}

TEST_P(EveryBackend, Fp16DivergesOnceNoScaleHelps) {
  ParityCase parity("original_sgd", Precision::kFp16);
  parity.batches[0].dense[5] = NAN;
  CaseRun run(backend(), parity);
  // 26 halvings lead from the first scale to the least.
  for (int step = 0; step < 27; ++step) run.train(parity.batches[0], 0.1F);
  EXPECT_GT(run.state().diverged_at, 0);
  EXPECT_EQ(run.state().updates, 0);
}

TEST_P(EveryBackend, CountingGivesThePlanOfARealRun) {
  for (const std::string& name : parity_case_names()) {
    const ParityCase parity(name, Precision::kBf16);
    const auto plan_of = [&](MemoryPool::Mode mode) {
      MemoryPool memory(backend(), mode);
      const Model model(memory, parity.config, parity.training, parity.capacity);
      const DeviceBatch batch(memory, model, model.capacity());
      return memory.plan();
    };
    const int64_t before = backend().allocated_bytes();
    const MemoryPlan counted = plan_of(MemoryPool::kCountOnly);
    EXPECT_EQ(backend().allocated_bytes(), before) << name;
    const MemoryPlan real = plan_of(MemoryPool::kAllocate);
    EXPECT_EQ(backend().allocated_bytes() - before, counted.total()) << name;
    EXPECT_EQ(std::memcmp(&counted, &real, sizeof real), 0) << name;
  }
}

}  // namespace
}  // namespace hotrow
