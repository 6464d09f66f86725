#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "backend/arithmetic.h"
#include "backend/batch_index.h"
#include "backend/guest_ids.h"
#include "backend/id_routes.h"
#include "backend/loss.h"
#include "backend/normalization.h"
#include "backend/retrieval.h"
#include "backend/row_functions.h"
#include "backend/row_store.h"
#include "backend/step_state.h"
#include "base/matrix.h"
#include "base/random.h"

// Everything that a back end computes. Pointers are to its memory. Arithmetic is in fp32 whatever
// a matrix stores, and sums are taken in a fixed order, so that runs repeat bit for bit.

namespace hotrow {

/// c = a b, after the transpositions. a and b have one type; c has that type or is fp32.
struct Product {
  static constexpr const char* kName = "matmuls";
  Matrix a;
  Matrix b;
  Matrix c;
  bool transpose_a = false;
  bool transpose_b = false;
  bool accumulate = false;     ///< Adds to c. Not with bias or relu.
  const void* bias = nullptr;  ///< [c.cols] of c's type, added to every row.
  bool relu = false;           ///< After the bias.
  /// A batch of `count` products, each this many elements after the last. No bias or relu.
  int64_t count = 1;
  int64_t a_step = 0;
  int64_t b_step = 0;
  int64_t c_step = 0;

  int64_t depth() const { return transpose_a ? a.rows : a.cols; }
  double flops() const { return 2.0 * static_cast<double>(count * c.rows * c.cols) * depth(); }
};

/// to = from, or to += from. `from` is fp32 or has the type of `to`.
struct CopyMatrix {
  static constexpr const char* kName = "copies";
  Matrix from;
  Matrix to;
  bool accumulate = false;
};

/// Zeroes `gradient` where a ReLU's `output` is not positive, then sums its columns.
struct BiasGradient {
  static constexpr const char* kName = "ReLU and bias gradients";
  Matrix output;  ///< No data for a layer without a ReLU.
  Matrix gradient;
  float* bias_gradient = nullptr;
  float scale = 1;  ///< For what the ReLU lets through: that of a Dropout after it.
};

/// Zeroes the share `rate` of the values, chosen by position, and scales up the others.
struct Dropout {
  static constexpr const char* kName = "dropout";
  Matrix values;
  float rate = 0;
  const RandomKey* key = nullptr;  ///< The model's, for dropout.
  const StepState* state = nullptr;
  int64_t layer = 0;
  int64_t first_row = 0;  ///< Where `values` begin in the global batch.

  /// What happens to one row.
  struct Mask {
    RandomKey key;
    float least_kept;
    float scale;

    HOTROW_PORTABLE float operator()(float value, uint32_t col) const {
      return key.symmetric(col) >= least_kept ? value * scale : 0;
    }
  };

  HOTROW_PORTABLE float scale() const { return 1 / (1 - rate); }
  HOTROW_PORTABLE Mask mask_of(int64_t row) const {
    return {key->at(state->step).at(layer).at(first_row + row), 2 * rate - 1, scale()};
  }
};

/// next = x0 * mixed + x, element by element.
struct CrossForward {
  static constexpr const char* kName = "cross layers, forward";
  Matrix x0;
  Matrix mixed;
  Matrix x;
  Matrix next;
};

/// From the gradient of CrossForward's `next`: adds gradient * mixed to x0_gradient, replaces
/// `mixed` by its own gradient, gradient * x0, and sums the columns of that.
struct CrossBackward {
  static constexpr const char* kName = "cross layers, backward";
  Matrix gradient;
  Matrix x0;
  Matrix mixed;
  Matrix x0_gradient;
  float* bias_gradient = nullptr;
  bool overwrite = false;  ///< x0_gradient holds nothing yet.
  bool x_is_x0 = false;    ///< The first layer: `gradient` itself is added too.
};

/// Each row of `squares` is a matrix of `vectors` rows. `pairs` gets its entries above the
/// diagonal, in the order (0,1), (0,2), ..., (1,2), ...
struct PackPairs {
  static constexpr const char* kName = "dot pairs";
  Matrix squares;
  Matrix pairs;
  int64_t vectors = 0;
  int64_t square_stride = 0;

