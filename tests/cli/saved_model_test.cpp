#include <cmath>

#include "base/safetensors.h"
#include "cli/command_fixture.h"
#include "support/fixtures.h"

namespace hotrow {
namespace {

class SavedModel : public CommandTest {
 protected:
  static Outcome score(const std::string& model, const std::string& options = "") {
    return run(fmt::format(
        "train --init_from {} --val_data val.tsv --epochs 0 --batch_size 64 --threads 1 "
        "--device cpu --precision fp32 --output_dir scored --overwrite {}",
        model, options));
  }
  static void write_tensor(const std::string& name, const std::vector<int64_t>& shape,
                           float value) {
    SafetensorsWriter writer("some.safetensors", {{name, "F32", shape}});
    writer.append(std::vector(shape[0] * shape[1], value));
    writer.commit();
  }
  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    std::string text = contents(file);
    write(file, text.replace(text.find(from), from.size(), to));
  }
};

TEST_F(SavedModel, ScoresAsItDidWithNoOptionsRepeated) {
  for (const std::string options :
       {"--min_count 2", "--num_embeddings 3000 --interaction_type dcn --dcn_low_rank_dim 3",
        "--num_embeddings 999 --interaction_type projection --interaction_branch1_layer_sizes 8 "
        "--interaction_branch2_layer_sizes 4 --pooling mean --exact_multi_hot --multi_hot_sizes "
        "3,2,1,2,6,1,1,1,1,7,3,8,1,6,9,5,1,1,1,2,9,7,1,3,1,1"}) {
    ASSERT_THAT(train("--output_dir run --overwrite --seed 7 " + options), succeeds());
    // The validation ids include rows that training never touched, which the files leave out.
    ASSERT_THAT(score("run", "--seed 8"), succeeds("Loaded the weights"));
    EXPECT_EQ(summary("scored")["val_logloss"], summary("run")["val_logloss"]) << options;
    EXPECT_TRUE(weights("scored") == weights("run"));
  }
}

TEST_F(SavedModel, SgdGoesOnWhereItLeftOff) {
  const std::string sgd = "--learning_rate 0.1 --shuffle_training_set=false ";
  train(sgd + "--output_dir both --epochs 2");
  train(sgd + "--output_dir parts");
  EXPECT_THAT(train(sgd + "--output_dir parts --overwrite --init_from parts/model"), succeeds());
  EXPECT_TRUE(weights("both") == weights("parts"));
}

TEST_F(SavedModel, Version1StillOpensAndScoresAlike) {
  for (const std::string name : {"vocabularies", "hashed_bags"}) {
    const Path fixture = fixtures_directory() / "models" / "v1";
    std::filesystem::copy(fixture / name, name, std::filesystem::copy_options::recursive);
    write("val.tsv", contents(fixture / "val.tsv"));
    ASSERT_THAT(score(name), succeeds());
    EXPECT_NEAR(summary("scored")["val_logloss"], summary(name)["val_logloss"], 1e-6) << name;
  }
}

TEST_F(SavedModel, Version1CheckpointOfTwoRanksStillResumes) {
  const Path fixture = fixtures_directory() / "models" / "v1";
  std::filesystem::copy(fixture / "checkpoint", "run", std::filesystem::copy_options::recursive);
  write("val.tsv", contents(fixture / "val.tsv"));
  ASSERT_THAT(run("train --train_data val.tsv --val_data val.tsv --optimizer adam --eps 1e-3 "
                  "--device cpu --precision fp32 --threads 1 --resume --output_dir run"),
              succeeds("Resuming after step 3"));
  for (const char* figure : {"train_loss", "val_logloss"}) {
    EXPECT_NEAR(summary("run")[figure], summary(fixture / "checkpoint")[figure], 1e-6) << figure;
  }
}

TEST_F(SavedModel, Version2StillOpensAndScoresAlike) {
  std::filesystem::copy(fixtures_directory() / "models" / "v2", ".",
                        std::filesystem::copy_options::recursive);
  ASSERT_THAT(run("eval --model table --data val.csv --output eval.json --device cpu"), succeeds());
  const auto scored = nlohmann::json::parse(contents("eval.json"));
  for (const std::string figure : {"logloss", "weighted_logloss", "grouped_auroc"})
    EXPECT_NEAR(scored.at(figure), summary("table").at("val_" + figure), 1e-6) << figure;
}

TEST_F(SavedModel, Version3StillOpensAndScoresAlike) {
  std::filesystem::copy(fixtures_directory() / "models" / "v3", ".",
                        std::filesystem::copy_options::recursive);
  const Path data = fixtures_directory() / "models" / "v1" / "val.tsv";
  std::filesystem::copy(data, "old.tsv");
  for (const std::string type : {"bf16", "fp16"}) {
    ASSERT_THAT(
        run("eval --data old.tsv --output eval.json --overwrite --device cpu --model " + type),
        succeeds());
    EXPECT_NEAR(nlohmann::json::parse(contents("eval.json")).at("logloss"),
                summary(type).at("val_logloss"), 1e-6)
        << type;
  }
}

TEST_F(SavedModel, RefusesOptionsThatContradictIt) {
  train("--output_dir run");
  EXPECT_THAT(score("run", "--interaction_type dcn"), fails(2, "is dcn", "has original"));
  EXPECT_THAT(score("run", "--over_arch_layer_sizes 9,1"), fails(2, "is 9,1", "has 8,1"));
  EXPECT_THAT(score("run", "--num_embeddings 5"), fails(2, "vocabularies"));
}

TEST_F(SavedModel, DamageIsNamed) {
  const auto after = [&](const std::function<void()>& damage) {
    train("--output_dir run --overwrite --limit_train_batches 1");
    damage();
    return score("run");
  };
  const std::string manifest = "run/model/manifest.json";
  const std::string dense = "run/model/dense.safetensors";
  EXPECT_THAT(after([&] { std::filesystem::resize_file(dense, 100); }),
              fails(1, dense, "100 bytes"));
  EXPECT_THAT(after([&] { edit(dense, "F32", "I32"); }), fails(1, dense, "checksum"));
  EXPECT_THAT(after([&] { std::filesystem::remove(dense); }), fails(1, dense, "cannot open"));
  EXPECT_THAT(after([&] { write(manifest, "{"); }), fails(1, manifest, "not a valid"));
  EXPECT_THAT(after([&] { edit(manifest, "\"version\": 1", "\"version\": 99"); }),
              fails(1, "version 99", "Upgrade"));
  EXPECT_THAT(after([&] { edit(manifest, "\"embedding_dim\": 4", "\"embedding_dim\": -4"); }),
              fails(1, manifest, "embedding_dim"));
  EXPECT_THAT(after([&] { edit(manifest, "\"dense.safe", "\"../dense.safe"); }),
              fails(1, "outside the model"));
  EXPECT_THAT(score("."), fails(1, "no manifest.json"));
  EXPECT_THAT(score("val.tsv"), fails(1, "val.tsv: not a whole safetensors file"));
}

TEST_F(SavedModel, ALoneFileMayHaveOneWholeTable) {
  const std::string table = "sparse_arch.embedding_bag_collection.embedding_bags.t_cat_3.weight";
  const std::string options = "--init_from some.safetensors --num_embeddings 9 --epochs 0 ";
  write_tensor("model." + table, {9, 4}, 0.25F);
  ASSERT_THAT(train(options + "--output_dir run"), succeeds("lacks 33 of the model's tensors"));
  EXPECT_EQ(SafetensorsReader("run/model/tables-00000.safetensors").floats(table + ".rows"),
            std::vector(36, 0.25F));

  EXPECT_THAT(score("some.safetensors"), fails(2, "Give the --num_embeddings"));
  write("model.pt", "PK\3\4 and so on");
  EXPECT_THAT(score("model.pt"), fails(1, "torch.save", "save_file"));

  write_tensor(table, {8, 4}, 0);
  EXPECT_THAT(train(options), fails(1, "has shape [8, 4], but the model needs [9, 4]"));
  write_tensor(table, {9, 4}, NAN);
  EXPECT_THAT(train(options), fails(1, "holds NaN"));
  write_tensor("inter_arch.crossnet.V_kernels.0", {9, 4}, 0);
  EXPECT_THAT(train(options), fails(1, "this model has no tensor \"inter_arch"));
}

TEST_F(SavedModel, SavingClearsWhatAKilledSaveLeft) {
  write("run/model.partial-1/dense.safetensors", "half");
  write("run/best.partial-1/dense.safetensors", "half");
  ASSERT_THAT(train("--output_dir run"), succeeds());
  EXPECT_FALSE(std::filesystem::exists("run/best.partial-1"));
  EXPECT_FALSE(std::filesystem::exists("run/model.partial-1"));
}

TEST_F(SavedModel, SurvivesABadValueLateInTheData) {
  run("generate npy --format npy --rows 500");
  run("generate npy --format npy --rows 200 --stem day_1");
  const std::string options = "--in_memory_binary_criteo_path npy --output_dir ";
  train_on(options + "clean");
  std::string dense = contents("npy/day_1_dense.npy");
  write("npy/day_1_dense.npy", dense.replace(256, 4, "\xFF\xFF\xFF\xFF"));
  EXPECT_THAT(train_on(options + "run"), fails(1, "day_1_dense.npy: row 2", "after step 8"));
  std::filesystem::rename("run/unfinished-model", "run/model");
  EXPECT_TRUE(weights("run") == weights("clean"));
}

TEST_F(SavedModel, IdsInAnotherFormGetANote) {
  run("generate npy --format npy --rows 50");
  run("generate npy --format npy --rows 50 --stem day_1");
  train("--output_dir run");
  EXPECT_THAT(score("run").out, Not(HasSubstr("ids came from")));
  const std::string options = "--init_from scored --in_memory_binary_criteo_path npy";
  EXPECT_THAT(train_on(options), succeeds("came from text data, and these come from npy."));
  std::string ids = contents("npy/day_0_sparse.npy");
  write("npy/day_0_sparse.npy", ids.replace(256, 8, 8, '\xFF'));
  EXPECT_THAT(train_on(options), succeeds("npy with wrapped ids", "only one of days 0 and 1"));
}

TEST_F(SavedModel, IsNeverReplacedUnaskedOrByAFailedRun) {
  train("--output_dir run");
  const std::string before = weights("run");
  EXPECT_THAT(train("--output_dir run --seed 1"), fails(2, "already exists", "--overwrite"));
  EXPECT_THAT(train("--output_dir run --overwrite --test_data absent"), fails(1, "absent"));
  EXPECT_EQ(summary("run")["steps"], 8);
  EXPECT_THAT(train("--output_dir run --overwrite --learning_rate 1e30"), fails(1, "diverged"));
  EXPECT_EQ(nlohmann::json::parse(contents("run/summary.json.previous"))["steps"], 8);
  EXPECT_THAT(train("--output_dir run --overwrite --epochs 0"), succeeds("RANDOM", "earlier run"));
  EXPECT_TRUE(weights("run") == before);
  EXPECT_FALSE(std::filesystem::exists("run/summary.json.previous"));

  write("other/model/manifest.json", "{}");
  write("other/model/notes.txt", "mine");
  EXPECT_THAT(train("--output_dir other --overwrite"), fails(2, "not a hotrow model"));
  EXPECT_THAT(train("--output_dir val.tsv/run"), fails(1, "cannot create this directory"));
}

}  // namespace
}  // namespace hotrow
