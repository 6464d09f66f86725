#include "backend/reference_update.h"

namespace hotrow {
namespace {

TEST_P(EveryBackend, DenseUpdateFollowsPyTorchsFormulas) {
  for (const auto& [kind, type] : {std::pair{OptimizerKind::kSgd, NumberType::kFloat16},
                                   {OptimizerKind::kAdagrad, NumberType::kFloat32},
                                   {OptimizerKind::kAdam, NumberType::kBFloat16}}) {
    for (const int64_t count : {8, 4096 + 24}) {
      const Optimizer optimizer{kind, kTestEpsilon};
      Matrices make(pool(), stream(), type, 0);
      const auto values = make.values(count);
      const auto weights = make.array(make.values(count));
      const auto moments = make.array(make.values(2 * count, 0, 0.1F));
      const auto rounded = make.blank(1, count);
      StepState* state = to_device<StepState>({kThirdStep});

      stream().run(UpdateDense{state, optimizer, count, to_device(values), weights.floats(),
                               moments.floats(), rounded.data, type});

      auto want_weights = exactly(weights);
      auto want_moments = exactly(moments);
      reference_update(kind, {values.begin(), values.end()}, want_weights.data(),
                       want_moments.data());
      EXPECT_TRUE(array_holds(weights, want_weights));
      EXPECT_TRUE(array_holds(moments, want_moments));
      if (type != NumberType::kFloat32) {
        EXPECT_TRUE(array_holds(rounded, want_weights));
      }
      EXPECT_EQ(stream().download(state, 1)[0].diverged_at, 0);
    }
  }
}

TEST_P(EveryBackend, DenseUpdateNotesAGradientThatIsNotFinite) {
  for (const float bad : {NAN, INFINITY}) {
    std::vector<float> gradients(8200);
    gradients.back() = bad;
    StepState* state = to_device<StepState>({kThirdStep});
    stream().run(
        UpdateDense{state, {}, 8200, to_device(gradients), to_device(std::vector<float>(8200))});
    EXPECT_EQ(stream().download(state, 1)[0].diverged_at, 3);
  }
}

TEST_P(EveryBackend, SkippedStepLeavesDenseWeights) {
  Matrices make(pool(), stream(), NumberType::kFloat32, 0);
  const auto weights = make.array(make.values(16));
  const auto moments = make.array(make.values(16, 0, 1));
  StepState* state = to_device<StepState>({{.step = 1, .learning_rate = 1, .skip = 1}});
  stream().run(UpdateDense{state,
                           {OptimizerKind::kAdagrad},
                           16,
                           make.blank_array(16).floats(),
                           weights.floats(),
                           moments.floats()});
  EXPECT_TRUE(weights.unchanged());
  EXPECT_TRUE(moments.unchanged());
  EXPECT_EQ(stream().download(state, 1)[0].diverged_at, 0);
}

TEST_P(EveryBackend, ClippingUsesTheNormOfDenseAndRowGradients) {
  Matrices make(pool(), stream(), NumberType::kFloat32, 0);
  for (const uint32_t rows : {0, 1, 700}) {
    const auto dense = make.values(9000);
    const auto sparse = make.values(int64_t{701} * 13);
    double squares = 0;
    for (const double value : dense) squares += value * value;
    for (const double value : std::span(sparse).first(size_t{rows} * 13)) squares += value * value;
    StepState* state = to_device<StepState>({{}});

    stream().run(AddSquares{state, to_device(dense), 9000});
    stream().run(
        AddSquares{state, to_device(sparse), std::ssize(sparse), to_device<uint32_t>({rows}), 13});
    stream().run(DecideUpdate{state, {.max_norm = 2}});

    // Roundings of thousands of positive terms add as a random walk. One row more would be 1e-4.
    const double want = 2 / std::sqrt(squares);
    EXPECT_NEAR(stream().download(state, 1)[0].gradient_scale, want, 64 * FLT_EPSILON * want);
  }
}

TEST_P(EveryBackend, DecidingWithoutANormIgnoresTheSquares) {
  StepState* state = to_device<StepState>({{.squares = NAN}});
  stream().run(DecideUpdate{state});
  EXPECT_EQ(stream().download(state, 1)[0].updates, 1);
}

TEST(StepState, ClipsTheUnscaledNorm) {
  StepState state{.loss_scale = 4};
  state.decide({.max_norm = 1}, 40 * 40);
  EXPECT_FLOAT_EQ(state.gradient_scale, 0.1F / 4);
  state.decide({.max_norm = 11}, 40 * 40);
  EXPECT_EQ(state.gradient_scale, 0.25F);
  EXPECT_EQ(state.updates, 2);
  EXPECT_DOUBLE_EQ(state.adam_decay1, 0.9 * 0.9);
  EXPECT_DOUBLE_EQ(state.adam_decay2, 0.999 * 0.999);
}

TEST(StepState, DoublesTheScaleAfterAnUnbrokenRunOfCleanSteps) {
  const UpdatePolicy policy{.scales_loss = true, .growth_interval = 2};
  StepState state{.step = 1, .loss_scale = 8};
  std::vector<float> scales;
  for (const double squares : std::vector<double>{1, INFINITY, 1, 1, NAN, 1, 1}) {
    state.decide(policy, squares);
    EXPECT_EQ(state.skip, squares != 1);
    scales.push_back(state.loss_scale);
  }
  EXPECT_EQ(scales, (std::vector<float>{8, 4, 4, 8, 4, 4, 8}));
  EXPECT_EQ(state.gradient_scale, 0.25F);  // The last gradients were made before the doubling.
  EXPECT_EQ(state.updates, 5);
  EXPECT_EQ(state.diverged_at, 0);
}

TEST(StepState, NeverScalesToInfinity) {
  StepState state{.loss_scale = 0x1p127F};
  state.decide({.scales_loss = true, .growth_interval = 1}, 0);
  EXPECT_EQ(state.loss_scale, 0x1p127F);
}

TEST(StepState, KeepsTheFirstStepThatNoScaleCanSave) {
  StepState scaled{.step = 7, .loss_scale = StepState::kLeastLossScale};
  scaled.decide({.scales_loss = true}, INFINITY);
  EXPECT_EQ(scaled.diverged_at, 7);

  StepState plain{.step = 4};
  plain.decide({.max_norm = 1}, NAN);
  plain.begin(0.1F);
  plain.record_loss(NAN, 1);
  EXPECT_EQ(plain.diverged_at, 4);
  EXPECT_EQ(plain.loss_scale, 1);
}

}  // namespace
}  // namespace hotrow
