#include "model/parameters.h"

#include <algorithm>
#include <utility>

#include "base/normal.h"
#include "base/number_arrays.h"

namespace hotrow {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// Tensors start 256 bytes apart even in 16 bits, which suits every device's products.
constexpr int64_t kTensorAlignment = 128;
constexpr int64_t kFloatsOfALargeTensor = 1 << 16;
/// Groups let the first sums over ranks run beside the backward pass, but each has its latency.
constexpr int64_t kMostGroups = 3;
constexpr int64_t kFewestFloatsInAGroup = 1 << 18;

Matrix view_in(void* array, NumberType type, const Matrix& shape) {
  return {array, type, shape.rows, shape.cols, shape.stride};
}

std::vector<float> initial_values(const Parameter& tensor, RandomKey key) {
  const int64_t cols = tensor.master.cols;
  const auto& [kind, scale, offsets] = tensor.initializer;
  std::vector<float> values(tensor.master.rows * cols, static_cast<float>(scale));
  if (kind == Initializer::kConstant) return values;
  for (int64_t row = 0; row < tensor.master.rows; ++row) {
    const RandomKey row_key = key.at(row);
    for (int64_t col = 0; col < cols; ++col) {
      const double unit =
          kind == Initializer::kUniform ? row_key.symmetric(col) : standard_normal(row_key.at(col));
      values[row * cols + col] =
          static_cast<float>(scale * unit) + (offsets.empty() ? 0 : offsets[col]);
    }
  }
  return values;
}

}  // namespace

DenseParameters::DenseParameters(const Graph& graph, NumberType type,
                                 const std::optional<Optimizer>& optimizer,
                                 const Placement& placement)
    : graph_(graph),
      type_(type),
      trains_(optimizer.has_value()),
      optimizer_(optimizer.value_or(Optimizer{}).for_dense_weights()),
      placement_(placement) {
  for (const TensorSpec& spec : graph.tensors()) tensors_.push_back({spec, tensors_.size()});
}

bool DenseParameters::is_large(const Parameter& tensor) const {
  return is_sharded(tensor) || (tensor.role == Parameter::kMatrix && tensor.uses < 2 &&
                                tensor.floats >= kFloatsOfALargeTensor);
}

void DenseParameters::arrange(int64_t table_floats) {
  std::vector<Parameter*> large;
  int64_t large_floats = 0;
  for (Parameter& tensor : tensors_) {
    if (!is_large(tensor)) continue;
    large.push_back(&tensor);
    large_floats += tensor.floats;
  }
  if (is_shared()) std::ranges::reverse(large);
  const int64_t groups =
      is_shared() && !is_sharded()
          ? std::clamp<int64_t>(large_floats / kFewestFloatsInAGroup, 1, kMostGroups)
          : 1;
  group_starts_ = {is_sharded() ? large_floats : 0};
  for (Parameter* tensor : large) {
    if (floats_ * groups >= std::ssize(group_starts_) * large_floats)
      group_starts_.push_back(floats_);
    tensor->group = group_starts_.size() - 1;
    tensor->offset = std::exchange(floats_, floats_ + tensor->floats);
  }
  for (Parameter& tensor : tensors_) {
    if (is_large(tensor)) continue;
    tensor.group = group_starts_.size() - 1;
    tensor.offset = std::exchange(floats_, floats_ + tensor.floats);
  }
  group_sums_.resize(group_starts_.size());
  group_starts_.push_back(floats_ + table_floats);
}

