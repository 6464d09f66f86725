#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "model/parameters.h"

namespace hotrow {

/// The operations of a forward pass, and perhaps of a backward one, with the points between them at
/// which ranks exchange weights and gradients, and at which the tables' work can go on beside it.
///
/// A group of gradients is summed over ranks as soon as it is made, but for the last, which is left
/// to the caller. With sharded weights, each matrix is gathered one use ahead, into one of two
/// buffers.
class DensePass {
 public:
  using Total = std::variant<AllReduce<float>, AllReduce<double>>;

  /// What the caller queues for the tables. If the pass runs in tiles, they come before and after.
  struct TableWork {
    absl::FunctionRef<void()> before_vectors;
    absl::FunctionRef<void()> after_vector_gradients;
  };

  explicit DensePass(DenseParameters& parameters) : parameters_(parameters) {}

  /// Empties it for another batch. With `defers`, the last group's weight gradients wait until the
  /// pooled vectors' gradient is made, and so run beside the work that needs that.
  void begin(bool trains, int64_t global_samples, bool defers = false);
  bool trains() const { return trains_; }
  int64_t global_samples() const { return global_samples_; }

  void add(const Operation& operation) { operations_.push_back(operation); }
  /// Adds a product whose b is `weight`.
  void add_reading(const Parameter& weight, Product product);
  /// Adds a product whose c is the gradient of `weight`. It may be deferred, so nothing later in
  /// the pass may change its operands.
  void add_gradient(const Parameter& weight, Product product);
  /// Where this use of a tensor that is not sharded puts its gradient.
  Matrix next_gradient(const Parameter& tensor);
  /// For operations that are not on samples.
  void add_before(const Operation& operation) { before_.push_back(operation); }
  void add_after_update(const Operation& operation) { after_update_.push_back(operation); }
  /// Has ranks add up sums over their samples that the next operation needs for the global batch.
  void add_batch_total(const Total& total) { totals_.push_back({operations_.size(), total}); }
  /// The next operation is the first that reads the pooled vectors.
  void mark_vectors_needed() { first_with_vectors_ = operations_.size(); }
  /// The last operation has completed their gradient.
  void mark_vector_gradients_made();

  /// `kept` is as in SamplePass, or empty for a pass that is not one. A rank with no samples only
  /// takes part in the exchanges.
  void run(Stream& stream, int64_t samples, std::span<const Matrix> kept, const TableWork& tables);
  void run_after_update(Stream& stream) const;

 private:
  struct Use {
    size_t operation;
    const Parameter* weight;
    Collectives::Ticket ticket = 0;
  };

  /// With the tables' work and the batch totals before it, which every rank takes part in.
  void run_operation(Stream& stream, size_t operation, bool computes, const TableWork& tables);
  void run_operations(Stream& stream, int64_t samples, std::span<const Matrix> kept,
                      const TableWork& tables);
  void run_sharded(Stream& stream, bool has_samples, const TableWork& tables);
  void run_replicated(Stream& stream, bool computes, const TableWork& tables);

  DenseParameters& parameters_;
  bool trains_ = false;
  bool defers_ = false;
  int64_t global_samples_ = 0;
  Operations before_, operations_, after_update_;
  std::vector<CopyMatrix> gradient_sums_;  ///< Of the tensors that are used twice.
  std::vector<int> gradients_taken_;       ///< For each tensor.
  size_t first_with_vectors_ = 0;
  size_t first_after_vector_gradients_ = 0;
  std::vector<Use> reads_;
  std::vector<Use> gradients_;
  std::vector<std::pair<const Parameter*, Product>> deferred_;
  std::vector<std::pair<size_t, Total>> totals_;  ///< Each with the operation after it.
};

}  // namespace hotrow
