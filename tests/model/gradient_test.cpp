// Shapes that the TorchRec fixtures lack, checked against the slope of the loss itself.

#include <cfloat>
#include <random>

#include "model/model.h"
#include "support/backends.h"
#include "support/labels.h"

namespace hotrow {
namespace {

struct OddShape {
  int64_t samples;
  int64_t dense_features;
  int64_t tables;
  int64_t dim;
  int64_t labels;
  int64_t bag_size;
};

ModelConfig odd_config(const OddShape& shape, InteractionType interaction) {
  return {.dense_features = shape.dense_features,
          .labels = binary_labels(shape.labels),
          .embedding = {std::vector<FeatureConfig>(shape.tables, {"t", 3, Pooling::kMean, 2}),
                        shape.dim},
          .dense_layers = {shape.dim},
          .over_layers = {9, shape.labels},
          .interaction = interaction,
          .dcn_layers = 1,
          .dcn_rank = 1,
          .branch1_layers = {shape.dim},
          .branch2_layers = {3 * shape.dim}};
}

Batch odd_batch(const OddShape& shape) {
  std::mt19937 engine(1);
  Batch batch{.rows = shape.samples};
  for (int64_t i = 0; i < shape.samples * shape.dense_features; ++i)
    batch.dense.push_back(engine() * 0x1p-31F - 1);
  for (int64_t i = 0; i < shape.samples * shape.labels; ++i) batch.labels.push_back(engine() % 2);
  for (int64_t i = 0; i <= shape.samples * shape.tables; ++i)
    batch.offsets.push_back(i * shape.bag_size);
  for (uint32_t i = 0; i < batch.offsets.back(); ++i) batch.ids.push_back(engine() % 3);
  return batch;
}

std::vector<float> every_weight(Stream& stream, const Model& model) {
  std::vector<float> weights;
  for (const GroupTables& group : model.groups()) {
    const RowStore& store = group.own().store();
    std::ranges::copy(stream.download(store.weights, group.own().slot_map().slots() * store.dim),
                      std::back_inserter(weights));
  }
  for (const Parameter& tensor : model.dense().tensors()) {
    for (const float value : download_matrix(stream, tensor.master)) weights.push_back(value);
  }
  return weights;
}

TEST_P(EveryBackend, SmallSgdStepLowersTheLossByRateTimesSquaredGradient) {
  constexpr float kRate = 0x1p-8F;
  for (const OddShape& shape : {OddShape{1, 1, 1, 1, 1, 1},
                                {5, 2, 2, 3, 3, 2},
                                {5, 2, 2, 3, 1, 0},
                                {5, 2, 0, 3, 1, 1},
                                {5, 0, 2, 3, 1, 1}}) {
    for (const auto interaction : {InteractionType::kOriginal, InteractionType::kDcn,
                                   InteractionType::kProjection, InteractionType::kDeepFm}) {
      SCOPED_TRACE(fmt::format("{} dense, {} tables, dim {}, {} labels, bags of {}, interaction {}",
                               shape.dense_features, shape.tables, shape.dim, shape.labels,
                               shape.bag_size, static_cast<int>(interaction)));
      Model model(pool(), odd_config(shape, interaction), {},
                  {shape.samples, std::vector<BagLengths>(shape.tables, shape.bag_size)});
      DeviceBatch batch(pool(), model, model.capacity());
      model.initialize(stream(), 1);
      batch.load(stream(), odd_batch(shape), true);
      const auto before = every_weight(stream(), model);

      model.train(stream(), batch, kRate);
      const double first_loss = model.state(stream()).loss;
      model.train(stream(), batch, 0);

      const auto after = every_weight(stream(), model);
      double want = 0;
      for (size_t i = 0; i < after.size(); ++i) want += std::pow(after[i] - before[i], 2) / kRate;
      EXPECT_GT(want, 20 * FLT_EPSILON);
      // The second-order term is the rate times the curvature, which is of order one.
      EXPECT_NEAR(first_loss - model.state(stream()).loss, want, 4 * kRate * want + FLT_EPSILON);
    }
  }
}

}  // namespace
}  // namespace hotrow
