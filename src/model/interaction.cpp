#include "model/interaction.h"

#include <fmt/format.h>

#include <cmath>
#include <optional>

namespace hotrow {
namespace {

/// A matrix in which each sample's row is itself a small matrix.
struct PerSample {
  Matrix first;
  int64_t step;
  int64_t samples;
  bool transposed = false;

  PerSample(const Matrix& all, int64_t rows, int64_t cols, int64_t stride)
      : first{all.data, all.type, rows, cols, stride}, step(all.stride), samples(all.rows) {}
  PerSample(const Matrix& all, int64_t rows, int64_t cols) : PerSample(all, rows, cols, cols) {}

  PerSample transpose() const {
    PerSample result = *this;
    result.transposed = true;
    return result;
  }
};

Product per_sample_product(const PerSample& a, const PerSample& b, const PerSample& c) {
  return {.a = a.first,
          .b = b.first,
          .c = c.first,
          .transpose_a = a.transposed,
          .transpose_b = b.transposed,
          .count = c.samples,
          .a_step = a.step,
          .b_step = b.step,
          .c_step = c.step};
}

/// DLRM's: the dense vector, then the dot product of each pair of vectors.
class DotInteraction final : public Interaction {
 public:
  DotInteraction(const LayerResources& resources, const ModelConfig& config)
      : dim_(config.embedding.dim),
        vectors_(config.vectors()),
        square_stride_(resources.pool.stride_for(vectors_)),
        squares_(resources.activations(vectors_ * square_stride_)) {}

  int64_t output_width() const override { return dim_ + vectors_ * (vectors_ - 1) / 2; }

  void forward(DensePass& pass, const Matrix& x0, const Matrix& y) const override {
    const PerSample vectors(x0, vectors_, dim_);
    pass.add(per_sample_product(vectors, vectors.transpose(), squares(x0.rows)));
    pass.add(pairs_in(y));
    pass.add(CopyMatrix{x0.columns(0, dim_), y.columns(0, dim_)});
  }

  void backward(DensePass& pass, const Activation& x0, const Activation& y) const override {
    pass.add(UnpackPairs{pairs_in(y.gradient)});
    pass.add(per_sample_product(squares(y.value.rows), {x0.value, vectors_, dim_},
                                {x0.gradient, vectors_, dim_}));
    pass.add(CopyMatrix{y.gradient.columns(0, dim_), x0.gradient.columns(0, dim_), true});
  }

 private:
  PerSample squares(int64_t samples) const {
    return {squares_.top(samples), vectors_, vectors_, square_stride_};
  }
  PackPairs pairs_in(const Matrix& y) const {
    return {squares_.top(y.rows), y.columns(dim_, y.cols - dim_), vectors_, square_stride_};
  }

  int64_t dim_;
  int64_t vectors_;
  int64_t square_stride_;
  Matrix squares_;  ///< The dot products, and later their gradients.
};

/// DCNv2's cross network: x' = x0 * (W V x + b) + x. At full rank there is no V.
class CrossInteraction final : public Interaction {
 public:
  CrossInteraction(const LayerResources& resources, const ModelConfig& config)
      : width_(config.vectors() * config.embedding.dim) {
    DenseParameters& parameters = resources.parameters;
    const int64_t rank = config.dcn_rank;
    const Initializer xavier{Initializer::kNormal,
                             std::sqrt(2.0 / (width_ + (rank > 0 ? rank : width_)))};
    for (int64_t k = 0; k < config.dcn_layers; ++k) {
      const auto name = [&](const char* kind) {
        return fmt::format("inter_arch.crossnet.{}.{}", kind, k);
      };
      std::optional<Linear> down;
      if (rank > 0)
        down.emplace(parameters.declare(name("V_kernels"), {rank, width_}, xavier), nullptr, false);
      const auto& up = down ? parameters.declare(name("W_kernels"), {width_, rank}, xavier)
                            : parameters.declare(name("kernels"), {width_, width_}, xavier);
      const auto& bias =
          down ? parameters.declare(name("bias"), {width_}, {})
               : parameters.declare(name("bias"), {width_, 1}, {}, Parameter::kVector);
      layers_.push_back({down, Linear(up, &bias, false),
                         k == 0 ? Matrix{} : resources.activations(width_),
                         Activation::make(resources, rank), resources.activations(width_)});
    }
  }

  int64_t output_width() const override { return width_; }