  /// Where (i, j) is in `pairs`, for i < j.
  HOTROW_PORTABLE int64_t position(int64_t i, int64_t j) const {
    return i * (2 * vectors - i - 1) / 2 + j - i - 1;
  }
};

/// The other way: fills `squares` symmetrically, with zeros on the diagonal.
struct UnpackPairs : PackPairs {};

/// Sets state->batch_loss, and gives the gradient of the mean loss times the loss scale.
struct Loss {
  static constexpr const char* kName = "loss";
  Matrix logits;                  ///< fp32 [samples, outputs].
  const float* labels = nullptr;  ///< [samples, label_count], with no gaps.
  Matrix gradient;
  StepState* state = nullptr;
  int64_t global_samples = 0;      ///< That the mean is over.
  const float* weights = nullptr;  ///< [samples], or null where all are 1.
  float logit_shift = 0;
  const LossTerm* terms = nullptr;
  int64_t label_count = 1;

  /// Writes a sample's gradient, and returns the weighted sum of its labels' losses.
  template <class T>
  HOTROW_PORTABLE double of_sample(int64_t row) const {
    const float weight = weights == nullptr ? 1 : weights[row];
    const float scale =
        state->loss_scale / static_cast<float>(global_samples * label_count) * weight;
    T* slopes = gradient.row<T>(row);
    double sum = 0;
    for (int64_t label = 0; label < label_count; ++label) {
      const LossTerm term = terms[label];
      const auto set_slope = [&](int32_t i, float slope) {
        slopes[i] = from_float<T>(slope * (scale * term.weight));
      };
      sum += term.weight * term(logits.row<float>(row), logit_shift,
                                labels[row * label_count + label], set_slope);
    }
    return sum * weight;
  }
};

struct BeginStep {
  static constexpr const char* kName = "step control";
  StepState* state = nullptr;
  float learning_rate = 0;

  HOTROW_PORTABLE void operator()() const { state->begin(learning_rate); }
};

/// Adds the squares of `count` gradients to state->squares.
struct AddSquares {
  static constexpr const char* kName = "gradient norm";
  StepState* state = nullptr;
  const float* values = nullptr;
  int64_t count = 0;
  /// If not null, there are *rows x width of them, and `count` only sets the order of the sum.
  const uint32_t* rows = nullptr;
  int64_t width = 0;

  HOTROW_PORTABLE int64_t true_count() const { return rows == nullptr ? count : *rows * width; }
};

struct DecideUpdate {
  static constexpr const char* kName = "step control";
  StepState* state = nullptr;
  UpdatePolicy policy;

  HOTROW_PORTABLE void operator()() const {
    state->decide(policy, policy.needs_norm() ? state->squares : 0);
  }
};

struct EndStep {
  static constexpr const char* kName = "step control";
  StepState* state = nullptr;
  int64_t global_samples = 0;

  HOTROW_PORTABLE void operator()() const { state->record_loss(state->batch_loss, global_samples); }
};

/// Updates all dense weights unless the step is skipped. A ReLU can hide a NaN from the loss, so a
/// gradient that is not finite is noted in `state`.
struct UpdateDense {
  static constexpr const char* kName = "dense optimiser";
  StepState* state = nullptr;
  Optimizer optimizer;
  int64_t count = 0;  ///< A multiple of 8. The arrays start on 16 bytes.
  const float* gradients = nullptr;
  float* weights = nullptr;
  float* moments = nullptr;
  void* rounded = nullptr;  ///< Gets the weights in `type`, unless that is fp32.
  NumberType type = NumberType::kFloat32;
};

/// Moves each of `averages` the share `gain` of the way to its weight.
struct AverageWeights {
  static constexpr const char* kName = UpdateDense::kName;
  const float* weights = nullptr;
  float* averages = nullptr;
  int64_t count = 0;
  float gain = 0;

