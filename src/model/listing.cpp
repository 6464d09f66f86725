#include "model/listing.h"

#include <bit>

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

Listing::Listing(MemoryPool& pool, const Graph& graph, DenseParameters& dense,
                 const BatchCapacity& capacity, bool trains)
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
      infos.push_back({.kind = Info::kLookedUp, .width = width, .rows = info.rows});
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
    const int64_t rows = graph.most_rows(rows_.emplace_back(info.rows), capacity);
    const auto make = [&](NumberType type) {
      return pool.matrix(&MemoryPlan::activations, type, rows, width);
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
  if (!trains || !graph.next_item()) return;
  const int64_t cols = graph.most_rows(graph.next_item()->items.rows, capacity);
  // Shallower products would spend their time reading and writing the candidates' gradients.
  constexpr int64_t kFewestRows = 256;
  const int64_t rows = std::min(
      std::max<int64_t>(std::bit_floor(pool.backend().cache_bytes() / sizeof(float) / cols),
                        kFewestRows),
      graph.most_rows(graph.next_item()->steps.rows, capacity));
  float_block_ = pool.matrix(&MemoryPlan::activations, NumberType::kFloat32, rows, cols);
  if (dense.type() != NumberType::kFloat32)
    block_ = pool.matrix(&MemoryPlan::activations, dense.type(), rows, cols);
}

void Listing::begin(const DeviceBatch& batch, const Dropout& dropout) {
  for (size_t i = 0; const Matrix& given : batch.given())
    values_[graph_.given()[i++].value.id] = given;
  batch_ = &batch;
  counts_.clear();
  for (const Rows rows : rows_) counts_.push_back(batch.count(rows));
  dropout_ = dropout;
  has_gradient_.assign(values_.size(), 0);
}

void Listing::drop(const Matrix& values, Rows rows, std::optional<int64_t> layer) {
  if (!layer || dropout_.rate == 0) return;
  Dropout dropout = dropout_;
  dropout.values = values;
  dropout.layer = *layer;
  if (!rows.are_samples()) dropout.first_row = part(rows).share.before;
  add(dropout);
}

void Listing::pass_gradient(Value output, Value input) {
  if (gradients_[input.id].data == nullptr) return;
  const bool adds = adds_to(input);
  if (!layout_.shares_gradient(input, output))
    add(CopyMatrix{gradient(output), gradient(input), adds});
}

}  // namespace hotrow
