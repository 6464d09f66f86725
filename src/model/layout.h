#pragma once

#include "model/graph.h"

namespace hotrow {

/// Which of a graph's values lie within others, so that nothing has to be copied between them.
class Layout {
 public:
  /// Some columns of another value's memory.
  struct Place {
    int within = -1;  ///< -1 for memory of its own.
    int64_t first_column = 0;
  };

  /// Asks each primitive in turn.
  explicit Layout(const Graph& graph);

  // For Primitive::plan().
  /// Puts a value and its gradient into `whole`. Nothing else may read `part`.
  void place_within(Value part, Value whole, int64_t first_column);
  /// Lets the producer of `from` write straight into `to`, if that is safe.
  void try_to_merge(Value from, Value to);
  /// Lets `input` have the memory of `output`'s gradient for its own, if nothing else reads it.
  void try_to_share_gradient(Value input, Value output);
  /// Gives a value fp32 at any precision. Throws unless its producer can write that.
  void keep_precise(Value value);

  bool is_merged(Value from, Value to) const { return values_[from.id].within == to.id; }
  bool shares_gradient(Value input, Value output) const {
    return gradients_[input.id].within == output.id;
  }
  bool is_precise(int value) const { return is_precise_[value] != 0; }
  const std::vector<Place>& values() const { return values_; }
  const std::vector<Place>& gradients() const { return gradients_; }

  /// The primitives in the order of the backward pass. Those that the looked-up vectors' gradients
  /// need come first.
  const std::vector<int>& backward_order() const { return backward_order_; }
  size_t steps_to_vector_gradients() const { return steps_to_vector_gradients_; }

 private:
  /// Appends the primitives that complete a value's gradient.
  void order_readers_of(int value, std::vector<char>& is_ordered);

  const Graph& graph_;
  std::vector<Place> values_, gradients_;
  std::vector<char> is_precise_;
  std::vector<int> backward_order_;
  size_t steps_to_vector_gradients_ = 0;
};

}  // namespace hotrow