  HOTROW_PORTABLE int64_t items() const { return count; }
  HOTROW_PORTABLE void operator()(int64_t i) const {
    averages[i] += gain * (weights[i] - averages[i]);
  }
};

/// weights[r][c] = bound * key.at(share.row_of(r)).symmetric(c), rounded to the nearest.
struct InitRows {
  static constexpr const char* kName = "initial rows";
  void* weights = nullptr;
  int64_t rows = 0;
  int64_t dim = 0;
  RandomKey key;
  float bound = 0;
  RowShare share;
  NumberType type = NumberType::kFloat32;
  /// If not null, it makes these `rows` rows, and not the first ones.
  const RowInSlot* listed = nullptr;

  HOTROW_PORTABLE RandomKey key_of(int64_t i) const {
    return key.at(share.row_of(listed == nullptr ? i : listed[i].local_row));
  }
  template <class W>
  HOTROW_PORTABLE W* row(int64_t i) const {
    return static_cast<W*>(weights) + (listed == nullptr ? i : listed[i].slot) * dim;
  }
};

/// Copies rows between slots and records, which lie in staging memory: a row's weights, then its
/// optimiser state. A slot that is filled gets `mark`, and zeros if its record is null.
struct MoveRows {
  static constexpr const char* kName = "spilled rows";
  RowStore store;
  int64_t state_width = 0;
  const RowRecord* rows = nullptr;
  int64_t count = 0;
  bool to_records = false;
  uint8_t mark = 0;

  HOTROW_PORTABLE int64_t state_bytes() const {
    return state_width * size_of(NumberType::kFloat32);
  }
};

/// Gives each of index.keys the slot that its distinct row has.
struct MapSlots {
  static constexpr const char* kName = MoveRows::kName;
  BatchIndex index;
  const uint32_t* by_distinct = nullptr;  ///< If null, distinct row u has slot u.
  uint32_t* by_id = nullptr;

  HOTROW_PORTABLE int64_t ids() const { return index.offsets[index.features * index.samples]; }
  /// Of kCount neighbouring ids, whose searches go in step so that their loads overlap.
  template <int kCount>
  HOTROW_PORTABLE void map(int64_t first) const {
    uint32_t places[kCount] = {};
    for (uint32_t left = *index.distinct_count; left > 1; left -= left / 2) {
      for (int i = 0; i < kCount; ++i) {
        const uint32_t middle = places[i] + left / 2;
        places[i] = index.distinct[middle] <= index.keys[first + i] ? middle : places[i];
      }
    }
    for (int i = 0; i < kCount; ++i)
      by_id[first + i] = by_distinct == nullptr ? places[i] : by_distinct[places[i]];
  }
};

/// Expands each id to its multi-hot bag, and fills `index`.
struct IndexBatch {
  static constexpr const char* kName = "index";
  const uint32_t* rows = nullptr;  ///< By index.input_offsets. A share's are its local numbers.
  MultiHotDistribution distribution = MultiHotDistribution::kUniform;
  int64_t expanded_ids = 0;
  int64_t key_count = 0;  ///< All keys are below this.
  bool by_row = false;    ///< Evaluation needs only the order by bag.
  BatchIndex index;
  bool shares_tables = false;  ///< Whether one key can come from two features.
};

/// Pools each bag into columns [feature * dim, (feature + 1) * dim) of its sample's row. An empty
/// bag gives zeros.
struct PoolBags {
  static constexpr const char* kName = "lookup and pooling";
  BatchIndex index;
  const uint32_t* slots = nullptr;  ///< One for each of index.keys.
  RowStore store;
  Matrix pooled;
};

/// For each distinct row, sums the gradients of the bags that hold it and updates it once.
struct UpdateRows {
  static constexpr const char* kName = "table gradients and optimiser";
  /// Clipping and loss scaling come between the two halves, which then meet in `row_gradients`.
  enum Phase : int32_t { kSumAndApply, kSum, kApply };

