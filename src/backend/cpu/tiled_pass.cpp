#include "backend/cpu/tiled_pass.h"

#include <algorithm>
#include <exception>

#include "backend/profile.h"
#include "base/error.h"
#include "base/stopwatch.h"

namespace hotrow::cpu {
namespace {

/// Beyond this, reading the weights again for each tile costs more than the tiles save.
constexpr int64_t kMostTiledWeights = int64_t{1} << 18;
constexpr int64_t kMostTileSamples = 128;
constexpr int64_t kFloatsPerSumPiece = 4096;

bool sums_samples(const Product& product) {
  return product.transpose_a && product.count == 1;
}

Matrix float_row(float* data, int64_t cols) {
  return {data, NumberType::kFloat32, 1, cols, cols};
}

/// Where an operation puts its sum over samples; no rows if it has none.
Matrix sum_of(const Operation& operation) {
  if (const auto* op = std::get_if<Product>(&operation); op && sums_samples(*op)) return op->c;
  if (const auto* op = std::get_if<BiasGradient>(&operation)) {
    return float_row(op->bias_gradient, op->gradient.cols);
  }
  if (const auto* op = std::get_if<CrossBackward>(&operation)) {
    return float_row(op->bias_gradient, op->gradient.cols);
  }
  if (const auto* op = std::get_if<NormWeightGradient>(&operation)) {
    return float_row(op->weight_gradient, op->gradient.cols);
  }
  return {};
}

}  // namespace

bool TiledPass::suits(const SamplePass& pass) {
  int64_t weights = 0;
  for (const Operation& operation : pass.operations) {
    const auto* op = std::get_if<Product>(&operation);
    if (op != nullptr && op->transpose_b && op->count == 1) weights += op->b.rows * op->b.cols;
  }
  // A lone sample's own product would pass for a product with weights.
  return pass.samples > 1 && weights <= kMostTiledWeights;
}

/// Runs operations on some of the samples.
class TiledPass::Tile {
 public:
  const SamplePass& pass;
  Worker& worker;
  int64_t first;
  int64_t samples;
  int64_t
      own_first;  ///< The thread's own rows of temporary matrices, which it uses for every tile.
  double& loss_sum;
  Matrix sum{};  ///< Stands in for the operation's sum over samples.

  void operator()(Product op) const {
    if (op.count > 1) {
      op.a = moved(op.a, op.a_step);
      op.b = moved(op.b, op.b_step);
      op.c = moved(op.c, op.c_step);
      op.count = samples;
    } else if (sums_samples(op)) {
      narrow(op.a, op.b);
      op.c = sum;
      op.accumulate = worker.context.adds_to_sums;
    } else {
      narrow(op.a, op.c);
    }
    worker.run(op);
  }
  void operator()(CopyMatrix op) const { run_narrowed(op, op.from, op.to); }
  void operator()(CrossForward op) const { run_narrowed(op, op.x0, op.mixed, op.x, op.next); }
  void operator()(PackPairs op) const { run_narrowed(op, op.squares, op.pairs); }
  void operator()(UnpackPairs op) const { run_narrowed(op, op.squares, op.pairs); }
  void operator()(MapRows op) const { run_narrowed(op, op.a, op.output, op.gradient); }
  void operator()(BiasGradient op) const {
    op.bias_gradient = sum.row<float>(0);
    run_narrowed(op, op.output, op.gradient);
  }
  void operator()(CrossBackward op) const {
    op.bias_gradient = sum.row<float>(0);
    run_narrowed(op, op.gradient, op.x0, op.mixed, op.x0_gradient);
  }
  void operator()(Dropout op) const {
    op.first_row += first;
    run_narrowed(op, op.values);
  }
  void operator()(Normalize op) const {
    run_narrowed(op, op.input.values, op.input.by_row, op.output);
  }
  void operator()(NormWeightGradient op) const {
    op.weight_gradient = sum.row<float>(0);
    run_narrowed(op, op.input.values, op.input.by_row, op.gradient);
  }
  void operator()(NormBackward op) const {
    run_narrowed(op, op.input.values, op.input.by_row, op.gradient);
  }
  void operator()(PoolBags op) const {
    narrow(op.pooled);
    cpu::run(op, worker.context, first);
  }
  void operator()(Loss op) const {
    narrow(op.logits, op.gradient);
    op.labels += first * op.label_count;
    if (op.weights != nullptr) op.weights += first;
    loss_sum += partial_loss(op);
  }
  template <class Op>
  void operator()(const Op& /*op*/) const {
    throw Error("A pass over samples holds the {}. This is a bug in hotrow.", Op::kName);
  }

