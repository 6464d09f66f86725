#pragma once

#include "model/graph.h"

// What networks are made of. Each function appends a primitive to a graph and returns its output.
// A fused form, such as a linear layer with its ReLU and dropout, is one primitive.

namespace hotrow {

/// What follows a layer's sums.
struct Activation {
  bool relu = false;
  /// If set, --dropout follows the ReLU, with the masks of this layer number.
  std::optional<int64_t> dropout_layer;
};

/// x W^T + b. The bias may be none, but not before a ReLU.
struct Affine {
  Weight weight, bias;

  /// With PyTorch's initial values.
  static Affine declare(Graph& graph, const std::string& name, int64_t inputs, int64_t outputs,
                        bool has_bias = true, std::vector<float> bias_offsets = {});
};

Value linear(Graph& graph, Value x, const Affine& affine, Activation activation = {});

/// DCNv2's x0 * up(down x) + x. At full rank there is no `down`.
Value cross(Graph& graph, Value x0, Value x, Weight down, const Affine& up);

/// weight * standardised x + bias, then a ReLU. With running statistics it standardises each column
/// over the batch, and without them each sample.
struct Norm {
  Weight weight, bias, running_mean, running_variance;

  static Norm declare(Graph& graph, const std::string& name, int64_t width, bool is_by_batch);
};

Value normalize(Graph& graph, Value x, const Norm& norm, std::optional<int64_t> dropout_layer = {});

/// Side by side. Where it can, each part is made in its place, and nothing is copied.
Value join(Graph& graph, const std::vector<Value>& parts);

Value add(Graph& graph, Value a, Value b);

Value scale(Graph& graph, Value x, float factor);

Value softmax(Graph& graph, Value x);

Value silu(Graph& graph, Value x);

/// Layer normalisation with no weights.
Value standardize(Graph& graph, Value x);

Value unit_length(Graph& graph, Value x);

/// Element by element.
Value multiply(Graph& graph, Value a, Value b);

/// --dropout, with the masks of this layer number. It works in place, so nothing else may read x.
Value dropout(Graph& graph, Value x, int64_t layer);

/// x, with its second value replaced by the logit of sigmoid(first) * sigmoid(second).
Value joint_logit(Graph& graph, Value x);

/// Adds up x's vectors of `width` values, and repeats that sum `copies` times.
Value sum_vectors(Graph& graph, Value x, int64_t width, int64_t copies = 1);

/// The dot product of each pair of x's vectors: (0,1), (0,2), ..., (1,2), ...
Value pair_dots(Graph& graph, Value x, int64_t vectors);

/// Each sample's a [rows, depth] times its b [depth, columns].
Value multiply_samples(Graph& graph, Value a, Value b, int64_t depth);

// The rest are for sequences, whose values have a row for each step.

/// One part of a value that has a row for each item of a stack. Only this may read that value.
Value part_of_stack(Graph& graph, Value stack, int part);

/// Gives each of `steps` its sample's row.
Value spread(Graph& graph, Value x, Rows steps);

/// The mean of each step and those before it.
Value running_mean(Graph& graph, Value x);

/// scale * x, plus for each step the row of `positions` for its place. That is a vector of
/// [longest, width] values.
Value add_positions(Graph& graph, Value x, float scale, Weight positions);

/// For each sample, the sum of its `values` weighted by a softmax of its `scores`, or zeros.
Value pool_steps(Graph& graph, Value scores, Value values);

/// As the operation. `bias` may be none.
struct AttentionForm {
  int64_t heads = 1;
  bool is_pointwise = false;
  float scale = 1;
  Weight bias;
};

Value attention(Graph& graph, Value qkv, const AttentionForm& form);

/// Each sample's last query. Its backward pass starts from the loss of choosing `next_items` by
/// their products with `queries`, against the `candidates`. All have length 1.
Value choose_next_item(Graph& graph, Value queries, Value next_items, Value candidates,
                       double temperature);

}  // namespace hotrow
