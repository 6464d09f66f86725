#include "model/listing.h"

namespace hotrow {
namespace {

using Info = Graph::ValueInfo;

/// The value that has the memory, and the column in it.
Layout::Place home_of(const std::vector<Layout::Place>& places, int value) {
  Layout::Place home{value};
  for (; places[home.within].within >= 0; home.within = places[home.within].within)
    home.first_column += places[home.within].first_column;
  return home;
}

}  // namespace

Listing::Listing(MemoryPool& pool, const Graph& graph, DenseParameters& dense, int64_t most_samples,
                 bool trains)
    : graph_(graph), dense_(dense), layout_(graph), vectors_(graph.groups().size(), -1) {
  std::vector<Info> infos = graph.values();
  std::vector<Layout::Place> value_places = layout_.values();
  std::vector<Layout::Place> gradient_places = layout_.gradients();
  for (int value = 0; const Info& info : graph.values()) {
    const int id = value++;
    if (info.kind != Info::kLookedUp) continue;
    const TableGroup& group = graph.groups()[info.group];
    const int64_t width = std::ssize(group.lookups) * group.dim;
    int& all = vectors_[info.group];
    if (all < 0 && info.width == width) all = id;
    if (all < 0) {
      all = static_cast<int>(infos.size());
      infos.push_back({.kind = Info::kLookedUp, .width = width});
      value_places.emplace_back();
      gradient_places.emplace_back();
    }
    if (all != id) value_places[id] = gradient_places[id] = {all, info.first_lookup * group.dim};
  }

  values_.resize(infos.size());
  gradients_.resize(infos.size());
  for (int id = 0; const Info& info : infos) {
    const int64_t width = widths_.emplace_back(
        info.parts == 1 ? info.width : info.parts * pool.stride_for(info.width));
    const bool is_fp32 =
        info.kind == Info::kFloatScratch || (info.kind == Info::kResult && layout_.is_precise(id));
    const auto make = [&](NumberType type) {
      return pool.matrix(&MemoryPlan::activations, type, most_samples, width);
    };
    if (info.kind != Info::kGiven && value_places[id].within < 0)
      values_[id] = make(is_fp32 ? NumberType::kFloat32 : dense.type());
    if (trains && (info.kind == Info::kResult || info.kind == Info::kLookedUp) &&
        gradient_places[id].within < 0)
      gradients_[id] = make(dense.type());
    ++id;
  }
  const auto resolve = [&](std::vector<Matrix>& matrices, const std::vector<Layout::Place>& places,
                           std::vector<Matrix>& homes) {
    for (const int all : vectors_) homes.push_back(matrices[home_of(places, all).within]);
    for (int id = 0; id < std::ssize(places); ++id) {
      const auto [home, first_column] = home_of(places, id);
      if (home != id) matrices[id] = matrices[home].columns(first_column, widths_[id]);
    }
  };
  resolve(values_, value_places, vector_homes_);
  if (trains) resolve(gradients_, gradient_places, gradient_homes_);
  for (const int64_t bytes : graph.buffers())
    buffers_.push_back(pool.array<std::byte>(&MemoryPlan::activations, bytes));
}

void Listing::begin(std::span<const Matrix> given, int64_t samples, const Dropout& dropout) {
  for (size_t i = 0; i < given.size(); ++i) values_[graph_.given()[i].value.id] = given[i];
  samples_ = samples;
  dropout_ = dropout;
  has_gradient_.assign(values_.size(), 0);
}

void Listing::add_dropout(Value value, std::optional<int64_t> layer) {
  if (!layer || dropout_.rate == 0) return;
  Dropout dropout = dropout_;
  dropout.values = this->value(value);
  dropout.layer = *layer;
  add(dropout);
}

void Listing::pass_gradient(Value output, Value input) {
  if (gradients_[input.id].data == nullptr) return;
  const bool adds = adds_to(input);
  if (!layout_.shares_gradient(input, output))
    add(CopyMatrix{gradient(output), gradient(input), adds});
}

}  // namespace hotrow
