// DIN and the next-item networks against plain PyTorch, as tests/oracle/sequences.py recorded it.

#include <gmock/gmock.h>

#include "data/catalogue.h"
#include "model/parity_case.h"
#include "support/backends.h"

namespace hotrow {
namespace {

constexpr std::array kSequenceCases = {"din",
                                       "hstu_full",
                                       "hstu_sampled",
                                       "sasrec_full",
                                       "sasrec_sampled",
                                       "two_tower_full",
                                       "two_tower_sampled"};

class SequenceRun {
 public:
  static constexpr int64_t kItems = 45;

  SequenceRun(Backend& backend, const std::string& name, Precision precision = Precision::kFp32)
      : file(fixtures_directory() / "sequences" / (name + ".safetensors")),
        json_(nlohmann::json::parse(file.metadata().at("case"))),
        pool_(backend, MemoryPool::kAllocate),
        stream_(backend.make_stream(StreamRole::kCompute, precision)),
        model_(pool_, config(), {.precision = precision, .dropout = json_["dropout"]},
               {7, std::vector<BagLengths>(4, json_["longest"].get<int64_t>())}),
        batch_(pool_, model_, model_.capacity()) {
    model_.initialize(*stream_, ParityCase::kSeed);
    write_fixture_weights(file, *stream_, model_);
    // So that fp16's first steps are not skipped.
    model_.set_state(*stream_, {.loss_scale = 64});
    if (name == "din") return;
    catalogue_.emplace(file.integers("catalogue/counts"),
                       json_["has_features"] ? rows_of("catalogue/") : Batch());
  }

  Batch batch(int step) const {
    const std::string prefix = fmt::format("step{}/", step);
    Batch rows = rows_of(prefix);
    if (catalogue_) {
      rows.choice = {&*catalogue_, file.integers(prefix + "next"),
                     file.integers(prefix + "candidates"), file.floats(prefix + "corrections"),
                     json_["hides_seen"]};
    } else {
      rows.labels = file.floats(prefix + "labels");
    }
    return rows;
  }

  /// Each step's loss, the final weights, and the trained model's outputs.
  Tensors train() {
    Tensors results;
    for (int step = 0; step < 10; ++step) {
      batch_.load(*stream_, batch(step), true);
      model_.train(*stream_, batch_, json_["rate"]);
      results[fmt::format("step{}/loss", step)] = {model_.state(*stream_).loss};
    }
    results["trained/outputs"] = predict(batch(0));
    if (catalogue_)
      results["trained/items"] =
          model_.network().values(*stream_, model_.graph().next_item()->item_vectors);
    for (const Parameter& tensor : model_.dense().tensors())
      results["final/" + tensor.name] = download_matrix(*stream_, tensor.master);
    return with_held_rows(*stream_, model_, "final/", std::move(results));
  }

  std::vector<float> predict(Batch rows) {
    if (catalogue_) catalogue_->offer_block(0, model_.config().candidates, rows);
    batch_.load(*stream_, rows, false);
    model_.predict(*stream_, batch_);
    return model_.logits(*stream_, rows.rows);
  }

  /// The user's vector at each step of the latest batch.
  std::vector<float> queries() {
    const Graph& graph = model_.graph();
    return model_.network().values(*stream_, graph.primitives().back()->inputs[0]);
  }

  const SafetensorsReader file;

 private:
  Batch rows_of(const std::string& prefix) const {
    const auto offsets = file.integers(prefix + "offsets");
    return {.rows = file.tensor(prefix + "dense", "F32").shape[0],
            .dense = file.floats(prefix + "dense"),
            .offsets = std::vector<uint32_t>(offsets.begin(), offsets.end()),
            .ids = file.integers(prefix + "ids")};
  }

