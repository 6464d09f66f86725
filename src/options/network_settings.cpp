#include "options/network_settings.h"

#include "options/option_table.h"

namespace hotrow {

const std::vector<NetworkSetting>& network_settings() {
  using enum InteractionType;
  constexpr auto of_next_item = [](const char* name, NetworkTypes::Field field, const char* help) {
    return NetworkSetting{.name = name,
                          .field = field,
                          .help = help,
                          .is_torchrecs = false,
                          .is_for_next_item = true};
  };
  static const std::vector<NetworkSetting> settings = {
      {"dense_arch_layer_sizes", &ModelConfig::dense_layers,
       "The layer sizes of the bottom MLP, which takes the numeric features. The last must equal "
       "the embedding dimension. Any MLP may have up to 64 layers of up to 65536 units "
       "[64,embedding_dim; no recipe: 512,256,embedding_dim]"},
      {"over_arch_layer_sizes", &ModelConfig::over_layers,
       "The layer sizes of the top MLP, which makes the prediction. It needs two or more layers, "
       "and ends in one output for each label or class [128,64,1; large data: 256,128,1; no "
       "recipe: 512,512,256,1]"},
      {"interaction_type", &ModelConfig::interaction,
       "How features interact: original (DLRM's dot products), dcn (cross layers), projection or "
       "deepfm. Giving any value but deepfm, even dcn, replaces hotrow's own defaults (the recipe) "
       "with TorchRec's for the model and its optimiser [dcn; no recipe: original]"},
      {"dcn_num_layers", &ModelConfig::dcn_layers,
       "The number of cross layers in a dcn model, up to 64 [2; no recipe: 3]", kDcn},
      {"dcn_low_rank_dim", &ModelConfig::dcn_rank,
       "The low-rank dimension of the cross layers. 0 gives them full weight matrices [32; large "
       "data: 64; no recipe: 512]",
       kDcn, true, 0},
      {"dcn_structure", &ModelConfig::dcn_structure,
       "Whether the top MLP takes the output of the cross layers (stacked), or runs beside them on "
       "the same input (parallel) [parallel; no recipe: stacked]",
       kDcn, false},
      {"normalization",
       &ModelConfig::normalization,
       "The normalisation of the top MLP's hidden layers [batch; large data and no recipe: none]",
       {},
       false},
      {"multi_task",
       &ModelConfig::multi_task,
       "How several labels share the top MLP: all of its hidden layers (shared), all but the last "
       "(towers), or mixtures of experts (mmoe, ple). esmm is for a click followed by a conversion "
       "[towers; no recipe: shared]",
       {},
       false},
      {"num_experts",
       &ModelConfig::experts,
       "The number of experts that the labels share with --multi_task mmoe or ple, up to 64 [3]",
       {},
       false},
      {"interaction_branch1_layer_sizes", &ModelConfig::branch1_layers,
       "The layer sizes of the first MLP of the projection interaction. The last must be a "
       "multiple of the embedding dimension [2048,2048]",
       kProjection},
      {"interaction_branch2_layer_sizes", &ModelConfig::branch2_layers,
       "The layer sizes of the second MLP of the projection interaction. The last must be a "
       "multiple of the embedding dimension [2048,2048]",
       kProjection},
      of_next_item(
          "encoder", &ModelConfig::encoder,
          "For --task next_item, the network that turns a user's history into a vector [hstu]"),
      of_next_item("encoder_layers", &ModelConfig::encoder_layers,
                   "The number of attention blocks in the hstu and sasrec encoders, up to 64 [2]"),
      of_next_item("attention_heads", &ModelConfig::attention_heads,
                   "The number of attention heads in each block of hstu and sasrec. It must divide "
                   "the embedding dimension [one for each 128 embedding dimensions]"),
      of_next_item(
          "num_candidates", &ModelConfig::candidates,
          "For --task next_item, the number of items in each training step's softmax. If that is "
          "fewer than all items, they are sampled [all items if there are up to 2048; else 1024]"),
      of_next_item("temperature", &ModelConfig::temperature,
                   "For --task next_item, the temperature of the softmax over items, from 0.025 to "
                   "10 [0.1 for up to 2048 items; else 0.07]")};
  return settings;
}

void add_network_options(OptionTable& table, GivenNetwork& given) {
  table.group("Network");
  for (const NetworkSetting& setting : network_settings()) {
    const auto add = [&]<class T>(T ModelConfig::* /*field*/) {
      const auto add_with = [&](const std::string& value_name, auto parse) {
        table.add(setting.name, value_name, setting.help,
                  [&given, &setting, parse](const std::string& text) {
                    given.values[setting.name] = parse(setting.name, text);
                  });
      };
      if constexpr (Named<T>) {
        add_with(choices_of<T>(), parse_choice<T>);
      } else if constexpr (std::is_same_v<T, LayerSizes>) {
        add_with(kSizesValueName, parse_sizes);
      } else if constexpr (std::is_same_v<T, double>) {
        add_with("X", [](const char* name, const std::string& text) {
          return parse_number(name, text, Range{0.0, 1e30});
        });
      } else {
        add_with("N", [&setting](const char* name, const std::string& text) {
          return parse_number(name, text, Range<int64_t>{setting.least, kSizes.most});
        });
      }
    };
    std::visit(add, setting.field);
  }
}

}  // namespace hotrow
