// Whole runs on several ranks, with their loaders' threads and streams.

#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <sstream>

#include "support/backends.h"
#include "support/scratch.h"
#include "support/thread_ranks.h"
#include "train/train.h"

namespace hotrow {
namespace {

struct SharedRun {
  TrainSummary summary;
  std::string log;
};

/// Rank 0's, if that is in this process. `options` have the global batch.
std::optional<SharedRun> train_on_ranks(const BackendSetup& setup, int ranks,
                                        TrainOptions options) {
  options.loop.batch_size /= ranks;
  std::optional<SharedRun> result;
  run_thread_ranks(ranks, [&](Job& job) {
    std::ostringstream log;
    Console console(log, log, 0);
    const Device device{setup.make_for_rank(job.rank()), Precision::kFp32};
    const TrainSummary summary = train(options, device, job, console);
    if (job.is_leader()) result = {summary, log.str()};
  });
  return result;
}

TrainOptions options_with_long_bags() {
  LayerSizes bags(26, 1);
  bags[3] = 3;
  bags[20] = 120;
  TrainOptions options{.model = {.num_embeddings = 700,
                                 .embedding_dim = 4,
                                 .multi_hot_sizes = bags,
                                 .network = {{{"dense_arch_layer_sizes", LayerSizes{4}},
                                              {"over_arch_layer_sizes", LayerSizes{8, 1}}}}},
                       .optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.1}};
  options.loop.batch_size = 24;
  options.loop.limit_val_batches = options.loop.limit_test_batches = 2;
  options.loop.validation_frequency = 4;
  return options;
}

void expect_one_ranks_losses(const BackendSetup& setup, const TrainOptions& options,
                             absl::FunctionRef<void(const SharedRun&)> check) {
  if (!setup.make_for_rank) GTEST_SKIP() << "Other set-ups of this device cover it";
  const TrainSummary want = train_on_ranks(setup, 1, options)->summary;
  if (setup.rank_counts.back() == 1) GTEST_SKIP() << "It needs several devices";
  for (const int ranks : setup.rank_counts) {
    const auto got = ranks > 1 ? train_on_ranks(setup, ranks, options) : std::nullopt;
    if (!got) continue;
    // The parity tests' bound.
    EXPECT_NEAR(*got->summary.train_loss, *want.train_loss, 1e-5) << ranks;
    // One user's two closest items may change places.
    const auto [figure, bound] = options.data.columns.predicts_next_item
                                     ? std::pair{"mrr", 1e-3}
                                     : std::pair{"logloss", 1e-5};
    EXPECT_NEAR(got->summary.val.value()[figure].value(), want.val.value()[figure].value(), bound)
        << ranks;
    check(*got);
  }
}

TEST_P(EveryBackend, RanksAverageASplitTablesBagsAsOneRankDoes) {
  TrainOptions options = options_with_long_bags();
  options.model.pooling = {Pooling::kMean};
  options.model.exact_multi_hot = true;
  options.output.print_sharding_plan = true;
  expect_one_ranks_losses(GetParam(), options, [](const SharedRun& run) {
    EXPECT_THAT(run.log, testing::HasSubstr("mean of 120, split by row"));
    EXPECT_THAT(run.log, testing::Not(testing::HasSubstr("buffers grew")));
  });
}

TEST_P(EveryBackend, ARankThatGetsAllOfASplitTablesIdsGrowsItsBuffers) {
  TrainOptions options = options_with_long_bags();
  // Every id is row 0. Clipping adds a buffer for the rows' gradients.
  options.model.num_embeddings = 1;
  options.ranks.sharding = Sharding::kRow;
  options.optimizer.clip_grad_norm = 0.1;
  expect_one_ranks_losses(GetParam(), options, [](const SharedRun& run) {
    EXPECT_THAT(run.log, testing::HasSubstr("rank 0 got more than its share"));
  });
}

TEST_P(EveryBackend, RanksThatSpillAgreeWithOneRank) {
  TrainOptions options = options_with_long_bags();
  options.ranks.sharding = Sharding::kRow;
  options.ranks.memory_budget = 1400 * 17;  // Rows of 17 bytes.
  expect_one_ranks_losses(GetParam(), options, [](const SharedRun& run) {
    EXPECT_GT(run.summary.spill.value().used_rows, 1000);
  });
}

/// 49 users, so that the last batch leaves some ranks without a sample.
TrainOptions options_for_a_log(const Path& directory) {
  std::ofstream log(directory / "log.csv"), items(directory / "items.csv"),
      users(directory / "users.csv");
  log << "user,item,at,label\n";
  items << "item,kind,price\n";
  users << "user,age\n";
  std::mt19937 engine(1);
  for (int user = 0; user < 49; ++user) {
    users << user << ',' << engine() % 60 << '\n';
    for (int at = 0; at < 3 + user % 9; ++at)
      log << user << ',' << engine() % 900 << ',' << at << ',' << engine() % 2 << '\n';
  }
  for (int item = 0; item < 900; ++item)
    items << item << ",k" << item % 5 << ',' << engine() % 20 << '\n';
  TrainOptions options{
      .data = {.train = {directory / "log.csv"},
               .min_count = 1,
               .columns = {.time = "at", .user = "user", .item = "item", .history = 10},
               .id_statistics = false,
               .users = {directory / "users.csv"},
               .items = {directory / "items.csv"}},
      .model = {.embedding_dim = 8},
      .optimizer = {.kind = OptimizerKind::kSgd, .learning_rate = 0.001}};
  options.loop.batch_size = 24;
  options.loop.epochs = 2;
  options.output.feature_worth = false;
  return options;
}

TEST_P(EveryBackend, RanksAttendToHistoriesAsOneRankDoes) {
  const ScratchDir scratch;
  TrainOptions options = options_for_a_log(scratch.path());
  options.ranks.sharding = Sharding::kRow;
  expect_one_ranks_losses(GetParam(), options, [](const SharedRun& run) {
    EXPECT_THAT(run.log, testing::HasSubstr("item_history"));
  });
}

TEST_P(EveryBackend, RanksLearnTheNextItemAsOneRankDoes) {
  const ScratchDir scratch;
  TrainOptions options = options_for_a_log(scratch.path());
  options.data.columns.predicts_next_item = true;
  options.model.network.set_default(&ModelConfig::candidates, 50);
  for (const Sharding sharding : {Sharding::kRow, Sharding::kReplicate}) {
    options.ranks.sharding = sharding;
    options.ranks.fsdp = sharding == Sharding::kRow;
    expect_one_ranks_losses(GetParam(), options, [](const SharedRun& run) {
      EXPECT_THAT(run.log, testing::HasSubstr("50 samples"));
    });
  }
}

}  // namespace
}  // namespace hotrow
