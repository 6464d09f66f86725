// The next-item networks: an item tower, and an encoder that turns each step of a history into the
// vector of the user as they were then.

#include <fmt/format.h>

#include <cmath>

#include "model/networks/networks.h"

namespace hotrow {
namespace {

constexpr Initializer kSmallNormal{Initializer::kNormal, 0.02};

class NextItemNetwork {
 public:
  NextItemNetwork(Graph& graph, const ModelConfig& config)
      : graph_(graph),
        config_(config),
        features_(config.embedding.features),
        dim_(config.embedding.dim),
        longest_(features_.front().history_length) {}

  void describe() {
    const size_t stack = graph_.add_stack(dim_, {{StackPart::kSteps, 0, longest_},
                                                 {StackPart::kNextItems, 0, longest_},
                                                 {StackPart::kCandidates, 0, config_.candidates}});
    const Value items =
        *tower("item_tower", [&](int64_t i) { return i == 0 || features_[i].is_of_item; }, stack);
    Graph::NextItemValues values{.steps = part_of_stack(graph_, items, 0),
                                 .items = part_of_stack(graph_, items, 2)};
    values.item_vectors = unit_length(graph_, values.items);
    values.user =
        tower("user_tower", [&](int64_t i) { return i > 0 && !features_[i].is_of_item; }, {});
    Value x = values.steps;
    if (values.user) x = add(graph_, x, spread(graph_, *values.user, x.rows));
    const Value queries =
        unit_length(graph_, config_.encoder == Encoder::kTwoTower ? two_tower(x) : blocks(x));
    const Value next_items = unit_length(graph_, part_of_stack(graph_, items, 1));
    graph_.set_output(
        choose_next_item(graph_, queries, next_items, values.item_vectors, config_.temperature),
        values);
  }

 private:
  /// The sum of these features' vectors and of a linear map of their numbers. Nothing without any.
  std::optional<Value> tower(const std::string& name, absl::FunctionRef<bool(int64_t)> is_wanted,
                             std::optional<size_t> stack) {
    const std::vector<int64_t> features = features_where(config_.embedding, is_wanted);
    if (features.empty()) return std::nullopt;
    Value sum = look_up_features(graph_, config_.embedding, features, dim_, "", stack);
    if (features.size() > 1) sum = sum_vectors(graph_, sum, dim_);
    int64_t count = 0;
    for (const int64_t feature : features) count += features_[feature].dense_inputs;
    if (count == 0) return sum;
    const Value numbers = graph_.dense_features(
        count, std::exchange(numbers_taken_, numbers_taken_ + count), sum.rows);
    const Initializer like_a_row{Initializer::kUniform,
                                 features_.front().bound() / std::sqrt(count)};
    return add(
        graph_, sum,
        linear(graph_, numbers, {graph_.declare(name + ".weight", {dim_, count}, like_a_row)}));
  }

  Value dense(const std::string& name, Value x, int64_t width, Activation activation = {}) {
    return linear(graph_, x, Affine::declare(graph_, name, x.width, width), activation);
  }
  Value dropped(Value x) { return dropout(graph_, x, dropout_layers_++); }

  Value two_tower(Value x) {
    x = dropped(scale(graph_, x, static_cast<float>(std::sqrt(dim_))));
    const Value both = join(graph_, {running_mean(graph_, x), x});
    const Value hidden = dense("encoder.hidden", both, 2 * dim_, {true, dropout_layers_++});
    return add(graph_, dense("encoder.output", hidden, dim_), dense("encoder.direct", both, dim_));
  }

  Value blocks(Value x) {
    const auto gain = static_cast<float>(std::sqrt(dim_));
    // HSTU has the order from its bias for distances, which also holds past the trained lengths.
    x = dropped(
        config_.encoder == Encoder::kHstu
            ? scale(graph_, x, gain)
            : add_positions(graph_, x, gain,
                            graph_.declare("encoder.positions", {longest_ * dim_}, kSmallNormal)));
    for (int64_t layer = 0; layer < config_.encoder_layers; ++layer) {
      const std::string name = fmt::format("encoder.{}.", layer);
      x = config_.encoder == Encoder::kHstu ? hstu(name, x) : sasrec(name, x);
    }
    return x;
  }

  Value hstu(const std::string& name, Value x) {
    const Value normal = standardize(graph_, x);
    const auto project = [&](const char* part, int64_t width) {
      return silu(graph_, linear(graph_, normal,
                                 {graph_.declare(name + part, {width, dim_}, kSmallNormal)}));
    };
    const Value gate = project("gate.weight", dim_);
    const Value qkv = project("qkv.weight", 3 * dim_);
    const Weight bias = graph_.declare(name + "distance_bias", {longest_}, kSmallNormal);
    const Value found = attention(graph_, qkv, {config_.attention_heads, true, 1, bias});
    return add(
        graph_,
        dense(name + "output", dropped(multiply(graph_, gate, standardize(graph_, found))), dim_),
        x);
  }

  Value sasrec(const std::string& name, Value x) {
    const int64_t heads = config_.attention_heads;
    const Value normal = standardize(graph_, x);
    const Value qkv =
        join(graph_, {dense(name + "query", normal, dim_), dense(name + "key_value", x, 2 * dim_)});
    const Value found =
        attention(graph_, qkv, {heads, false, static_cast<float>(std::sqrt(1.0 * heads / dim_))});
    const Value y = standardize(graph_, add(graph_, dense(name + "output", found, dim_), normal));
    const Value hidden = dense(name + "hidden", y, dim_, {true, dropout_layers_++});
    return add(graph_, dropped(dense(name + "feed_forward", hidden, dim_)), y);
  }

  Graph& graph_;
  const ModelConfig& config_;
  const std::vector<FeatureConfig>& features_;
  int64_t dim_;
  int64_t longest_;
  int64_t numbers_taken_ = 0;
  int64_t dropout_layers_ = 0;
};

}  // namespace

void next_item_network(Graph& graph, const ModelConfig& config) {
  NextItemNetwork(graph, config).describe();
}

}  // namespace hotrow
