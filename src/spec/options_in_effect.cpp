#include "spec/options_in_effect.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace hotrow {

nlohmann::json options_in_effect(const Settings& settings, int ranks) {
  nlohmann::json all = nlohmann::json::object();
  for (const auto& [name, values] : settings.given)
    all[name] = fmt::format("{}", fmt::join(values, " "));
  const ModelConfig& model = settings.model;
  const RateSchedule& schedule = settings.schedule;
  all.update({{"adagrad", settings.optimizer.kind == OptimizerKind::kAdagrad},
              {"average_weights", settings.averages_weights},
              {"batch_size", settings.global_batch / ranks},
              {"embedding_dim", model.embedding.dim},
              {"embedding_dtype", name_of(model.embedding.row_type)},
              {"epochs", settings.epochs},
              {"learning_rate", schedule.rate},
              {"lr_decay_start", schedule.decay_start},
              {"lr_decay_steps", schedule.decay_steps},
              {"lr_warmup_steps", schedule.warmup_steps},
              {"num_embeddings_per_feature", settings.table_rows()},
              {"optimizer", name_of(settings.optimizer.kind)},
              {"seed", settings.loop.seed},
              {"shuffle_training_set", settings.shuffle}});
  // A float's shortest digits, and not those of the double that it would become.
  for (const auto& [name, value] : {std::pair{"dropout", settings.dropout},
                                    {"embedding_regularizer", settings.embedding_regularizer},
                                    {"eps", settings.optimizer.epsilon}}) {
    all[name] = nlohmann::json::parse(fmt::to_string(value));
  }
  for (const NetworkSetting& setting : network_settings()) {
    if (setting.applies_to(model))
      setting.visit(model, [&](const auto& value) { all[setting.name] = written_form(value); });
  }
  return all;
}

std::string to_json_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace hotrow
