#pragma once

#include <algorithm>
#include <map>
#include <variant>

#include "options/names.h"

namespace hotrow {

template <class... T>
struct NetworkTypesOf {
  using Value = std::variant<T...>;
  using Field = std::variant<T ModelConfig::*...>;
};
using NetworkTypes = NetworkTypesOf<int64_t, LayerSizes, InteractionType, DcnStructure,
                                    Normalization, MultiTask, Encoder, double>;

/// One entry gives a field of ModelConfig its flag, its Python keyword, its key in a manifest, its
/// check against a saved model, and its line in a run's records.
struct NetworkSetting {
  const char* name;
  NetworkTypes::Field field;
  const char* help;
  std::optional<InteractionType> only_for;  ///< For any other network it changes nothing.
  /// One that TorchRec lacks does not turn the recipe off, and older manifests lack it too.
  bool is_torchrecs = true;
  int64_t least = 1;  ///< Of a number.

  bool is_for_next_item = false;  ///< The others are for rankers alone.

  bool suits_task(const ModelConfig& model) const {
    return is_for_next_item == model.predicts_next_item();
  }
  bool applies_to(const ModelConfig& model) const {
    return suits_task(model) && only_for.value_or(model.interaction) == model.interaction;
  }
  /// Calls `use` with the model's field, as its own type.
  void visit(auto& model, const auto& use) const {
    std::visit([&](auto member) { use(model.*member); }, field);
  }
};

const std::vector<NetworkSetting>& network_settings();

/// Those that the user gave, by name.
struct GivenNetwork {
  std::map<std::string, NetworkTypes::Value> values;

  template <class T>
  std::optional<T> operator[](T ModelConfig::* field) const {
    const auto found = values.find(name_of_field(field));
    return found == values.end() ? std::nullopt : std::optional(std::get<T>(found->second));
  }
  template <class T>
  void set_default(T ModelConfig::* field, const std::type_identity_t<T>& value) {
    values.emplace(name_of_field(field), value);
  }
  bool operator==(const GivenNetwork&) const = default;

 private:
  static const char* name_of_field(const NetworkTypes::Field& field) {
    return std::ranges::find(network_settings(), field, &NetworkSetting::field)->name;
  }
};

class OptionTable;
void add_network_options(OptionTable& table, GivenNetwork& given);

/// As JSON has it.
template <class T>
auto written_form(const T& value) {
  if constexpr (Named<T>) {
    return name_of(value);
  } else {
    return value;
  }
}

}  // namespace hotrow