 private:
  Matrix moved(const Matrix& matrix, int64_t step) const {
    if (matrix.data == nullptr) return matrix;
    const bool kept = std::ranges::any_of(pass.kept, [&](const Matrix& whole) {
      return std::greater_equal()(matrix.data, whole.data) &&
             std::less()(matrix.data, whole.shifted(whole.stride).data);
    });
    return matrix.shifted((kept ? first : own_first) * step);
  }
  template <class... Matrices>
  void narrow(Matrices&... matrices) const {
    ((matrices = moved(matrices, matrices.stride).top(samples)), ...);
  }
  template <class Op, class... Matrices>
  void run_narrowed(const Op& op, Matrices&... matrices) const {
    narrow(matrices...);
    worker.run(op);
  }
};

TiledPass::TiledPass(Backend& backend, int threads, bool native_bf16)
    : backend_(backend), threads_(threads), native_bf16_(native_bf16), scratch_(backend) {}

void TiledPass::plan(const SamplePass& pass) {
  tile_samples_ = std::min(kMostTileSamples, round_up(ceil_div(pass.samples, threads_), 16));
  groups_.clear();
  for (int64_t first = 0; first < pass.samples; first = groups_.back().end) {
    // Long groups first, for few sums; short ones last, so that threads finish together.
    const int64_t tiles = ceil_div(pass.samples - first, tile_samples_ * (2 * threads_ - 1));
    groups_.push_back({first, std::min(pass.samples, first + tiles * tile_samples_)});
  }

  sum_offsets_.clear();
  sum_pieces_.clear();
  sum_floats_ = 0;
  for (const Operation& operation : pass.operations) {
    sum_offsets_.push_back(sum_floats_);
    const Matrix sum = sum_of(operation);
    if (sum.rows == 0) continue;
    const int64_t rows = ceil_div(kFloatsPerSumPiece, sum.cols);
    for (int64_t row = 0; row < sum.rows; row += rows) {
      Matrix part = sum.shifted(row * sum.stride).top(std::min(rows, sum.rows - row));
      if (part.stride == part.cols) part = float_row(part.row<float>(0), part.rows * part.cols);
      sum_pieces_.push_back({part, sum_floats_ + row * sum.stride});
    }
    sum_floats_ += round_up(sum.rows * sum.stride, 16);
  }
  group_sums_ = scratch_.array<float>((std::ssize(groups_) - 1) * sum_floats_);
  seconds_.resize(threads_ * pass.operations.size());
}

void TiledPass::run_group(const SamplePass& pass, int64_t group, int thread) {
  const auto [begin, end, unused] = groups_[group];
  Worker& worker = workers_[thread];
  // With fewer tiles than threads, a thread's own rows may not exist.
  const bool has_own_rows = threads_ * tile_samples_ <= pass.samples;
  double loss_sum = 0;
  for (int64_t first = begin; first < end; first += tile_samples_) {
    worker.context.adds_to_sums = first > begin;
    Tile tile{pass,
              worker,
              first,
              std::min(tile_samples_, end - first),
              has_own_rows ? thread * tile_samples_ : first,
              loss_sum};
    for (size_t i = 0; i < pass.operations.size(); ++i) {
      tile.sum = sum_of(pass.operations[i]);
      if (group > 0) tile.sum.data = group_sums_ + (group - 1) * sum_floats_ + sum_offsets_[i];
      const Stopwatch watch;
      std::visit(tile, pass.operations[i]);
      if (pass.profile != nullptr) seconds_[thread * pass.operations.size() + i] += watch.seconds();
    }
  }
  groups_[group].loss_sum = loss_sum;
}

void TiledPass::add_up(const SumPiece& piece, int thread) {
  Matrix part = piece.total;
  for (int64_t group = 1; group < std::ssize(groups_); ++group) {
    part.data = group_sums_ + (group - 1) * sum_floats_ + piece.offset;
    workers_[thread].run(CopyMatrix{part, piece.total, true});
  }
}

void TiledPass::share(int64_t count, absl::FunctionRef<void(int64_t, int)> task) const {
  std::exception_ptr failure;
  Threads(threads_).share_tasks(count, [&](int64_t i, int thread) {
    try {
      task(i, thread);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void TiledPass::run(const SamplePass& pass) {
  while (std::ssize(workers_) < threads_) workers_.emplace_back(backend_, 1, native_bf16_);
  plan(pass);
  const int64_t groups = std::ssize(groups_);
  if (shapes_met_.insert({pass.samples, pass.operations.size()}).second) {
    // Any thread may get any group later, when it must not allocate. These two have every shape.
    for (int thread = 0; thread < threads_; ++thread) {
      run_group(pass, 0, thread);
      run_group(pass, groups - 1, thread);
    }
  }

  std::ranges::fill(seconds_, 0);
  share(groups, [&](int64_t group, int thread) { run_group(pass, group, thread); });
  const Stopwatch adding;
  if (groups > 1) {
    share(std::ssize(sum_pieces_), [&](int64_t i, int thread) { add_up(sum_pieces_[i], thread); });
  }
  double loss_sum = 0;
  for (const Group& group : groups_) loss_sum += group.loss_sum;
  for (const Operation& operation : pass.operations) {
    if (const auto* op = std::get_if<Loss>(&operation)) op->state->batch_loss = loss_sum;
  }

  if (pass.profile == nullptr) return;
  pass.profile->add("adding up threads' gradients", adding.seconds());
  for (size_t i = 0; i < pass.operations.size(); ++i) {
    double seconds = 0;
    for (size_t at = i; at < seconds_.size(); at += pass.operations.size()) seconds += seconds_[at];
    pass.profile->add(pass.operations[i], seconds / threads_);
  }
}

}  // namespace hotrow::cpu
