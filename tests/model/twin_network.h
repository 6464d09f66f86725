#pragma once

#include <cmath>
#include <functional>
#include <map>

#include "model/primitives/primitives.h"

namespace hotrow {

/// Builds a graph, and beside it the same function in plain loops and double precision.
class TwinNetwork {
 public:
  using Row = std::vector<double>;
  using Rows = std::vector<Row>;
  /// Dense tensors and tables, by name.
  using Tensors = std::map<std::string, Row>;

  static constexpr int64_t kDenseFeatures = 3;
  static constexpr int64_t kTableRows = 6;

  Graph graph{{.dim = 3}};

  Value dense() {
    return by_sample(graph.dense_features(kDenseFeatures), [](const Run& run, int64_t sample) {
      const auto first = run.batch.dense.begin() + sample * kDenseFeatures;
      return Row(first, first + kDenseFeatures);
    });
  }

  Graph::TableId table(const std::string& name, int64_t dim) {
    return graph.add_table(
        dim,
        {.name = name, .rows = kTableRows, .bound = 0.8F, .tensor_name = "sparse_arch." + name});
  }

  Value pooled(int64_t feature, Graph::TableId id, Pooling pooling = Pooling::kSum) {
    const Value out = graph.look_up(id.group, {{feature, id.table, pooling}});
    return by_sample(out, [=, name = name_of(id)](const Run& run, int64_t sample) {
      const auto [first, end] = run.bag(feature, sample);
      Row sum(out.width);
      for (int64_t at = first; at < end; ++at) {
        for (int64_t c = 0; c < out.width; ++c)
          sum[c] += run.tensors.at(name)[run.batch.ids[at] * out.width + c] /
                    (pooling == Pooling::kMean ? end - first : 1);
      }
      return sum;
    });
  }

  Affine affine(int64_t inputs, int64_t outputs, bool has_bias = true) {
    return Affine::declare(graph, next_name(), inputs, outputs, has_bias);
  }
  Norm norm(int64_t width, bool is_by_batch) {
    const Initializer spread{Initializer::kUniform, 1};
    Norm made{graph.declare(next_name(), {width}, spread),
              graph.declare(next_name(), {width}, spread)};
    if (!is_by_batch) return made;
    for (Weight* running : {&made.running_mean, &made.running_variance})
      *running =
          graph.declare(next_name(), {width}, {Initializer::kConstant, 1}, TensorSpec::kStatistic);
    return made;
  }

  Value linear(Value x, const Affine& layer, bool relu) {
    return by_sample(hotrow::linear(graph, x, layer, {relu}),
                     [=, apply = applier(layer)](const Run& run, int64_t sample) {
                       Row y = apply(run, run.values.at(x.id)[sample]);
                       for (double& value : y) value = relu ? std::max(value, 0.0) : value;
                       return y;
                     });
  }
  Value linear(Value x, int64_t outputs, bool relu) {
    return linear(x, affine(x.width, outputs), relu);
  }

  Value cross(Value x0, Value x, Weight down, const Affine& up) {
    const auto narrow = down ? applier({down}) : [](const Run&, const Row& row) { return row; };
    return by_sample(hotrow::cross(graph, x0, x, down, up),
                     [=, widen = applier(up)](const Run& run, int64_t sample) {
                       const Row& given = run.values.at(x.id)[sample];
                       Row y = widen(run, narrow(run, given));
                       for (size_t c = 0; c < y.size(); ++c)
                         y[c] = run.values.at(x0.id)[sample][c] * y[c] + given[c];
                       return y;
                     });
  }

  Value normalize(Value x, const Norm& layer) {
    return by_sample(hotrow::normalize(graph, x, layer),
                     [=, weight = graph[layer.weight].name, bias = graph[layer.bias].name](
                         const Run& run, int64_t sample) {
                       const Rows& all = run.values.at(x.id);
                       Row y(x.width);
                       for (int64_t c = 0; c < x.width; ++c) {
                         Row peers = layer.running_mean ? Row() : all[sample];
                         for (size_t i = 0; layer.running_mean && i < all.size(); ++i)
                           peers.push_back(all[i][c]);
                         double mean = 0, variance = 0;
                         for (const double peer : peers) mean += peer / peers.size();
                         for (const double peer : peers)
                           variance += (peer - mean) * (peer - mean) / peers.size();
                         y[c] = std::max(0.0, run.tensors.at(weight)[c] * (all[sample][c] - mean) /
                                                      std::sqrt(variance + 1e-5) +
                                                  run.tensors.at(bias)[c]);
                       }
                       return y;
                     });
  }