  ModelConfig config() const {
    const int64_t dim = json_["dim"], longest = json_["longest"];
    if (json_["encoder"] == "din") {
      return {.dense_features = 5,
              .embedding =
                  {{{"region", 4},
                    {"item", kItems},
                    {.feature = "clicks", .rows = 2, .history_of = 1, .history_length = longest},
                    {.feature = "likes", .rows = 2, .history_of = 1, .history_length = longest}},
                   dim},
              .dense_layers = {dim},
              .over_layers = {8, 1},
              .interaction = InteractionType::kDcn,
              .dcn_layers = 1};
    }
    const std::map<std::string, Encoder> encoders = {
        {"hstu", Encoder::kHstu}, {"sasrec", Encoder::kSasRec}, {"two_tower", Encoder::kTwoTower}};
    ModelConfig model{
        .dense_features = 5,
        .labels = Labels(),
        .embedding =
            {{{.feature = "item", .rows = kItems, .history_of = 0, .history_length = longest},
              {.feature = "tags",
               .rows = 6,
               .pooling = Pooling::kMean,
               .is_of_item = true,
               .dense_inputs = 3},
              {.feature = "region", .rows = 4, .dense_inputs = 2}},
             dim},
        .encoder = encoders.at(json_["encoder"]),
        .encoder_layers = 2,
        .attention_heads = json_["heads"],
        .candidates = json_["candidates"],
        .temperature = json_["temperature"]};
    if (!json_["has_features"]) model.embedding.features.resize(1);
    return model;
  }

  nlohmann::json json_;
  MemoryPool pool_;
  std::unique_ptr<Stream> stream_;
  Model model_;
  DeviceBatch batch_;
  std::optional<Catalogue> catalogue_;
};

TEST_P(EveryBackend, SequenceModelsMatchPyTorch) {
  double worst = 0;
  for (const std::string name : kSequenceCases) {
    SequenceRun run(backend(), name);
    Tensors got = run.train();
    for (const auto& [tensor, stored] : run.file.tensors()) {
      if (!tensor.starts_with("final/") && !tensor.starts_with("trained/") &&
          !tensor.ends_with("/loss"))
        continue;
      std::vector<float> want = run.file.floats(tensor);
      // One batch has only as many items as there are candidates.
      if (tensor == "trained/items")
        want.resize(std::min(want.size(), std::max<size_t>(got[tensor].size(), 1)));
      const double error = relative_error(got[tensor], want);
      EXPECT_LE(error, 1e-5) << name << ": " << tensor;  // The other parity tests' bound.
      worst = std::max(worst, error);
      if (!tensor.starts_with("final/")) continue;
      // Or else a gradient of zero would pass.
      EXPECT_GE(relative_error(run.file.floats("initial" + tensor.substr(5)), want), 2e-4)
          << name << ": " << tensor;
    }
  }
  RecordProperty("worst_error", fmt::format("{:.1e}", worst));
}

TEST_P(EveryBackend, SequenceModelsStayNearPyTorchIn16Bits) {
  for (const auto& [precision, unit] :
       {std::pair{Precision::kBf16, 0x1p-8}, {Precision::kFp16, 0x1p-11}}) {
    for (const std::string name : kSequenceCases) {
      SequenceRun run(backend(), name, precision);
      for (const auto& [tensor, values] : run.train()) {
        if (!tensor.starts_with("final/") && !tensor.ends_with("/loss")) continue;
        // As for the other networks: a rounding for each layer, in a random walk of ten steps.
        EXPECT_LE(relative_error(values, run.file.floats(tensor)), 8 * unit * std::sqrt(10))
            << name << ": " << tensor;
      }
    }
  }
}

TEST_P(EveryBackend, ALaterEventChangesNoEarlierStepAndNoOtherSequence) {
  for (const std::string name : {"hstu_sampled", "sasrec_full", "two_tower_full"}) {
    SequenceRun run(backend(), name);
    Batch batch = run.batch(0);
    const int64_t longest = batch.offsets[1], steps = batch.id_count(0);
    const int64_t dim = std::ssize(run.predict(batch)) / batch.rows;
    const std::vector<float> before = run.queries();
    for (const int64_t changed : {int64_t{1}, int64_t{16}, int64_t{21}, longest - 1}) {
      Batch other = batch;
      other.ids[changed] = other.ids[changed] == 2 ? 3 : 2;
      run.predict(other);
      const std::vector<float> after = run.queries();
      for (int64_t step = 0; step < steps; ++step) {
        const bool is_same =
            std::equal(&before[step * dim], &before[step * dim] + dim, &after[step * dim]);
        EXPECT_EQ(is_same, step < changed || step >= longest)
            << name << ": step " << step << " after " << changed;
      }
    }
  }
}

}  // namespace
}  // namespace hotrow
