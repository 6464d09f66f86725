#include "cli/command_fixture.h"
#include "options/option_table.h"
#include "options/options.h"

namespace hotrow {
namespace {

using Arguments = CommandTest;

TEST_F(Arguments, TakeDashesEqualsSignsABareDashDashAndTheLastRepeat) {
  EXPECT_THAT(train("-- --batch-size=7 --batch_size 100 --epochs=2 --shuffle_training_set=false"),
              succeeds("batches of 100 in order, 2 epochs of 5 steps"));
}

TEST_F(Arguments, PathsAddUp) {
  write("a,b=1.tsv", contents("val.tsv"));
  EXPECT_THAT(train_on("--train_data train.tsv val.tsv --train_data a,b=1.tsv"),
              succeeds("Train data: 900 rows"));
}

TEST_F(Arguments, BadOnesAreNamedWithARemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--batch_sise 4", "Did you mean --batch_size?"},
      {"--learning 1", "Did you mean --learning_rate?"},
      {"--frobnicate", "--help lists"},
      {"--batch_size 0", "--batch_size has \"0\". Use a whole number from 1"},
      {"--batch_size 1.5", "--batch_size has \"1.5\""},
      {"--batch_size 99999999999999999999", "--batch_size has"},
      {"--batch_size", "--batch_size"},
      {"--batch_size= --adagrad", "--batch_size= has no value"},
      {"--output_dir --adagrad", "--output_dir has no value"},
      {"--learning_rate nan", "--learning_rate has \"nan\""},
      {"--learning_rate -1", "--learning_rate has \"-1\""},
      {"--over_arch_layer_sizes 8, 1", "\"1\" belongs to no option"},
      {"--over_arch_layer_sizes 8,,1", "--over_arch_layer_sizes has \"\""},
      {"--over_arch_layer_sizes 8,2", "one output for each label"},
      {"--adagrad false", "--name=false"},
      {"--adagrad=maybe", "Use true or false"},
      {"--adagrad --optimizer adam", "contradicts"},
      {"--interaction_type dot", "original, dcn, projection"},
      {"--embedding_dim 8", "make the two equal"},
      {"--num_embeddings_per_feature 5,5", "has 2 values, but the data has 26"},
      {"--lr_warmup_steps 5 --lr_decay_steps 5", "warmup must finish before the decay starts"},
      {"--in_memory_binary_criteo_path x", "one or the other"},
      {"--validation_auroc 0.7 --limit_val_batches 0", "could never stop"},
      {"--drop_last_training_batch --batch_size 501", "would drop all 500"}};
  for (const auto& [options, message] : cases) {
    EXPECT_THAT(train(options), fails(2, message)) << options;
  }
  EXPECT_THAT(train_on("--val_data val.tsv"), fails(2, "none to train on"));
  EXPECT_THAT(run("fit"), fails(2, "\"fit\" is not a command"));
  EXPECT_THAT(run("trian"), fails(2, "Did you mean train?"));
  EXPECT_THAT(run(""), fails(2, "Usage"));
}

TEST_F(Arguments, ThoseThatChangeNothingAreMentioned) {
  for (const std::string option :
       {"mmap_mode", "pin_memory", "shuffle_batches", "undersampling_rate 0", "profile_dir x",
        "dcn_num_layers 2", "interaction_branch1_layer_sizes 4", "exact_multi_hot",
        "eps 0.1 --optimizer sgd", "lr_decay_start 3", "lr_change_point 0.5",
        "min_count 2 --num_embeddings 9", "dataset_name criteo_1t", "limit_test_batches 1",
        "pooling mean", "learning_rate 1 --epochs 0", "log_params --epochs 0",
        "validation_freq_within_epoch 2", "change_lr --lr_change_point 1"}) {
    EXPECT_THAT(train("--limit_train_batches 1 --" + option),
                succeeds("--" + option.substr(0, option.find(' ')) + " changes nothing"));
  }
  EXPECT_THAT(train("--allow_tf32"), succeeds("fp32 on cpu", "no TF32"));
  EXPECT_THAT(train("").out, Not(HasSubstr("changes nothing")));
}

TEST_F(Arguments, ARateAloneMeansSgdAsInTorchRec) {
  EXPECT_THAT(train("--learning_rate 0.5"), succeeds("sgd at learning rate 0.5"));
  EXPECT_THAT(train("--learning_rate 0.5 --adagrad"), succeeds("adagrad at learning rate 0.5"));
  EXPECT_THAT(train(""), succeeds("adagrad at learning rate 0.01"));
  EXPECT_THAT(train("--adagrad=false"), succeeds("sgd at learning rate 1"));
  EXPECT_THAT(train("--optimizer adam"), succeeds("adam at learning rate 0.001"));
}

TEST_F(Arguments, AConfigFileGivesWayToTheCommandLine) {
  write("two words.tsv", contents("val.tsv"));
  write("run.toml",
        "\xEF\xBB\xBF# A comment\r\nepochs = 3  # Another\r\nbatch-size = 10\r\n"
        "train_data = [\"train.tsv\",\r\n  \"two words.tsv\"]\r\n[model]\r\n"
        "interaction_type = \"dcn\"\r\ndcn_low_rank_dim = 2\r\nshuffle_training_set = false\r\n");
  EXPECT_THAT(train_on("--config run.toml"),
              succeeds("700 rows", "dcn interaction", "batches of 64 in order, 3 epochs"));
  write("bad.toml", "epoch = 3\n");
  EXPECT_THAT(train("--config bad.toml"), fails(2, "bad.toml", "Did you mean --epochs?"));
  EXPECT_THAT(train("--config absent.toml"), fails(1, "absent.toml"));
}

TEST_F(Arguments, AConfigFileIsRealToml) {
  write("a.toml", "output_dir = \"run #1\"\nnum_embeddings = 1_000\nadagrad = true\nepochs = 9\n");
  write("b.toml", "epochs = 2\nover_arch_layer_sizes = [\n  8,  # wide\n  1,\n]\neps = 1e-7\n");
  EXPECT_THAT(train("--config a.toml --config b.toml --optimizer adam"),
              succeeds("26,000 rows", "adam at", "2 epochs", "Saved the model to run #1/model"));

  for (const auto& [text, message] :
       {std::pair{"[quick]\nepochs = 1\n[long]\nepochs = 3\n", "set twice"},
        {"\ninteraction_type = dcn\n", "bad.toml: line 2: not valid TOML"},
        {"# Old Mac line ends\repochs = 3\r", "not valid TOML"},
        {"\n\nepochs = 1.5\n", "bad.toml: line 3: --epochs has"},
        {"epochs = [[1]]\n", "a value must be"}}) {
    write("bad.toml", text);
    EXPECT_THAT(train("--config bad.toml"), fails(2, message));
  }
  EXPECT_THAT(train("--config /dev/zero"), fails(2, "at most 1.0 MiB"));
}

TEST_F(Arguments, AConfigFileMayBeAPipe) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  std::ofstream(fmt::format("/dev/fd/{}", ends[1])) << "epochs = 3\n";
  close(ends[1]);
  EXPECT_THAT(train(fmt::format("--config /dev/fd/{}", ends[0])), succeeds("3 epochs"));
  close(ends[0]);
}

