#include "model/hidden_layers.h"

#include <fmt/format.h>

namespace hotrow {

HiddenLayers::HiddenLayers(const LayerResources& resources, const ModelConfig& config,
                           int64_t inputs)
    : output_width_(inputs) {
  const Normalization kind = config.normalization;
  for (size_t k = 0; k + 1 < config.over_layers.size(); ++k) {
    const std::string name = fmt::format("over_arch.model.0._mlp.{}", k);
    const int64_t width = config.over_layers[k];
    if (k > 0) between_.push_back(Activation::make(resources, output_width_));
    linears_.push_back(Linear::make(resources.parameters, name + "._linear", output_width_, width,
                                    kind == Normalization::kNone, kind != Normalization::kBatch));
    if (kind != Normalization::kNone) norms_.emplace_back(resources, name + "._norm", width, kind);
    output_width_ = width;
  }
}

void HiddenLayers::forward(DensePass& pass, const Matrix& x, const Matrix& y,
                           Dropout dropout) const {
  Matrix input = x;
  for (size_t k = 0; k < linears_.size(); ++k) {
    const Matrix output = k == between_.size() ? y : between_[k].value.top(x.rows);
    linears_[k].forward(pass, input, norms_.empty() ? output : norms_[k].input(x.rows));
    if (!norms_.empty()) norms_[k].forward(pass, output);
    dropout.values = output;
    dropout.layer = static_cast<int64_t>(k);
    if (dropout.rate > 0) pass.add(dropout);
    input = output;
  }
}

/// A dropped output is 0, like one that the ReLU cut off, so no mask is needed here.
void HiddenLayers::backward(DensePass& pass, const Activation& x, const Activation& y,
                            const Dropout& dropout, bool accumulate) const {
  const int64_t rows = x.value.rows;
  for (size_t k = linears_.size(); k-- > 0;) {
    const Activation input = k == 0 ? x : between_[k - 1].top(rows);
    const Activation output = k == between_.size() ? y : between_[k].top(rows);
    if (!norms_.empty()) norms_[k].backward(pass, output, dropout.scale());
    linears_[k].backward(pass, input, output, accumulate && k == 0,
                         norms_.empty() ? dropout.scale() : 1);
  }
}

}  // namespace hotrow
