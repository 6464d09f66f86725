#include "model/layout.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace hotrow {

Layout::Layout(const Graph& graph)
    : graph_(graph),
      values_(graph.values().size()),
      gradients_(values_.size()),
      is_precise_(values_.size()) {
  // Logits in 16 bits would tie, and blur a ranking.
  keep_precise(graph.output());
  for (const auto& primitive : graph.primitives()) primitive->plan(*this);

  std::vector<char> is_ordered(graph.primitives().size());
  for (const auto kind : {Graph::ValueInfo::kLookedUp, Graph::ValueInfo::kGiven}) {
    steps_to_vector_gradients_ = backward_order_.size();
    for (int value = 0; value < std::ssize(values_); ++value) {
      if (graph.values()[value].kind == kind) order_readers_of(value, is_ordered);
    }
  }
}

void Layout::order_readers_of(int value, std::vector<char>& is_ordered) {
  std::vector<int> readers = graph_.values()[value].readers;
  if (readers.empty() && value != graph_.output().id)
    throw Error("Value {} of the network does not lead to its logits. This is a bug in hotrow.",
                value);
  // Whoever writes the gradient of the whole would overwrite what the others have added to a part.
  std::ranges::stable_partition(readers, [&](int reader) {
    return graph_.primitives()[reader]->output.id == values_[value].within;
  });
  for (const int reader : readers) {
    if (std::exchange(is_ordered[reader], 1) != 0) continue;
    order_readers_of(graph_.primitives()[reader]->output.id, is_ordered);
    backward_order_.push_back(reader);
  }
}

void Layout::place_within(Value part, Value whole, int64_t first_column) {
  values_[part.id] = gradients_[part.id] = {whole.id, first_column};
}

void Layout::try_to_merge(Value from, Value to) {
  const Graph::ValueInfo& info = graph_.values()[from.id];
  const TableGroup& group = graph_.groups()[info.group];
  const bool is_whole_group = info.kind == Graph::ValueInfo::kLookedUp &&
                              from.width == std::ssize(group.lookups) * group.dim;
  // A reader with other inputs may have its turn in the backward pass before `to` has a gradient.
  const auto waits_for_it = [&](int reader) {
    return graph_.primitives()[reader]->inputs.size() == 1;
  };
  if ((info.kind == Graph::ValueInfo::kResult || is_whole_group) && values_[from.id].within < 0 &&
      std::ranges::all_of(info.readers, waits_for_it))
    place_within(from, to, 0);
}

void Layout::try_to_share_gradient(Value input, Value output) {
  const Graph::ValueInfo& info = graph_.values()[input.id];
  if (info.kind == Graph::ValueInfo::kResult && info.readers.size() == 1)
    gradients_[input.id] = {output.id};
}

void Layout::keep_precise(Value value) {
  const Graph::ValueInfo& info = graph_.values()[value.id];
  is_precise_[value.id] = 1;
  if (info.readers.size() > 1 || info.producer < 0 ||
      !graph_.primitives()[info.producer]->keep_precise(*this))
    throw Error("Value {} of the network cannot be part of its logits. This is a bug in hotrow.",
                value.id);
}

}  // namespace hotrow