TEST_F(Arguments, HelpHasEveryOption) {
  TrainOptions options;
  OptionTable table;
  add_train_options(table, options);
  const std::string help = run("train --help").out;
  ASSERT_GT(table.options().size(), 60U);
  for (const Option& option : table.options()) {
    EXPECT_THAT(help, HasSubstr("--" + option.name));
  }
}

TEST_F(Arguments, APresetHasItsScriptsDefaults) {
  const std::string run_of =
      "train --device cpu --limit_train_batches 1 --limit_val_batches 0 --limit_test_batches 0 "
      "--num_embeddings 9 --preset ";
  EXPECT_THAT(run(run_of + "mlperf"),
              succeeds("fp32 on", "width 64", "sgd at learning rate 15, batches of 32 in order"));
  EXPECT_THAT(run(run_of + "nvt --adagrad --batch_size 4"),
              succeeds("width 128", "rowwise_adagrad at learning rate 15, batches of 4"));
}

TEST_F(Arguments, SizesTakeTheUsualUnits) {
  for (const auto& [text, bytes] :
       {std::pair{"64MiB", 64 << 20}, {"1.5g", 3 << 29}, {"2 MB", 2'000'000}, {"77", 77}}) {
    EXPECT_EQ(parse_size("size", text), bytes) << text;
  }
  EXPECT_THAT(train("--memory_budget lots"), fails(2, "such as 512MiB"));
  EXPECT_THAT(train("--memory_budget 0.5KiB"), fails(1, "--memory_budget is 512 B"));
}

TEST_F(Arguments, GenerateKeepsAnExistingFile) {
  const std::string before = contents("val.tsv");
  EXPECT_THAT(run("generate val.tsv --rows 5"), fails(2, "--overwrite"));
  EXPECT_EQ(contents("val.tsv"), before);
}

}  // namespace
}  // namespace hotrow
