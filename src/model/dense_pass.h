#pragma once

#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "model/parameters.h"

namespace hotrow {

/// The operations of a forward pass, and perhaps of a backward one, with the points between them at
/// which ranks exchange weights and gradients.
///
/// A large gradient is summed over ranks as soon as it is made, beside the rest of the pass. With
/// sharded weights, each matrix is gathered one use ahead, into one of two buffers.
class DensePass {
 public:
  using Total = std::variant<AllReduce<float>, AllReduce<double>>;

  explicit DensePass(DenseParameters& parameters) : parameters_(parameters) {}

  /// Empties it for another batch.
  void begin(bool trains, int64_t global_samples);
  bool trains() const { return trains_; }
  int64_t global_samples() const { return global_samples_; }

  void add(const Operation& operation) { operations_.push_back(operation); }
  /// Adds a product whose b is `weight`.
  void add_reading(const Parameter& weight, Product product);
  /// Adds a product whose c is the gradient of `weight`.
  void add_gradient(const Parameter& weight, Product product);
  /// Has ranks add up sums over their samples that the next operation needs for the global batch.
  void add_batch_total(const Total& total) { totals_.push_back({operations_.size(), total}); }

  /// `kept` is as in SamplePass. A rank with no samples only takes part in the exchanges.
  void run(Stream& stream, int64_t samples, std::span<const Matrix> kept);

 private:
  struct Use {
    size_t operation;
    const Parameter* weight;
    Collectives::Ticket ticket = 0;
  };

  /// With the batch totals before it, which every rank takes part in.
  void run_operation(Stream& stream, size_t operation, bool computes);
  void run_sharded(Stream& stream, bool has_samples);
  void run_replicated(Stream& stream, bool computes);

  DenseParameters& parameters_;
  bool trains_ = false;
  int64_t global_samples_ = 0;
  Operations operations_;
  std::vector<Use> reads_;
  std::vector<Use> gradients_;
  std::vector<std::pair<size_t, Total>> totals_;  ///< Each with the operation after it.
};

}  // namespace hotrow
