#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "backend/memory_pool.h"
#include "embedding/placement.h"

namespace hotrow {

struct Initializer {
  enum Kind { kUniform, kNormal, kConstant } kind = kUniform;
  double scale = 0;  ///< The bound, the standard deviation, or the value.
};

/// A dense tensor. A vector is one row. The views of a sharded one give only its shape.
struct Parameter {
  enum Role {
    kMatrix,
    kVector,     ///< Whatever shape files give it.
    kStatistic,  ///< A vector whose gradient stays 0, so that no optimiser moves it.
  };

  std::string name;  ///< TorchRec's.
  std::vector<int64_t> shape;
  Initializer initializer;
  Role role;
  Matrix master;   ///< fp32.
  Matrix rounded;  ///< What products read: `master` itself, or a 16-bit copy.
  Matrix gradient;
  int64_t offset = 0;  ///< In this rank's arrays.
  int64_t floats = 0;  ///< That this rank holds, with the padding.
};

enum class TensorPart { kWeights, kGradient, kFirstMoment, kSecondMoment };

/// All dense tensors in one array, so that one operation updates them all. With --fsdp a rank has
/// only its slice of each matrix there; vectors are small, and stay whole.
class DenseParameters {
 public:
  using Ticket = Collectives::Ticket;
  static constexpr size_t kBuffers = 2;

  DenseParameters(NumberType type, const Optimizer& optimizer, Placement placement = {})
      : type_(type), optimizer_(optimizer.for_dense_weights()), placement_(std::move(placement)) {}

  /// The tensor's views are empty until allocate(). By default its role follows from its shape.
  const Parameter& declare(std::string name, std::vector<int64_t> shape, Initializer initializer,
                           std::optional<Parameter::Role> role = {});
  void allocate(MemoryPool& pool);
  void initialize(Stream& stream, uint64_t seed);

  const std::deque<Parameter>& tensors() const { return tensors_; }
  std::vector<TensorPart> moments() const;
  /// Values are the whole tensor's, with no gaps. If is_sharded(), all ranks must read together.
  std::vector<float> read(Stream& stream, const Parameter& tensor,
                          TensorPart part = TensorPart::kWeights) const;
  void write(Stream& stream, const Parameter& tensor, const std::vector<float>& values,
             TensorPart part = TensorPart::kWeights);

  // For a DensePass. `use` counts the pass's reads, or its gradients, and picks a buffer.
  bool is_shared() const { return placement_.is_shared; }
  bool is_sharded() const { return placement_.shards_dense; }
  Collectives& collectives() const { return *placement_.collectives; }
  Matrix weights_for_use(const Parameter& tensor, size_t use) const;
  Matrix gradient_for_use(const Parameter& tensor, size_t use) const;
  Ticket gather(Stream& stream, const Parameter& tensor, size_t use);
  /// Zeroes what a product will not write, or all of it.
  void clear_gradient_buffer(Stream& stream, const Parameter& tensor, size_t use, bool wholly);
  /// Starts the sum over ranks, unless the tensor is left to sum_small_gradients().
  Ticket sum_gradient(Stream& stream, const Parameter& tensor, size_t use);
  void zero_gradients(Stream& stream);

  Ticket sum_small_gradients(Stream& stream);
  /// This rank's part of the norm, once the sums have been joined. What all hold, rank 0 counts.
  AddSquares squares(StepState* state) const;
  void update(Stream& stream, StepState* state);

 private:
  bool is_sharded(const Parameter& tensor) const {
    return is_sharded() && tensor.role == Parameter::kMatrix;
  }
  bool is_summed_alone(const Parameter& tensor) const;
  float* array_of(TensorPart part) const;

  NumberType type_;
  Optimizer optimizer_;
  Placement placement_;
  std::deque<Parameter> tensors_;
  int64_t floats_ = 0;
  int64_t first_small_ = 0;  ///< Tensors that are summed alone come before this.
  // The gaps between rows and tensors are in these too, and hold zeros.
  float* weights_ = nullptr;
  float* gradients_ = nullptr;
  float* moments_ = nullptr;
  void* rounded_ = nullptr;
  std::array<void*, kBuffers> weight_buffers_{};
  std::array<float*, kBuffers> gradient_buffers_{};
};

/// An fp32 matrix's values, row after row with no gaps.
std::vector<float> download_matrix(Stream& stream, const Matrix& matrix);

}  // namespace hotrow
