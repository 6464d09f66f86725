#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/safetensors.h"
#include "model/model.h"
#include "support/fixtures.h"
#include "support/labels.h"

namespace hotrow {

using Tensors = std::map<std::string, std::vector<float>>;

/// max|got - want| / max|want|, and infinity if there is a NaN.
inline double relative_error(const std::vector<float>& got, const std::vector<float>& want) {
  if (got.size() != want.size()) return INFINITY;
  double error = 0;
  double largest = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::isnan(got[i])) return INFINITY;
    error = std::max(error, std::abs(double{got[i]} - want[i]));
    largest = std::max<double>(largest, std::abs(want[i]));
  }
  return error / largest;
}

inline std::vector<int64_t> all_rows(const Table& table) {
  std::vector<int64_t> rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

/// Writes the rows that this rank holds over those in `tensors`, whose names start with `prefix`.
inline Tensors with_held_rows(Stream& stream, Weights& model, const std::string& prefix,
                              Tensors tensors) {
  for (GroupTables& group : model.groups()) {
    const int64_t dim = group.group().dim;
    for (int64_t number = 0; number < std::ssize(group.group().tables); ++number) {
      const Table& table = group.group().tables[number];
      const EmbeddingTables& holder = group.holder_of(number);
      std::vector<float>& values = tensors[prefix + table.tensor_name];
      values.resize(table.rows * dim);
      if (holder.share_of(number) == nullptr) continue;
      holder.read_rows(stream, number, all_rows(table), [&](const std::vector<float>& all) {
        for (int64_t i = 0; i < std::ssize(all); ++i) {
          if (holder.share_of(number)->holds(i / dim)) values[i] = all[i];
        }
      });
    }
  }
  return tensors;
}

inline void write_fixture_weights(const SafetensorsReader& file, Stream& stream, Weights& model) {
  for (const Parameter& tensor : model.dense().tensors())
    model.dense().write(stream, tensor, file.floats("initial/" + tensor.name));
  for (GroupTables& group : model.groups()) {
    for (int64_t number = 0; const Table& table : group.group().tables) {
      group.holder_of(number).write_rows(stream, number, all_rows(table),
                                         file.floats("initial/" + table.tensor_name));
      ++number;
    }
  }
}

inline Path parity_directory() {
  return fixtures_directory() / "parity";
}

inline std::vector<std::string> parity_case_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(parity_directory())) {
    names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

inline Labels labels_of_case(const nlohmann::json& json) {
  if (!json.contains("tasks")) return binary_labels(json["over_layers"].back());
  Labels labels;
  for (const nlohmann::json& task : json["tasks"]) {
    const auto names = names_of(TaskKind{});
    const auto kind = std::ranges::find(names, task["kind"].get<std::string>()) - names.begin();
    labels.add("label", {.kind = static_cast<TaskKind>(kind),
                         .words = LabelWords(task["classes"].get<size_t>()),
                         .weight = task["weight"],
                         .highest = task["highest"]});
  }
  return labels;
}

/// Ten steps of TorchRec, as tests/oracle/make_fixtures.py recorded them.
struct ParityCase {
  explicit ParityCase(const std::string& name, Precision precision = Precision::kFp32)
      : file(parity_directory() / (name + ".safetensors")) {
    const auto json = nlohmann::json::parse(file.metadata().at("case"));
    const std::map<std::string, InteractionType> interactions = {
        {"original", InteractionType::kOriginal},
        {"dcn", InteractionType::kDcn},
        {"projection", InteractionType::kProjection},
        {"deepfm", InteractionType::kDeepFm}};
    const std::map<std::string, OptimizerKind> optimizers = {
        {"sgd", OptimizerKind::kSgd},
        {"adagrad", OptimizerKind::kAdagrad},
        {"rowwise_adagrad", OptimizerKind::kRowwiseAdagrad},
        {"adam", OptimizerKind::kAdam}};
    const std::map<std::string, Normalization> normalizations = {{"", Normalization::kNone},
                                                                 {"layer", Normalization::kLayer},
                                                                 {"batch", Normalization::kBatch}};
    const std::map<std::string, MultiTask> multi_tasks = {{"", MultiTask::kShared},
                                                          {"towers", MultiTask::kTowers},
                                                          {"mmoe", MultiTask::kMmoe},
                                                          {"ple", MultiTask::kPle},
                                                          {"esmm", MultiTask::kEsmm}};
    config = {.dense_features = json["dense_features"],
              .labels = labels_of_case(json),
              .embedding = {.dim = json["embedding_dim"]},
              .dense_layers = json["dense_layers"],
              .over_layers = json["over_layers"],
              .interaction = interactions.at(json["interaction"]),
              .dcn_layers = json["dcn_layers"],
              .dcn_rank = json["dcn_rank"],
              .branch1_layers = json["branch1_layers"],
              .branch2_layers = json["branch2_layers"],
              .dcn_structure =
                  json.value("parallel", false) ? DcnStructure::kParallel : DcnStructure::kStacked,
              .normalization = normalizations.at(json.value("normalization", "")),
              .multi_task = multi_tasks.at(json.value("multi_task", "")),
              .experts = json.value("experts", 3)};
    for (size_t i = 0; i < json["table_rows"].size(); ++i) {
      config.embedding.features.push_back(
          {fmt::format("cat_{}", i), json["table_rows"][i],
           json["pooling"][i] == "mean" ? Pooling::kMean : Pooling::kSum});
    }
    training = {precision,
                {optimizers.at(json["optimizer"]), json["eps"]},
                json["clip_grad_norm"],
                json.value("dropout", 0.0F),
                json.value("embedding_regularizer", 0.0F),
                json.value("logit_shift", 0.0F)};
    json["learning_rates"].get_to(rates);

    for (size_t step = 0; step < rates.size(); ++step) {
      const std::string prefix = fmt::format("step{}/", step);
      const auto labels = file.floats(prefix + "labels");
      const auto offsets = file.integers(prefix + "offsets");
      batches.push_back({.rows = std::ssize(labels) / config.labels.size(),
                         .dense = file.floats(prefix + "dense"),
                         .labels = labels,
                         .offsets = std::vector<uint32_t>(offsets.begin(), offsets.end()),
                         .ids = file.integers(prefix + "ids")});
      if (json.value("weighted", false)) batches.back().weights = file.floats(prefix + "weights");
    }
    constexpr int64_t kLargestBag = 4;
    capacity = {batches.front().rows,
                std::vector<BagLengths>(config.embedding.features.size(), kLargestBag)};
  }

  /// Makes each batch `times` copies of itself.
  void repeat_samples(int64_t times) {
    capacity.samples *= times;
    for (Batch& batch : batches) {
      Batch longer{.rows = batch.rows * times, .offsets = {0}};
      for (int64_t copy = 0; copy < times; ++copy) {
        longer.dense.insert(longer.dense.end(), batch.dense.begin(), batch.dense.end());
        longer.labels.insert(longer.labels.end(), batch.labels.begin(), batch.labels.end());
        longer.weights.insert(longer.weights.end(), batch.weights.begin(), batch.weights.end());
      }
      for (int64_t i = 0; i < longer.rows * std::ssize(config.embedding.features); ++i) {
        const int64_t bag = i / longer.rows * batch.rows + i % batch.rows;
        longer.ids.insert(longer.ids.end(), batch.ids.begin() + batch.offsets[bag],
                          batch.ids.begin() + batch.offsets[bag + 1]);
        longer.offsets.push_back(longer.ids.size());
      }
      batch = longer;
    }
  }

  void write_initial_weights(Stream& stream, Weights& model) const {
    write_fixture_weights(file, stream, model);
  }

  bool has_trained_logits() const { return file.tensors().contains(kTrainedLogits); }

  /// Predictions for the first batch after the last step, where they are not computed as in a step.
  static constexpr const char* kTrainedLogits = "trained/logits";
  /// The oracle's, for dropout.
  static constexpr uint64_t kSeed = 11;

  SafetensorsReader file;
  ModelConfig config;
  TrainingConfig training;
  BatchCapacity capacity;
  std::vector<float> rates;
  std::vector<Batch> batches;
};

/// A model that starts from a case's initial weights.
class CaseRun {
 public:
  CaseRun(Backend& backend, const ParityCase& source)
      : case_(source),
        pool_(backend, MemoryPool::kAllocate),
        stream_(backend.make_stream(StreamRole::kCompute, source.training.precision)),
        model_(pool_, source.config, source.training, source.capacity),
        batch_(pool_, model_, source.capacity) {
    model_.initialize(*stream_, ParityCase::kSeed);
    source.write_initial_weights(*stream_, model_);
  }

  void train(const Batch& batch, float rate) {
    batch_.load(*stream_, batch, true);
    model_.train(*stream_, batch_, rate);
    stream_->wait();
  }
  std::vector<float> predict(const Batch& batch) {
    batch_.load(*stream_, batch, false);
    model_.predict(*stream_, batch_);
    return model_.logits(*stream_, batch.rows);
  }
  std::vector<std::string> take_notes() { return stream_->take_notes(); }
  StepState state() { return model_.state(*stream_); }

  /// Under the fixture's names for the final ones.
  Tensors weights() {
    Tensors weights;
    for (const Parameter& tensor : model_.dense().tensors()) {
      weights["final/" + tensor.name] = download_matrix(*stream_, tensor.master);
    }
    return with_held_rows(*stream_, model_, "final/", std::move(weights));
  }

  /// Takes all of the case's steps. Returns their logits and losses, and the final weights.
  Tensors train_all(absl::FunctionRef<void()> before_step = [] {}) {
    Tensors results;
    for (size_t step = 0; step < case_.batches.size(); ++step) {
      before_step();
      train(case_.batches[step], case_.rates[step]);
      results[fmt::format("step{}/logits", step)] = model_.logits(*stream_, batch_.samples());
      results[fmt::format("step{}/loss", step)] = {state().loss};
    }
    if (case_.has_trained_logits()) results[ParityCase::kTrainedLogits] = predict(case_.batches[0]);
    results.merge(weights());
    return results;
  }

 private:
  const ParityCase& case_;
  MemoryPool pool_;
  std::unique_ptr<Stream> stream_;
  Model model_;
  DeviceBatch batch_;
};

}  // namespace hotrow
