#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "backend/memory_pool.h"

namespace hotrow {

struct Initializer {
  enum Kind { kUniform, kNormal } kind = kUniform;
  double scale = 0;  ///< The bound, or the standard deviation.
};

/// A dense tensor. A vector is one row.
struct Parameter {
  std::string name;  ///< TorchRec's.
  std::vector<int64_t> shape;
  Initializer initializer;
  Matrix master;   ///< fp32.
  Matrix rounded;  ///< What products read: `master` itself, or a 16-bit copy.
  Matrix gradient;
};

/// All dense tensors in one array, so that one operation updates them all.
class DenseParameters {
 public:
  DenseParameters(NumberType type, const Optimizer& optimizer)
      : type_(type), optimizer_(optimizer.for_dense_weights()) {}

  /// The tensor's views are empty until allocate().
  const Parameter& declare(std::string name, std::vector<int64_t> shape, Initializer initializer);
  void allocate(MemoryPool& pool);
  void initialize(Stream& stream, uint64_t seed);

  const std::deque<Parameter>& tensors() const { return tensors_; }
  void write(Stream& stream, const Parameter& tensor, const std::vector<float>& values);

  /// The gaps between rows and tensors are in here too. They hold zeros.
  const float* gradients() const { return gradients_; }
  int64_t floats() const { return floats_; }
  void update(Stream& stream, StepState* state);

 private:
  NumberType type_;
  Optimizer optimizer_;
  std::deque<Parameter> tensors_;
  int64_t floats_ = 0;
  float* weights_ = nullptr;
  float* gradients_ = nullptr;
  float* moments_ = nullptr;
  void* rounded_ = nullptr;
};

/// An fp32 matrix's values, row after row with no gaps.
std::vector<float> download_matrix(Stream& stream, const Matrix& matrix);

}  // namespace hotrow