  Phase phase = kSumAndApply;
  BatchIndex index;
  const uint32_t* slots = nullptr;  ///< One for each of index.distinct.
  RowStore store;
  Matrix pooled_gradient;
  float* row_gradients = nullptr;  ///< [distinct rows, dim]
  Optimizer optimizer;
  const StepState* state = nullptr;
  /// For gradients that ranks add up between the halves. If not null, kSum puts a row's gradient at
  /// its slot and sets hits[slot] to 1, and kApply passes over the u whose hits[u] is 0.
  float* hits = nullptr;
  /// Summing a row's gradient adds this times the row. With `hits`, RegularizeRows does that.
  float regularizer = 0;

  HOTROW_PORTABLE float* gradient_of(int64_t u) const {
    return row_gradients + (hits == nullptr ? u : slots[u]) * store.dim;
  }
  HOTROW_PORTABLE RandomKey rounding_of(int64_t u) const {
    return store.rounding_of(index.distinct[u]).at(state->step);
  }
  HOTROW_PORTABLE bool passes_over(int64_t u) const {
    return phase == kApply && hits != nullptr && hits[u] == 0;
  }
};

/// Adds `regularizer` times the row to the gradient of each slot with hits, as UpdateRows has them
/// once ranks have added them up.
struct RegularizeRows {
  static constexpr const char* kName = UpdateRows::kName;
  RowStore store;
  int64_t slots = 0;
  float* row_gradients = nullptr;
  const float* hits = nullptr;
  float regularizer = 0;
  const StepState* state = nullptr;

  HOTROW_PORTABLE void operator()(int64_t slot, int64_t col) const {
    const int64_t at = slot * store.dim + col;
    if (hits[slot] != 0) row_gradients[at] += regularizer * state->loss_scale * store.weight(at);
  }
};

/// Where one rank's part of a table's pooled vectors is, in RouteVectors::blocks.
struct VectorSource {
  uint32_t before = 0;  ///< Vectors of one sample in all earlier blocks.
  uint32_t width = 0;   ///< And in its block.
  uint32_t place = 0;   ///< Among those.
};

/// Forward, table t's vector is the sum of sources[starts[t], starts[t + 1]). Backward, each of
/// those gets a copy of it. Either is multiplied by weight().
struct RouteVectors {
  static constexpr const char* kName = "vectors to and from other ranks";
  Matrix vectors;          ///< [samples, tables * dim]
  void* blocks = nullptr;  ///< Of the same type, each [samples, width * dim], end to end.
  const uint32_t* starts = nullptr;
  const VectorSource* sources = nullptr;
  int64_t dim = 0;
  bool backward = false;
  BatchIndex bags;  ///< If it has tables, its bags' weights are the vectors'.

  HOTROW_PORTABLE float weight(int64_t table, int64_t sample) const {
    return bags.tables == nullptr ? 1 : bags.bag_weight(table, sample);
  }
  template <class T>
  HOTROW_PORTABLE T* source(int64_t k, int64_t sample) const {
    const VectorSource at = sources[k];
    return static_cast<T*>(blocks) +
           (at.before * vectors.rows + sample * at.width + at.place) * dim;
  }
};

/// Kernels keep a row's gradient on the stack.
constexpr int64_t kWidestRow = 4096;

using Operation =
    std::variant<Product, CopyMatrix, BiasGradient, CrossForward, CrossBackward, PackPairs,
                 UnpackPairs, Loss, BeginStep, AddSquares, DecideUpdate, EndStep, UpdateDense,
                 InitRows, IndexBatch, PoolBags, UpdateRows, RegularizeRows, RouteVectors, Dropout,
                 SumColumns, ColumnStatistics, Normalize, NormWeightGradient, NormBackward,
                 MoveRows, MapSlots, TakeBags, RouteIds, SumPrefixes, CopyWords, MergeBags, MapRows,
                 MultiplyRows, AverageWeights, MoveSteps, AddPositions, SumPositions, PoolSteps,
                 Attention, AttentionBackward, CandidateSoftmax, RecordStepLoss, RankItems>;
using Operations = std::vector<Operation>;

/// An operation on the step's scalars, which one thread does.
template <class Op>
concept ScalarOperation = std::is_invocable_v<const Op>;

/// An operation that is a plain loop, whose items may be done in any order or all at once.
template <class Op>
concept ItemOperation = requires(const Op op) { op(op.items()); };

}  // namespace hotrow