void DenseParameters::allocate(MemoryPool& pool, int64_t table_floats, bool averages) {
  int64_t largest_sharded = 0;
  for (Parameter& tensor : tensors_) {
    const bool is_matrix = tensor.role == Parameter::kMatrix;
    const int64_t cols = is_matrix ? tensor.shape.back() : tensor.shape.front();
    const int64_t rows = is_matrix ? tensor.shape.front() : 1;
    tensor.master = {nullptr, NumberType::kFloat32, rows, cols, pool.stride_for(cols)};
    const int64_t parts = is_sharded(tensor) ? placement_.ranks : 1;
    tensor.floats = round_up(ceil_div(rows * tensor.master.stride, parts), kTensorAlignment);
    if (is_sharded(tensor)) largest_sharded = std::max(largest_sharded, tensor.floats * parts);
  }
  arrange(table_floats);
  weights_ = pool.array<float>(&MemoryPlan::dense_weights, floats_);
  gradients_ = pool.array<float>(&MemoryPlan::gradients, trains_ ? floats_ + table_floats : 0);
  pool.recount(&MemoryPlan::gradients, &MemoryPlan::table_bookkeeping, table_floats * kFloatBytes);
  moments_ = pool.array<float>(&MemoryPlan::dense_moments, optimizer_.state_width(floats_));
  if (averages) averages_ = pool.array<float>(&MemoryPlan::dense_moments, floats_);
  rounded_ = type_ == NumberType::kFloat32 ? static_cast<void*>(weights_)
                                           : pool.array<uint16_t>(&MemoryPlan::gradients, floats_);
  for (size_t i = 0; i < kBuffers; ++i) {
    weight_buffers_[i] =
        pool.array<std::byte>(&MemoryPlan::gradients, largest_sharded * size_of(type_));
    gradient_buffers_[i] = pool.array<float>(&MemoryPlan::gradients, largest_sharded);
  }

  for (Parameter& tensor : tensors_) {
    if (is_sharded(tensor)) continue;
    const Matrix shape = tensor.master;
    tensor.master = view_in(weights_, NumberType::kFloat32, shape).shifted(tensor.offset);
    tensor.rounded = view_in(rounded_, type_, shape).shifted(tensor.offset);
    if (!trains_) continue;
    tensor.gradient = view_in(gradients_, NumberType::kFloat32, shape).shifted(tensor.offset);
    for (int use = 1; use < tensor.uses; ++use)
      tensor.more_gradients.push_back(
          pool.matrix(&MemoryPlan::gradients, shape.type, shape.rows, shape.cols));
  }
  for (const Graph::Constant& constant : graph_.constants())
    constants_.push_back(
        pool.matrix(&MemoryPlan::activations, type_, constant.rows, constant.cols));
}

void DenseParameters::initialize(Stream& stream, uint64_t seed) {
  for (size_t i = 0; const Graph::Constant& constant : graph_.constants()) {
    const Matrix& matrix = constants_[i++];
    std::vector<std::byte> bytes(matrix.bytes());
    for (int64_t row = 0; row < matrix.rows; ++row) {
      narrow_numbers(type_, std::span(constant.values).subspan(row * matrix.cols, matrix.cols),
                     &bytes[row * matrix.stride * size_of(type_)]);
    }
    stream.upload(static_cast<std::byte*>(matrix.data), bytes);
  }
  if (trains_) zero_gradients(stream);
  stream.zero(moments_, optimizer_.state_width(floats_) * kFloatBytes);
  const RandomKey key = RandomKey{seed}.at(kDenseWeights);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    write(stream, tensors_[i], initial_values(tensors_[i], key.at(i)));
  }
}

std::vector<TensorPart> DenseParameters::moments() const {
  std::vector parts = {TensorPart::kFirstMoment, TensorPart::kSecondMoment};
  parts.resize(optimizer_.state_width(1));
  return parts;
}

Slice DenseParameters::range_of(size_t group) const {
  const int64_t first = group == 0 ? 0 : group_starts_[group];
  return {first, std::min(group_starts_[group + 1], floats_) - first};
}

float* DenseParameters::array_of(const Parameter& tensor, TensorPart part) const {
  if (part == TensorPart::kWeights) return weights_ + tensor.offset;
  if (part == TensorPart::kGradient) return gradients_ + tensor.offset;
  if (part == TensorPart::kAverage) return averages_ + tensor.offset;
  const auto [first, count] = range_of(tensor.group);
  return moments_ + optimizer_.state_width(first) + (tensor.offset - first) +
         (part == TensorPart::kFirstMoment ? 0 : count);
}

std::vector<float> DenseParameters::read(Stream& stream, const Parameter& tensor,
                                         TensorPart part) const {
  float* values = array_of(tensor, part);
  if (is_sharded(tensor)) {
    collectives().run(stream, AllGather{values, gradient_buffers_[0], tensor.floats * kFloatBytes});
    values = gradient_buffers_[0];
  }
  return download_matrix(stream, view_in(values, NumberType::kFloat32, tensor.master));
}

