#include <sstream>

#include "data/criteo/click_log.h"
#include "support/backends.h"
#include "support/fixtures.h"
#include "support/scratch.h"
#include "train/train.h"

namespace hotrow {
namespace {

TrainSummary train_quietly(const TrainOptions& options, std::unique_ptr<Backend> backend) {
  std::ostringstream log;
  Console console(log, log, 0);
  Job alone;
  return train(options, {std::move(backend), Precision::kFp32}, alone, console);
}

TEST_P(EveryBackend, WholeRunAgreesWithThePlainCpuAndSavesItsModel) {
  // Batches load beside steps and evaluations, and both of the passes end in a short batch.
  const ScratchDir scratch;
  write_click_log_text(scratch.path() / "train.tsv", {.rows = 300, .seed = 1});
  write_click_log_text(scratch.path() / "val.tsv", {.rows = 150, .seed = 2});
  TrainOptions options{
      .data = {.train = {scratch.path() / "train.tsv"}, .val = {scratch.path() / "val.tsv"}},
      .model = {.num_embeddings = 50,
                .embedding_dim = 4,
                .multi_hot_sizes = LayerSizes(26, 2),
                .exact_multi_hot = true,
                .network = {{{"dense_arch_layer_sizes", LayerSizes{4}},
                             {"over_arch_layer_sizes", LayerSizes{8, 1}}}}},
      .optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.1}};
  options.loop.epochs = 2;
  options.loop.batch_size = 32;
  options.loop.validation_frequency = 7;
  const TrainSummary want = train_quietly(options, make_cpu_backend({.tiles = false}));

  // With no metrics to write, steps are queued ahead of the device.
  const TrainSummary got = train_quietly(options, GetParam().make());
  options.output.directory = scratch.path() / "run";
  train_quietly(options, GetParam().make());
  options.init_from = std::exchange(options.output.directory, std::nullopt);
  options.loop.epochs = 0;
  const TrainSummary reloaded = train_quietly(options, make_cpu_backend({}));

  // The parity tests' bound.
  EXPECT_NEAR(*got.train_loss, *want.train_loss, 1e-5);
  EXPECT_NEAR(got.val.value()["logloss"].value(), want.val.value()["logloss"].value(), 1e-5);
  EXPECT_NEAR(reloaded.val.value()["logloss"].value(), want.val.value()["logloss"].value(), 1e-5);

  // Rounding may swap a few of the 4,000 pairs of a click and another row.
  EXPECT_NEAR(got.worth.ids.value(), want.worth.ids.value(), 1e-3);
  std::map<std::string, double> worth;
  for (const Worth::Feature& feature : got.worth.features) worth[feature.name] = feature.drop;
  ASSERT_EQ(worth.size(), 39);
  for (const auto& [name, drop, error] : want.worth.features)
    EXPECT_NEAR(worth.at(name), drop, 1e-3) << name;
}

TEST_P(EveryBackend, SpillingRunRepeatsTheResidentOne) {
  const ScratchDir scratch;
  write_click_log_text(scratch.path() / "train.tsv", {.rows = 200, .seed = 1});
  write_click_log_text(scratch.path() / "val.tsv", {.rows = 60, .seed = 2});
  TrainOptions options{
      .data = {.train = {scratch.path() / "train.tsv"}, .val = {scratch.path() / "val.tsv"}},
      .model = {.num_embeddings = 500,
                .embedding_dim = 4,
                .network = {{{"dense_arch_layer_sizes", LayerSizes{4}},
                             {"over_arch_layer_sizes", LayerSizes{8, 1}}}}},
      .optimizer = {.kind = OptimizerKind::kAdagrad, .learning_rate = 0.1}};
  options.model.embedding_dtype = NumberType::kBFloat16;
  options.loop.epochs = 2;
  options.loop.batch_size = 16;
  options.loop.validation_frequency = 7;
  const TrainSummary want = train_quietly(options, GetParam().make());
  // Rows of 25 bytes: for one batch, and for the next one too.
  for (const int64_t rows : {26 * 16, 2 * 26 * 16}) {
    options.ranks.memory_budget = rows * 25;
    const TrainSummary got = train_quietly(options, GetParam().make());
    EXPECT_GT(got.spill.value().fetched_rows, 500);
    EXPECT_EQ(got.train_loss, want.train_loss);
    EXPECT_EQ(got.val.value()["logloss"].value(), want.val.value()["logloss"].value());
  }
}

TEST_P(EveryBackend, TableRunKeepsTheSameEpochAsThePlainCpu) {
  const Path table = fixtures_directory() / "models" / "v2" / "val.csv";
  TrainOptions options{.data = {.train = {table},
                                .val_fraction = 0.5,
                                .columns = {.labels = {"clicked", "member"}, .weight = "weight"}},
                       .model = {.embedding_dim = 4,
                                 .network = {{{"dense_arch_layer_sizes", LayerSizes{4}},
                                              {"over_arch_layer_sizes", LayerSizes{8, 2}}}}},
                       // Adagrad's first steps magnify rounding.
                       .optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.1}};
  const TrainSummary want = train_quietly(options, make_cpu_backend({.tiles = false}));
  const TrainSummary got = train_quietly(options, GetParam().make());
  ASSERT_TRUE(want.best_epoch.has_value());
  EXPECT_EQ(got.best_epoch, want.best_epoch);
  EXPECT_NEAR(got.val.value()["weighted_logloss"].value(),
              want.val.value()["weighted_logloss"].value(), 1e-4);
}

}  // namespace
}  // namespace hotrow
