#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/memory_pool.h"
#include "embedding/placement.h"
#include "model/graph.h"

namespace hotrow {

/// A graph's tensor on a device. A vector is one row. The views of a sharded one give only its
/// shape.
struct Parameter : TensorSpec {
  size_t number = 0;  ///< In the graph.
  Matrix master;      ///< fp32.
  Matrix rounded;     ///< What products read: `master` itself, or a 16-bit copy.
  Matrix gradient;
  /// For each use after the first. A pass adds them to `gradient` at its end.
  std::vector<Matrix> more_gradients;
  int64_t offset = 0;  ///< In this rank's arrays.
  int64_t floats = 0;  ///< That this rank holds, with the padding.
  /// Ranks sum neighbouring gradients together, in a few groups. They are numbered in the order in
  /// which the backward pass makes them, except that the last has all tensors that are small or are
  /// used twice.
  size_t group = 0;
};

enum class TensorPart { kWeights, kGradient, kFirstMoment, kSecondMoment, kAverage };

/// All dense tensors in one array, so that one operation updates a whole group. With --fsdp a rank
/// has only its slice of each matrix there; vectors are small, and stay whole, as does a
/// matrix that is used twice.
class DenseParameters {
 public:
  using Ticket = Collectives::Ticket;
  static constexpr size_t kBuffers = 2;

  /// The graph and the placement must outlive it. The tensors' views are empty until allocate().
  /// Without an optimiser there are no gradients.
  DenseParameters(const Graph& graph, NumberType type, const std::optional<Optimizer>& optimizer,
                  const Placement& placement);

  /// `table_floats` are more gradients to sum over ranks, which join the last group.
  void allocate(MemoryPool& pool, int64_t table_floats = 0, bool averages = false);
  float* table_gradients() const { return gradients_ + floats_; }
  void initialize(Stream& stream, uint64_t seed);

  NumberType type() const { return type_; }
  const std::vector<Parameter>& tensors() const { return tensors_; }
  /// The graph's, in type().
  const std::vector<Matrix>& constants() const { return constants_; }
  std::vector<TensorPart> moments() const;
  /// Values are the whole tensor's, with no gaps. If is_sharded(), all ranks must read together.
  std::vector<float> read(Stream& stream, const Parameter& tensor,
                          TensorPart part = TensorPart::kWeights) const;
  void write(Stream& stream, const Parameter& tensor, const std::vector<float>& values,
             TensorPart part = TensorPart::kWeights);

  /// Whether the weights have a running average. Writing a weight sets its average too.
  bool has_averages() const { return averages_ != nullptr; }
  void average(Stream& stream, float gain) const {
    stream.run(AverageWeights{weights_, averages_, floats_, gain});
  }
  /// Replaces the weights by their averages.
  void adopt_averages(Stream& stream) const;

  // For a DensePass. `use` counts the pass's reads, or its gradients, and picks a buffer.
  bool is_shared() const { return placement_.is_shared; }
  bool is_sharded() const { return placement_.shards_dense; }
  Collectives& collectives() const { return *placement_.collectives; }
  Matrix weights_for_use(const Parameter& tensor, size_t use) const;
  /// Of a sharded tensor.
  Matrix gradient_for_use(const Parameter& tensor, size_t use) const;
  Ticket gather(Stream& stream, const Parameter& tensor, size_t use);
  /// Zeroes what a product will not write, or all of it.
  void clear_gradient_buffer(Stream& stream, const Parameter& tensor, size_t use, bool wholly);
  /// Starts summing a sharded tensor's gradient into the ranks' slices.
  Ticket scatter_gradient(Stream& stream, const Parameter& tensor, size_t use);
  size_t last_group() const { return group_starts_.size() - 2; }
  /// Starts the sum over ranks.
  Ticket sum_group(Stream& stream, size_t group);
  void zero_gradients(Stream& stream);

  /// The floats that ranks sum whole in a step, and those of sharded tensors, over all slices.
  int64_t summed_floats() const { return group_starts_.back() - group_starts_.front(); }
  int64_t sharded_floats() const { return group_starts_.front() * placement_.ranks; }
  /// This rank's part of the norm, once the sums have been joined. What all hold, rank 0 counts.
  AddSquares squares(StepState* state) const;
  /// Each group as soon as its sum over ranks is there.
  void update(Stream& stream, StepState* state);

  bool is_sharded(const Parameter& tensor) const {
    return is_sharded() && tensor.role == Parameter::kMatrix && tensor.uses < 2;
  }

 private:
  bool is_large(const Parameter& tensor) const;
  /// Gives each tensor its offset and its group.
  void arrange(int64_t table_floats);
  /// The weights that one operation updates: a group's, and with the first any sharded ones.
  Slice range_of(size_t group) const;
  float* array_of(const Parameter& tensor, TensorPart part) const;

  const Graph& graph_;
  NumberType type_;
  bool trains_;
  Optimizer optimizer_;
  const Placement& placement_;
  std::vector<Parameter> tensors_;
  std::vector<Matrix> constants_;
  int64_t floats_ = 0;
  /// And where the last group ends. Sharded tensors come before the first.
  std::vector<int64_t> group_starts_;
  std::vector<Ticket> group_sums_;
  // The gaps between rows and tensors are in these too, and hold zeros.
  float* weights_ = nullptr;
  float* gradients_ = nullptr;
  float* moments_ = nullptr;  ///< Range after range, each with Adam's squares after its means.
  float* averages_ = nullptr;
  void* rounded_ = nullptr;
  std::array<void*, kBuffers> weight_buffers_{};
  std::array<float*, kBuffers> gradient_buffers_{};
};

/// A matrix's values, row after row with no gaps.
std::vector<float> download_matrix(Stream& stream, const Matrix& matrix);

}  // namespace hotrow