  Value join(const std::vector<Value>& parts) {
    return by_sample(hotrow::join(graph, parts), [=](const Run& run, int64_t sample) {
      Row all;
      for (const Value& part : parts)
        std::ranges::copy(run.values.at(part.id)[sample], std::back_inserter(all));
      return all;
    });
  }

  Value add(Value a, Value b) {
    return by_sample(hotrow::add(graph, a, b), [=](const Run& run, int64_t sample) {
      Row sum = run.values.at(a.id)[sample];
      std::ranges::transform(sum, run.values.at(b.id)[sample], sum.begin(), std::plus());
      return sum;
    });
  }

  Value sum_vectors(Value x, int64_t width, int64_t copies) {
    return by_sample(hotrow::sum_vectors(graph, x, width, copies),
                     [=](const Run& run, int64_t sample) {
                       Row sums(width * copies);
                       for (int64_t copy = 0; copy < copies; ++copy) {
                         for (int64_t c = 0; c < x.width; ++c)
                           sums[copy * width + c % width] += run.values.at(x.id)[sample][c];
                       }
                       return sums;
                     });
  }

  Value pair_dots(Value x, int64_t vectors) {
    return by_sample(hotrow::pair_dots(graph, x, vectors),
                     [=, dim = x.width / vectors](const Run& run, int64_t sample) {
                       const Row& all = run.values.at(x.id)[sample];
                       Row dots;
                       for (int64_t i = 0; i < vectors; ++i) {
                         for (int64_t j = i + 1; j < vectors; ++j) {
                           dots.push_back(0);
                           for (int64_t c = 0; c < dim; ++c)
                             dots.back() += all[i * dim + c] * all[j * dim + c];
                         }
                       }
                       return dots;
                     });
  }

  Value multiply(Value a, Value b, int64_t depth) {
    const Value out = multiply_samples(graph, a, b, depth);
    return by_sample(out, [=, cols = b.width / depth](const Run& run, int64_t sample) {
      Row product(out.width);
      for (int64_t i = 0; i < out.width; ++i) {
        for (int64_t k = 0; k < depth; ++k)
          product[i] += run.values.at(a.id)[sample][i / cols * depth + k] *
                        run.values.at(b.id)[sample][k * cols + i % cols];
      }
      return product;
    });
  }

  /// The mean logistic loss of the last value.
  double loss(const Tensors& tensors, const Batch& batch) const {
    Run run{tensors, batch};
    for (const auto& [id, step] : steps_) {
      for (int64_t sample = 0; sample < batch.rows; ++sample)
        run.values[id].push_back(step(run, sample));
    }
    double sum = 0;
    for (size_t i = 0; const Row& logits : run.values.at(steps_.back().first)) {
      for (const double logit : logits)
        sum += std::log1p(std::exp(logit)) - logit * batch.labels[i++];
    }
    return sum / batch.labels.size();
  }

 private:
  struct Run {
    const Tensors& tensors;
    const Batch& batch;
    std::map<int, Rows> values;

    std::pair<int64_t, int64_t> bag(int64_t feature, int64_t sample) const {
      return {batch.offsets[feature * batch.rows + sample],
              batch.offsets[feature * batch.rows + sample + 1]};
    }
  };
  using Step = std::function<Row(const Run&, int64_t sample)>;

  Value by_sample(Value value, Step step) {
    steps_.emplace_back(value.id, std::move(step));
    return value;
  }
  std::string next_name() { return "layer" + std::to_string(names_++); }
  std::string name_of(Graph::TableId id) const {
    return graph.groups()[id.group].tables[id.table].tensor_name;
  }

  std::function<Row(const Run&, const Row&)> applier(const Affine& layer) const {
    return [weight = graph[layer.weight].name, bias = layer.bias ? graph[layer.bias].name : ""](
               const Run& run, const Row& x) {
      const Row& weights = run.tensors.at(weight);
      Row y = bias.empty() ? Row(weights.size() / x.size()) : run.tensors.at(bias);
      for (size_t i = 0; i < weights.size(); ++i) y[i / x.size()] += weights[i] * x[i % x.size()];
      return y;
    };
  }

  std::vector<std::pair<int, Step>> steps_;
  int names_ = 0;
};

}  // namespace hotrow
