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
       "Bottom MLP [64,embedding_dim; no recipe: 512,256,embedding_dim]"},
      {"over_arch_layer_sizes", &ModelConfig::over_layers,
       "Top MLP, ending in one output for each label or class [128,64,1; large data: 256,128,1; no "
       "recipe: "
       "512,512,256,1]"},
      {"interaction_type", &ModelConfig::interaction,
       "Any but deepfm turns the recipe off for the model and its optimiser [dcn; no recipe: "
       "original]"},
      {"dcn_num_layers", &ModelConfig::dcn_layers, "Cross layers [2; no recipe: 3]", kDcn},
      {"dcn_low_rank_dim", &ModelConfig::dcn_rank,
       "Their rank; 0 is full [32; large data: 64; no recipe: 512]", kDcn, true, 0},
      {"dcn_structure", &ModelConfig::dcn_structure,
       "The top MLP follows them, or runs beside them [parallel; no recipe: stacked]", kDcn, false},
      {"normalization",
       &ModelConfig::normalization,
       "In the top MLP [batch; large data and no recipe: none]",
       {},
       false},
      {"multi_task",
       &ModelConfig::multi_task,
       "What several labels share of the top MLP [towers; no recipe: shared]",
       {},
       false},
      {"num_experts",
       &ModelConfig::experts,
       "That the labels share in mmoe and ple [3]",
       {},
       false},
      {"interaction_branch1_layer_sizes", &ModelConfig::branch1_layers, "Projection [2048,2048]",
       kProjection},
      {"interaction_branch2_layer_sizes", &ModelConfig::branch2_layers, "Projection [2048,2048]",
       kProjection},
      of_next_item("encoder", &ModelConfig::encoder, "Of a history, for --task next_item [hstu]"),
      of_next_item("encoder_layers", &ModelConfig::encoder_layers, "Blocks of hstu and sasrec [2]"),
      of_next_item("attention_heads", &ModelConfig::attention_heads,
                   "In each block [one for each 128 of --embedding_dim]"),
      of_next_item("num_candidates", &ModelConfig::candidates,
                   "Items in a step's softmax; with fewer than all, they are sampled [all of up to "
                   "2048; else 1024]"),
      of_next_item("temperature", &ModelConfig::temperature,
                   "Of that softmax [0.1 for up to 2048 items; else 0.07]")};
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