  void forward(DensePass& pass, const Matrix& x0, const Matrix& y) const override {
    const int64_t rows = x0.rows;
    Matrix x = x0;
    for (size_t k = 0; k < layers_.size(); ++k) {
      const Layer& layer = layers_[k];
      const Matrix next = k + 1 == layers_.size() ? y : layers_[k + 1].input.top(rows);
      if (layer.down) layer.down->forward(pass, x, layer.narrow.value.top(rows));
      layer.up.forward(pass, layer.down ? layer.narrow.value.top(rows) : x, layer.mixed.top(rows));
      pass.add(CrossForward{x0, layer.mixed.top(rows), x, next});
      x = next;
    }
  }

  /// The residual path needs no copy: y.gradient becomes each layer's input gradient in turn.
  void backward(DensePass& pass, const Activation& x0, const Activation& y) const override {
    const int64_t rows = x0.value.rows;
    for (size_t k = layers_.size(); k-- > 0;) {
      const Layer& layer = layers_[k];
      const Activation narrow = layer.narrow.top(rows);
      pass.add(CrossBackward{.gradient = y.gradient,
                             .x0 = x0.value,
                             .mixed = layer.mixed.top(rows),
                             .x0_gradient = x0.gradient,
                             .bias_gradient = layer.up.bias_gradient(),
                             .overwrite = k + 1 == layers_.size(),
                             .x_is_x0 = k == 0});
      const Activation x = k == 0 ? x0 : Activation{layer.input.top(rows), y.gradient};
      if (layer.down) {
        layer.up.backward_products(pass, narrow, layer.mixed.top(rows), false);
        layer.down->backward_products(pass, x, narrow.gradient, true);
      } else {
        layer.up.backward_products(pass, x, layer.mixed.top(rows), true);
      }
    }
  }

 private:
  struct Layer {
    std::optional<Linear> down;
    Linear up;
    Matrix input;  ///< The first layer reads x0 instead.
    Activation narrow;
    Matrix mixed;
  };

  int64_t width_;
  std::vector<Layer> layers_;
};

/// The dense vector, then P Q, where two MLPs make P [p, dim] and Q [dim, q] from x0.
class ProjectionInteraction final : public Interaction {
 public:
  ProjectionInteraction(const LayerResources& resources, const ModelConfig& config)
      : dim_(config.embedding.dim),
        p_(config.branch1_layers.back() / dim_),
        q_(config.branch2_layers.back() / dim_),
        left_mlp_(resources, "inter_arch.interaction_branch1.model", config.vectors() * dim_,
                  config.branch1_layers),
        right_mlp_(resources, "inter_arch.interaction_branch2.model", config.vectors() * dim_,
                   config.branch2_layers),
        left_(Activation::make(resources, p_ * dim_)),
        right_(Activation::make(resources, dim_ * q_)) {}

  int64_t output_width() const override { return dim_ + p_ * q_; }

  void forward(DensePass& pass, const Matrix& x0, const Matrix& y) const override {
    const Matrix left = left_.value.top(x0.rows);
    const Matrix right = right_.value.top(x0.rows);
    left_mlp_.forward(pass, x0, left);
    right_mlp_.forward(pass, x0, right);
    pass.add(per_sample_product({left, p_, dim_}, {right, dim_, q_}, projected(y)));
    pass.add(CopyMatrix{x0.columns(0, dim_), y.columns(0, dim_)});
  }

  void backward(DensePass& pass, const Activation& x0, const Activation& y) const override {
    const Activation left = left_.top(y.value.rows);
    const Activation right = right_.top(y.value.rows);
    const PerSample gradient = projected(y.gradient);
    pass.add(per_sample_product(gradient, PerSample(right.value, dim_, q_).transpose(),
                                {left.gradient, p_, dim_}));
    pass.add(per_sample_product(PerSample(left.value, p_, dim_).transpose(), gradient,
                                {right.gradient, dim_, q_}));
    left_mlp_.backward(pass, x0, left);
    right_mlp_.backward(pass, x0, right, true);
    pass.add(CopyMatrix{y.gradient.columns(0, dim_), x0.gradient.columns(0, dim_), true});
  }

 private:
  PerSample projected(const Matrix& y) const { return {y.columns(dim_, p_ * q_), p_, q_}; }

  int64_t dim_;
  int64_t p_;
  int64_t q_;
  Mlp left_mlp_;
  Mlp right_mlp_;
  Activation left_;
  Activation right_;
};

}  // namespace

std::unique_ptr<Interaction> make_interaction(const LayerResources& resources,
                                              const ModelConfig& config) {
  if (config.interaction == InteractionType::kDcn) {
    return std::make_unique<CrossInteraction>(resources, config);
  }
  if (config.interaction == InteractionType::kProjection) {
    return std::make_unique<ProjectionInteraction>(resources, config);
  }
  return std::make_unique<DotInteraction>(resources, config);
}

}  // namespace hotrow
