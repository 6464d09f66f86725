#include "model/parameters.h"

#include <algorithm>

#include "base/normal.h"

namespace hotrow {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// Tensors start 256 bytes apart even in 16 bits, which suits every device's products.
int64_t padded_size(const Matrix& matrix) {
  return round_up(matrix.rows * matrix.stride, 128);
}

std::vector<float> initial_values(const Parameter& tensor, RandomKey key) {
  const int64_t cols = tensor.master.cols;
  const auto [kind, scale] = tensor.initializer;
  std::vector<float> values(tensor.master.rows * cols);
  for (int64_t row = 0; row < tensor.master.rows; ++row) {
    const RandomKey row_key = key.at(row);
    for (int64_t col = 0; col < cols; ++col) {
      const double unit =
          kind == Initializer::kUniform ? row_key.symmetric(col) : standard_normal(row_key.at(col));
      values[row * cols + col] = static_cast<float>(scale * unit);
    }
  }
  return values;
}

}  // namespace

const Parameter& DenseParameters::declare(std::string name, std::vector<int64_t> shape,
                                          Initializer initializer) {
  return tensors_.emplace_back(Parameter{std::move(name), std::move(shape), initializer});
}

void DenseParameters::allocate(MemoryPool& pool) {
  for (Parameter& tensor : tensors_) {
    const int64_t cols = tensor.shape.back();
    const int64_t rows = tensor.shape.size() == 2 ? tensor.shape.front() : 1;
    tensor.master = {nullptr, NumberType::kFloat32, rows, cols, pool.stride_for(cols)};
    floats_ += padded_size(tensor.master);
  }
  weights_ = pool.array<float>(&MemoryPlan::dense_weights, floats_);
  gradients_ = pool.array<float>(&MemoryPlan::gradients, floats_);
  moments_ = pool.array<float>(&MemoryPlan::dense_moments, optimizer_.state_width(floats_));
  rounded_ = weights_;
  if (type_ != NumberType::kFloat32)
    rounded_ = pool.array<uint16_t>(&MemoryPlan::gradients, floats_);

  int64_t offset = 0;
  for (Parameter& tensor : tensors_) {
    const Matrix shape = tensor.master;
    const auto view = [&](void* array, NumberType type) {
      return Matrix{array, type, shape.rows, shape.cols, shape.stride}.shifted(offset);
    };
    tensor.master = view(weights_, NumberType::kFloat32);
    tensor.gradient = view(gradients_, NumberType::kFloat32);
    tensor.rounded = view(rounded_, type_);
    offset += padded_size(shape);
  }
}

void DenseParameters::initialize(Stream& stream, uint64_t seed) {
  stream.zero(weights_, floats_ * kFloatBytes);
  if (rounded_ != weights_) stream.zero(rounded_, floats_ * size_of(type_));
  stream.zero(gradients_, floats_ * kFloatBytes);
  stream.zero(moments_, optimizer_.state_width(floats_) * kFloatBytes);
  const RandomKey key = RandomKey{seed}.at(kDenseWeights);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    write(stream, tensors_[i], initial_values(tensors_[i], key.at(i)));
  }
}

void DenseParameters::write(Stream& stream, const Parameter& tensor,
                            const std::vector<float>& values) {
  const Matrix& master = tensor.master;
  std::vector<float> padded(master.rows * master.stride);
  for (int64_t row = 0; row < master.rows; ++row) {
    std::copy_n(&values[row * master.cols], master.cols, &padded[row * master.stride]);
  }
  stream.upload(master.row<float>(0), padded);
  if (type_ != NumberType::kFloat32) stream.run(CopyMatrix{master, tensor.rounded});
}

void DenseParameters::update(Stream& stream, StepState* state) {
  stream.run(
      UpdateDense{state, optimizer_, floats_, gradients_, weights_, moments_, rounded_, type_});
}

std::vector<float> download_matrix(Stream& stream, const Matrix& matrix) {
  auto values = stream.download(matrix.row<float>(0), matrix.rows * matrix.stride);
  for (int64_t row = 1; row < matrix.rows && matrix.stride != matrix.cols; ++row) {
    const auto from = values.begin() + row * matrix.stride;
    std::copy(from, from + matrix.cols, values.begin() + row * matrix.cols);
  }
  values.resize(matrix.rows * matrix.cols);
  return values;
}

}  // namespace hotrow
