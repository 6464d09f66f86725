#include "model/config.h"

#include "support/labels.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

/// A check of a valid model after `change`.
auto check_after(void (*change)(ModelConfig&)) {
  ModelConfig config{.dense_features = 13,
                     .embedding = {.features = {{"a", 10}, {"b", 20}}, .dim = 8},
                     .dense_layers = {16, 8},
                     .over_layers = {16, 1},
                     .dcn_layers = 2,
                     .dcn_rank = 4,
                     .branch1_layers = {16},
                     .branch2_layers = {5, 24}};
  change(config);
  return [config] { check_model_config(config); };
}

template <class... Parts>
void expect_refusal(void (*change)(ModelConfig&), const Parts&... parts) {
  EXPECT_THAT(check_after(change), throws_with<OptionError>(parts...));
}

TEST(ModelConfig, IgnoresTheSizesOfOtherInteractions) {
  EXPECT_NO_THROW(check_after([](auto& c) { c.dcn_rank = 0, c.branch1_layers = {}; })());
  EXPECT_NO_THROW(
      check_after([](auto& c) { c.interaction = InteractionType::kDcn, c.branch1_layers = {}; })());
  EXPECT_NO_THROW(
      check_after([](auto& c) { c.interaction = InteractionType::kProjection, c.dcn_rank = 0; })());
}

TEST(ModelConfig, NamesTheFlagThatIsOutOfRange) {
  expect_refusal([](auto& c) { c.embedding.dim = 0; }, "--embedding_dim has 0");
  expect_refusal([](auto& c) { c.embedding.dim = kWidestRow + 1; }, "--embedding_dim", "4,096");
  expect_refusal([](auto& c) { c.embedding.features[1].rows = -3; }, "--num_embeddings", "-3");
  expect_refusal([](auto& c) { c.embedding.features[0].multi_hot_size = 0; }, "--multi_hot_sizes");
  expect_refusal([](auto& c) { c.dense_layers = {}; }, "--dense_arch_layer_sizes has 0 layers");
  expect_refusal([](auto& c) { c.over_layers = {0, 1}; }, "--over_arch_layer_sizes has 0");
  expect_refusal([](auto& c) { c.interaction = InteractionType::kDcn, c.dcn_layers = 0; },
                 "--dcn_num_layers");
  expect_refusal([](auto& c) { c.interaction = InteractionType::kDcn, c.dcn_rank = -1; },
                 "--dcn_low_rank_dim", "from 0 to");
}

TEST(TrainingConfig, NamesTheFlagThatIsOutOfRange) {
  const auto check = [](TrainingConfig training) {
    return [=] { check_training_config(training); };
  };
  for (const float bad : {-0.1F, 1.0F, NAN})
    EXPECT_THAT(check({.dropout = bad}), throws_with<OptionError>("--dropout"));
  for (const float bad : {-0.1F, INFINITY, NAN}) {
    EXPECT_THAT(check({.embedding_regularizer = bad}),
                throws_with<OptionError>("--embedding_regularizer"));
  }
}

TEST(ModelConfig, NamesSizesThatDoNotFitTogether) {
  expect_refusal([](auto& c) { c.dense_features = 0, c.embedding.features = {}; },
                 "no dense features and no sparse features");
  expect_refusal([](auto& c) { c.dense_layers = {9}; }, "ends in 9", "--embedding_dim is 8");
  expect_refusal([](auto& c) { c.over_layers = {1}; }, "needs a hidden layer");
  expect_refusal([](auto& c) { c.labels = binary_labels(2); }, "ends in 1", "512,256,2");
  expect_refusal([](auto& c) { c.embedding.features[0].rows = 4'294'967'290; },
                 "4,294,967,310 rows");
  expect_refusal(
      [](auto& c) { c.interaction = InteractionType::kProjection, c.branch2_layers = {20}; },
      "--interaction_branch2_layer_sizes ends in 20", "End it in 24");
}

}  // namespace
}  // namespace hotrow
