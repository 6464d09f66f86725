#include "spec/options_in_effect.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace hotrow {

nlohmann::json options_in_effect(const TrainOptions& options, const Settings& settings, int ranks) {
  nlohmann::json all = nlohmann::json::object();
  for (const auto& [name, values] : options.given)
    all[name] = fmt::format("{}", fmt::join(values, " "));
  const ModelConfig& model = settings.model;
  const RateSchedule& schedule = settings.schedule;
  all.update({{"adagrad", settings.optimizer.kind == OptimizerKind::kAdagrad},
              {"batch_size", settings.global_batch / ranks},
              {"dense_arch_layer_sizes", model.dense_layers},
              {"embedding_dim", model.embedding.dim},
              {"embedding_dtype", name_of(model.embedding.row_type)},
              {"epochs", settings.epochs},
              {"interaction_type", name_of(model.interaction)},
              {"learning_rate", schedule.rate},
              {"lr_decay_start", schedule.decay_start},
              {"lr_decay_steps", schedule.decay_steps},
              {"lr_warmup_steps", schedule.warmup_steps},
              {"num_embeddings_per_feature", settings.table_rows()},
              {"optimizer", name_of(settings.optimizer.kind)},
              {"over_arch_layer_sizes", model.over_layers},
              {"seed", options.loop.seed},
              {"shuffle_training_set", settings.shuffle}});
  // A float's shortest digits, and not those of the double that it would become.
  for (const auto& [name, value] : {std::pair{"dropout", settings.dropout},
                                    {"embedding_regularizer", settings.embedding_regularizer},
                                    {"eps", settings.optimizer.epsilon}}) {
    all[name] = nlohmann::json::parse(fmt::to_string(value));
  }
  if (model.interaction == InteractionType::kDcn) {
    all.update({{"dcn_num_layers", model.dcn_layers},
                {"dcn_low_rank_dim", model.dcn_rank},
                {"dcn_structure", name_of(model.dcn_structure)}});
  }
  return all;
}

std::string to_json_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace hotrow
