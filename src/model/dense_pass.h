#pragma once

#include <span>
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
  explicit DensePass(DenseParameters& parameters) : parameters_(parameters) {}

  void clear();
  void add(const Operation& operation) { operations_.push_back(operation); }
  /// Adds a product whose b is `weight`.
  void add_reading(const Parameter& weight, Product product);
  /// Adds a product whose c is the gradient of `weight`.
  void add_gradient(const Parameter& weight, Product product);

  /// `kept` is as in SamplePass. A rank with no samples only takes part in the exchanges.
  void run(Stream& stream, int64_t samples, std::span<const Matrix> kept);

 private:
  struct Use {
    size_t operation;
    const Parameter* weight;
    Collectives::Ticket ticket = 0;
  };

  void run_sharded(Stream& stream, bool has_samples);
  void run_replicated(Stream& stream, bool computes);

  DenseParameters& parameters_;
  Operations operations_;
  std::vector<Use> reads_;
  std::vector<Use> gradients_;
};

}  // namespace hotrow