void DenseParameters::write(Stream& stream, const Parameter& tensor,
                            const std::vector<float>& values, TensorPart part) {
  const Matrix& shape = tensor.master;
  std::vector<float> padded(tensor.floats * (is_sharded(tensor) ? placement_.ranks : 1));
  for (int64_t row = 0; row < shape.rows; ++row) {
    std::copy_n(&values[row * shape.cols], shape.cols, &padded[row * shape.stride]);
  }
  const Matrix own{array_of(tensor, part), NumberType::kFloat32, 1, tensor.floats, tensor.floats};
  stream.upload_bytes(own.data, &padded[is_sharded(tensor) ? placement_.rank * tensor.floats : 0],
                      own.bytes());
  if (part == TensorPart::kWeights && has_averages())
    stream.run(CopyMatrix{own, view_in(averages_ + tensor.offset, own.type, own)});
  if (part != TensorPart::kWeights || type_ == NumberType::kFloat32) return;
  stream.run(CopyMatrix{own, view_in(rounded_, type_, own).shifted(tensor.offset)});
}

void DenseParameters::adopt_averages(Stream& stream) const {
  const Matrix all{averages_, NumberType::kFloat32, floats_ / kTensorAlignment, kTensorAlignment,
                   kTensorAlignment};
  stream.run(CopyMatrix{all, view_in(weights_, all.type, all)});
  if (type_ != all.type) stream.run(CopyMatrix{all, view_in(rounded_, type_, all)});
}

Matrix DenseParameters::weights_for_use(const Parameter& tensor, size_t use) const {
  return is_sharded(tensor) ? view_in(weight_buffers_[use % kBuffers], type_, tensor.master)
                            : tensor.rounded;
}

Matrix DenseParameters::gradient_for_use(const Parameter& tensor, size_t use) const {
  return view_in(gradient_buffers_[use % kBuffers], NumberType::kFloat32, tensor.master);
}

DenseParameters::Ticket DenseParameters::gather(Stream& stream, const Parameter& tensor,
                                                size_t use) {
  const void* own = view_in(rounded_, type_, tensor.master).shifted(tensor.offset).data;
  return collectives().queue(
      stream, AllGather{own, weight_buffers_[use % kBuffers], tensor.floats * size_of(type_)});
}

void DenseParameters::clear_gradient_buffer(Stream& stream, const Parameter& tensor, size_t use,
                                            bool wholly) {
  const Matrix& shape = tensor.master;
  const int64_t kept = wholly || shape.stride != shape.cols ? 0 : shape.rows * shape.cols;
  stream.zero(gradient_buffers_[use % kBuffers] + kept,
              (tensor.floats * placement_.ranks - kept) * kFloatBytes);
}

DenseParameters::Ticket DenseParameters::scatter_gradient(Stream& stream, const Parameter& tensor,
                                                          size_t use) {
  return collectives().queue(stream, ReduceScatter{gradient_buffers_[use % kBuffers],
                                                   gradients_ + tensor.offset, tensor.floats});
}

void DenseParameters::zero_gradients(Stream& stream) {
  stream.zero(gradients_, floats_ * kFloatBytes);
}

DenseParameters::Ticket DenseParameters::sum_group(Stream& stream, size_t group) {
  const int64_t first = group_starts_[group];
  return group_sums_[group] = collectives().queue(
             stream, AllReduce<float>{gradients_ + first, group_starts_[group + 1] - first});
}

AddSquares DenseParameters::squares(StepState* state) const {
  if (placement_.rank == 0) return {state, gradients_, floats_};
  return {state, gradients_, group_starts_.front()};
}

void DenseParameters::update(Stream& stream, StepState* state) {
  for (size_t group = 0; group <= last_group(); ++group) {
    if (is_shared()) collectives().join(stream, group_sums_[group]);
    const auto [first, count] = range_of(group);
    stream.run(UpdateDense{state, optimizer_, count, gradients_ + first, weights_ + first,
                           moments_ + optimizer_.state_width(first),
                           static_cast<std::byte*>(rounded_) + first * size_of(type_), type_});
  }
}

std::vector<float> download_matrix(Stream& stream, const Matrix& matrix) {
  std::vector<float> values(matrix.rows * matrix.cols);
  if (matrix.rows == 0) return values;
  const int64_t row_bytes = matrix.stride * size_of(matrix.type);
  // The matrix may be some columns of another, which ends with its last row.
  const auto bytes =
      stream.download(static_cast<const std::byte*>(matrix.data),
                      (matrix.rows - 1) * row_bytes + matrix.cols * size_of(matrix.type));
  with_type(matrix.type, [&]<class T>(T) {
    for (int64_t row = 0; row < matrix.rows; ++row) {
      const auto* from = reinterpret_cast<const T*>(bytes.data() + row * row_bytes);
      for (int64_t col = 0; col < matrix.cols; ++col)
        values[row * matrix.cols + col] = to_float(from[col]);
    }
  });
  return values;
}

}  // namespace hotrow
