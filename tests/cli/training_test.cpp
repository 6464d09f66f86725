#include <set>

#include "cli/command_fixture.h"

namespace hotrow {
namespace {

using Training = CommandTest;

TEST_F(Training, LearnsFromIdsAndCounts) {
  run("generate more.tsv --rows 20000 --seed 3");
  run("generate later.tsv --rows 3000 --seed 4");
  const auto auroc = [](const std::string& options) -> double {
    EXPECT_THAT(train_on("--train_data more.tsv --val_data later.tsv --batch_size 128 --adagrad "
                         "--learning_rate 0.03 --output_dir run --overwrite " +
                         options),
                succeeds("AUROC over val set: 0.", "Number of val samples: 3000"));
    return summary("run")["val_auroc"];
  };
  // An AUC's standard error on these rows is 0.012.
  const double without_ids = auroc("--num_embeddings 1");
  EXPECT_GT(without_ids, 0.5 + 0.036);
  EXPECT_GT(auroc("--precision bf16"), without_ids + 0.036);
  EXPECT_GT(auroc("--interaction_type dcn --dcn_low_rank_dim 4 --threads 2"), without_ids + 0.036);
}

TEST_F(Training, RepeatsBitForBitAndDependsOnTheSeed) {
  train("--output_dir a --threads 3 --seed 5");
  train("--output_dir b --threads 3 --seed 5");
  train("--output_dir c --threads 3 --seed 6");
  EXPECT_TRUE(weights("a") == weights("b"));
  EXPECT_FALSE(weights("a") == weights("c"));
}

TEST_F(Training, IsNotDisturbedByEvaluationOrReports) {
  train_on("--train_data train.tsv --output_dir quiet --epochs 2");
  const Outcome busy = train(
      "--output_dir busy --epochs 2 --validation_freq_within_epoch 2 --test_batch_size 150 "
      "--test_data val.tsv --profile --log_params --throughput_check_freq_within_epoch 3");
  EXPECT_THAT(busy, succeeds("AUROC over test set", "matmuls, forward", "step 11: throughput",
                             "over_arch.model.1.bias.grad: mean"));
  // After steps 2, 4, 6 and 8 of each epoch; the last is the epoch's end too.
  EXPECT_EQ(occurrences(busy.out, "AUROC over val set"), 8);
  EXPECT_EQ(occurrences(contents("busy/metrics.jsonl"), "\"split\":\"val\""), 8);
  EXPECT_TRUE(weights("quiet") == weights("busy"));
}

TEST_F(Training, StopsEarlyWithTheValidatedWeights) {
  EXPECT_THAT(train("--output_dir early --epochs 3 --validation_freq_within_epoch 3 "
                    "--validation_auroc 0.1 --shuffle_training_set=false"),
              succeeds("Stopping after step 3", "Total number of iterations: 3"));
  train("--output_dir short --limit_train_batches 3 --shuffle_training_set=false");
  EXPECT_TRUE(weights("early") == weights("short"));
  EXPECT_EQ(summary("early")["val_auroc"], summary("short")["val_auroc"]);
  EXPECT_THAT(train("--epochs 3 --validation_auroc 0.1"), succeeds("Stopping after step 8"));
}

TEST_F(Training, ReportsNoValidationOfOlderWeights) {
  train("--output_dir run --validation_freq_within_epoch 5 --evaluate_on_epoch_end=false");
  EXPECT_TRUE(summary("run")["val_auroc"].is_null());
}

TEST_F(Training, CountsEveryRowThatItUses) {
  EXPECT_THAT(train("--drop_last_training_batch --limit_val_batches 2 --test_batch_size 30"),
              succeeds("448 of 500 rows", "Trained on 448 samples", "Number of val samples: 60"));
  EXPECT_THAT(train("--batch_size 100000"), succeeds("Trained on 500 samples"));
  EXPECT_THAT(train("--batch_size 499"), succeeds("Trained on 500 samples"));
}

TEST_F(Training, FollowsTheScheduleAcrossEpochs) {
  EXPECT_THAT(train("--print_lr --learning_rate 1 --lr_warmup_steps 4 --limit_train_batches 2 "
                    "--epochs 2"),
              succeeds("lr: 0 0 0.250000\nlr: 0 1 0.250000\nlr: 1 0 0.500000", "lr: 0 0 0.750000"));
  EXPECT_THAT(train("--print_lr --learning_rate 1 --change_lr --lr_change_point 0.5 "
                    "--lr_after_change_point 0.25"),
              succeeds("lr: 3 1 1.000000\nChanging learning rate to: 0.25\nlr: 4 0 0.250000"));
}

TEST_F(Training, OptionsReachTheOptimiserAndTheBags) {
  const std::string bags = "--multi_hot_sizes 3,2,1,2,6,1,1,1,1,7,3,8,1,6,9,5,1,1,1,2,9,7,1,3,1,1 ";
  std::set<std::string> results;
  for (const std::string& options : std::vector<std::string>{
           "", "--optimizer sgd", "--optimizer adam", "--optimizer rowwise_adagrad", "--eps 0.1",
           "--clip_grad_norm 0.001", "--lr_warmup_steps 9", "--precision bf16", "--precision fp16",
           bags, bags + "--pooling mean", bags + "--exact_multi_hot",
           bags + "--multi_hot_distribution_type pareto"}) {
    ASSERT_THAT(train("--output_dir run --overwrite " + options), succeeds());
    EXPECT_TRUE(results.insert(weights("run")).second) << options;
  }
}

TEST_F(Training, NpyFilesGiveTheTextsResult) {
  run("generate npy --format npy --rows 500 --seed 1");
  run("generate npy --format npy --rows 200 --seed 2 --stem day_1");
  EXPECT_THAT(train_on("--in_memory_binary_criteo_path npy --num_embeddings 64 --output_dir a"),
              succeeds("Number of val samples: 100", "Number of test samples: 100"));
  train("--num_embeddings 64 --shuffle_training_set=false --output_dir b");
  EXPECT_TRUE(weights("a") == weights("b"));
}

TEST_F(Training, AnnouncesRandomData) {
  EXPECT_THAT(train_on("--num_embeddings 10"),
              succeeds("RANDOM data", "Trained on 640 samples", "Number of test samples: 640"));
}

TEST_F(Training, OneClassHasAnUndefinedAuc) {
  const std::string rows = contents("val.tsv");
  write("one.tsv", rows.substr(0, rows.find('\n') + 1));
  EXPECT_THAT(train_on("--train_data train.tsv --val_data one.tsv --output_dir run "
                       "--validation_auroc 0 --epochs 2"),
              succeeds("AUROC over val set: undefined.", "Trained on 1,000 samples"));
  EXPECT_TRUE(summary("run")["val_auroc"].is_null());
}

TEST_F(Training, DivergenceStopsTheRunAndSavesNothing) {
  EXPECT_THAT(train("--learning_rate 1e30 --output_dir run"),
              fails(1, "diverged", "step 2", "Lower --learning_rate"));
  EXPECT_FALSE(std::filesystem::exists("run/model"));
}

TEST_F(Training, ARuinedModelGetsANote) {
  EXPECT_THAT(train("--adagrad --learning_rate 15 --limit_train_batches 1"),
              succeeds("too high a learning rate"));
  EXPECT_THAT(train("").out, Not(HasSubstr("much worse")));
}

TEST_F(Training, FailsIfItsResultsCannotBePrinted) {
  std::ofstream full("/dev/full");
  std::ostringstream err;
  EXPECT_EQ(run_command({"--version"}, full, err, 0), 1);
  EXPECT_THAT(err.str(), HasSubstr("Standard output"));
}

TEST_F(Training, AModelTooLargeIsRefusedBeforeTheDataIsRead) {
  write("bad.tsv", contents("train.tsv") + "not a row\n");
  std::string wide;
  for (int layer = 0; layer < 60; ++layer) wide += "65536,";
  EXPECT_THAT(
      train_on("--train_data bad.tsv --num_embeddings 100 --over_arch_layer_sizes " + wide + "1"),
      fails(1, "TiB", "of memory free", "narrower layers"));
}

TEST_F(Training, ABadLineIsReportedBeforeTraining) {
  write("bad.tsv", contents("val.tsv") + "2" + contents("val.tsv").substr(1));
  const Outcome outcome = train_on("--train_data train.tsv --val_data bad.tsv");
  EXPECT_THAT(outcome, fails(1, "bad.tsv: line 201"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("Epoch")));
}

}  // namespace
}  // namespace hotrow
