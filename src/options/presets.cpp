#include "options/presets.h"

namespace hotrow {
namespace {

template <class T>
void default_to(std::optional<T>& option, const std::type_identity_t<T>& value) {
  if (!option) option = value;
}

void apply_model_defaults(Preset preset, ModelOptions& model) {
  if (!model.num_embeddings_per_feature) default_to(model.num_embeddings, 100'000);
  if (preset != Preset::kNvt) return;
  if (!model.network[&ModelConfig::dense_layers]) default_to(model.embedding_dim, 128);
  model.network.set_default(&ModelConfig::over_layers, {1024, 1024, 512, 256, 1});
}

}  // namespace

TrainOptions with_preset(TrainOptions options) {
  if (!options.preset) return options;
  const auto is_given = [&](const char* name) { return options.given.contains(name); };
  // A saved model brings its own.
  if (!options.init_from || !std::filesystem::is_directory(*options.init_from)) {
    apply_model_defaults(*options.preset, options.model);
  }
  if (!is_given("batch_size")) options.loop.batch_size = 32;
  if (!is_given("precision")) options.device.precision = Precision::kFp32;
  default_to(options.data.shuffle, false);
  default_to(options.optimizer.adagrad, false);
  if (options.loop.epochs > 0) default_to(options.optimizer.learning_rate, 15);
  if (options.preset == Preset::kNvt) {
    if (*options.optimizer.adagrad)
      default_to(options.optimizer.kind, OptimizerKind::kRowwiseAdagrad);
    if (!is_given("validation_freq_within_epoch")) options.loop.validation_frequency = 10'000;
    if (!is_given("throughput_check_freq_within_epoch")) options.output.throughput_frequency = 1000;
  }
  return options;
}

}  // namespace hotrow
