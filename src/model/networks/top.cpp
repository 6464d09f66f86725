// The top of every network: hidden layers and a head, which several labels share or do not.

#include <fmt/format.h>

#include "model/networks/networks.h"

namespace hotrow {
namespace {

class Top {
 public:
  Top(Graph& graph, const ModelConfig& config)
      : graph_(graph),
        config_(config),
        labels_(config.labels),
        hidden_(std::span(config.over_layers).first(config.over_layers.size() - 1)) {}

  Value shared(Value x, std::optional<Value> beside) {
    x = layers("over_arch.model.0", x, hidden_);
    return head("over_arch.model.1", beside ? join(graph_, {*beside, x}) : x, 0, labels_.size());
  }

  /// The last hidden layer is each label's own.
  Value towers(Value x, std::optional<Value> beside) {
    const std::vector<Value> inputs = tower_inputs(x);
    std::vector<Value> heads(labels_.size());
    for (int64_t label = 0; label < labels_.size(); ++label) {
      const std::string name = fmt::format("over_arch.towers.{}", label);
      heads[label] =
          head(name + ".1", layers(name + ".0", inputs[label], hidden_.last(1)), label, label + 1);
    }
    const Value logits = join(graph_, heads);
    if (!beside) return logits;
    const Affine affine =
        Affine::declare(graph_, "over_arch.beside", beside->width, logits.width, false);
    return add(graph_, logits, linear(graph_, *beside, affine));
  }

 private:
  using Sizes = std::span<const int64_t>;

  /// Each is dropout(relu(norm(linear(x)))).
  Value layers(const std::string& mlp, Value x, Sizes sizes) {
    const bool is_by_batch = config_.normalization == Normalization::kBatch;
    for (int k = 0; const int64_t width : sizes) {
      const std::string name = fmt::format("{}._mlp.{}", mlp, k++);
      const Affine affine =
          Affine::declare(graph_, name + "._linear", x.width, width, !is_by_batch);
      if (config_.normalization == Normalization::kNone) {
        x = linear(graph_, x, affine, {true, dropout_layers_++});
      } else {
        x = linear(graph_, x, affine);
        x = normalize(graph_, x, Norm::declare(graph_, name + "._norm", width, is_by_batch),
                      dropout_layers_++);
      }
    }
    return x;
  }

  /// For the labels [first, end).
  Value head(const std::string& name, Value x, int64_t first, int64_t end) {
    std::vector<float> rates;
    for (int64_t label = first; label < end && config_.starts_at_rates; ++label) {
      std::vector<float> own = labels_[label].label.first_outputs;
      own.resize(labels_[label].outputs());
      rates.insert(rates.end(), own.begin(), own.end());
    }
    const int64_t outputs = labels_.first_output(end) - labels_.first_output(first);
    return linear(graph_, x,
                  Affine::declare(graph_, name, x.width, outputs, true, std::move(rates)));
  }

  std::vector<Value> tower_inputs(Value x) {
    if (config_.multi_task == MultiTask::kMmoe) return mixture_level(0, {x}, false, true);
    if (config_.multi_task == MultiTask::kPle)
      return mixture_level(1, mixture_level(0, {x}, true, false), true, true);
    x = layers("over_arch.model.0", x, hidden_.first(hidden_.size() - 1));
    std::vector<Value> inputs(labels_.size(), x);
    return inputs;
  }

  Value expert(const std::string& name, Value x) {
    return layers(name, x, hidden_.first(std::max<size_t>(hidden_.size() - 1, 1)));
  }

  /// The experts' outputs, weighted by a softmax of `x`.
  Value mix(const std::string& name, Value x, const std::vector<Value>& experts) {
    const int64_t count = std::ssize(experts);
    const Value gate = linear(graph_, x, Affine::declare(graph_, name, x.width, count));
    return multiply_samples(graph_, softmax(graph_, gate), join(graph_, experts), count);
  }

  /// From an input for each label and a shared one, or one for all, to the same. The last level has
  /// no shared output. With `has_own`, each label has an expert of its own, as in PLE.
  std::vector<Value> mixture_level(int level, const std::vector<Value>& inputs, bool has_own,
                                   bool is_last) {
    const auto name = [&](const char* part, int64_t number) {
      return fmt::format("over_arch.levels.{}.{}.{}", level, part, number);
    };
    std::vector<Value> shared(config_.experts), all, outputs;
    for (int64_t i = 0; i < config_.experts; ++i)
      shared[i] = expert(name("experts", i), inputs.back());
    for (int64_t label = 0; label < labels_.size(); ++label) {
      const Value x = inputs[label % inputs.size()];
      std::vector<Value> experts = shared;
      if (has_own) experts.insert(experts.begin(), all.emplace_back(expert(name("own", label), x)));
      outputs.push_back(mix(name("gates", label), x, experts));
    }
    all.insert(all.end(), shared.begin(), shared.end());
    if (!is_last) outputs.push_back(mix(name("gates", labels_.size()), inputs.back(), all));
    return outputs;
  }

  Graph& graph_;
  const ModelConfig& config_;
  const Labels& labels_;
  Sizes hidden_;
  int64_t dropout_layers_ = 0;
};

}  // namespace

Value top(Graph& graph, const ModelConfig& config, Value x, std::optional<Value> beside) {
  Top layers(graph, config);
  return config.has_towers() ? layers.towers(x, beside) : layers.shared(x, beside);
}

}  // namespace hotrow
