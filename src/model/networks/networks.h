#pragma once

#include <absl/functional/function_ref.h>

#include "model/config.h"
#include "model/primitives/primitives.h"

// The networks that --interaction_type names. docs/reference/models.md has their formulas, and
// docs/guides/extending.md says how to add one. Tensors have TorchRec's names where it has them.

namespace hotrow {

/// The whole network of a model. Throws an OptionError if its sizes do not fit together.
Graph describe_network(const ModelConfig& config);

/// Its tables alone.
inline std::vector<TableGroup> tables_of(const ModelConfig& config) {
  return describe_network(config).groups();
}

/// What every network starts from.
struct Bottom {
  Value dense;  ///< The dense features after the bottom MLP.
  Value x0;     ///< That, then each feature's vector.
};

// Each of these returns the logits.
Value dlrm(Graph& graph, const ModelConfig& config, const Bottom& bottom);
Value dcn(Graph& graph, const ModelConfig& config, const Bottom& bottom);
Value projection(Graph& graph, const ModelConfig& config, const Bottom& bottom);
Value deepfm(Graph& graph, const ModelConfig& config, const Bottom& bottom);

/// Gives each of these features a table of this width, and returns their pooled vectors side by
/// side. A feature's tables after its first are named for a `part` of the network. With a `stack`,
/// the vectors are those of its items.
Value look_up_features(Graph& graph, const EmbeddingConfig& embedding,
                       const std::vector<int64_t>& features, int64_t dim,
                       const std::string& part = "", std::optional<size_t> stack = {});
/// The numbers of the features for which `is_wanted(number)` holds.
std::vector<int64_t> features_where(const EmbeddingConfig& embedding,
                                    absl::FunctionRef<bool(int64_t)> is_wanted);
/// For a feature that has histories: its own vector, and then what it finds in each by attention.
std::vector<Value> attend_to_histories(Graph& graph, const EmbeddingConfig& embedding,
                                       int64_t feature);
/// The whole of a next-item network.
void next_item_network(Graph& graph, const ModelConfig& config);
/// Linear layers with a ReLU after each.
Value mlp(Graph& graph, const std::string& name, Value x, const LayerSizes& sizes);
/// The top MLP on `x` and its head, or with several labels their towers. The head also reads
/// `beside`. It returns the logits.
Value top(Graph& graph, const ModelConfig& config, Value x, std::optional<Value> beside = {});

}  // namespace hotrow
