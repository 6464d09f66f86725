#include "plan/shrink.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "features/id_map.h"

namespace hotrow {
namespace {

/// The largest of [least, most] that passes, or else `least`.
int64_t largest_passing(int64_t least, int64_t most, absl::FunctionRef<bool(int64_t)> passes) {
  while (least < most) {
    const int64_t middle = (least + most + 1) / 2;
    passes(middle) ? least = middle : most = middle - 1;
  }
  return least;
}

}  // namespace

Shrinker::Shrinker(const Settings& settings, const TableRoom& room, bool shares_memory)
    : model_(settings.model), room_(room.with_margin()), shares_memory_(shares_memory) {
  RowFormat format{model_.embedding.row_type, settings.optimizer.kind};
  formats_ = {format};
  // Row-wise Adagrad saves more than bf16, and costs no more AUC. SGD has no state, and Adam's rate
  // would not carry over.
  if (format.optimizer == OptimizerKind::kAdagrad) {
    format.optimizer = OptimizerKind::kRowwiseAdagrad;
    formats_.push_back(format);
  }
  if (format.type == NumberType::kFloat32 && !settings.has_row_type) {
    format.type = NumberType::kBFloat16;
    formats_.push_back(format);
  }
}

bool Shrinker::holds(const std::vector<int64_t>& rows, const RowFormat& format) const {
  ModelConfig model = model_;
  model.embedding.row_type = format.type;
  for (size_t i = 0; i < rows.size(); ++i) model.embedding.features[i].rows = rows[i];
  return room_.holds(model, {format.optimizer});
}

bool Shrinker::can_keep(const std::vector<int64_t>& rows) const {
  return holds(rows, formats_.back());
}

int64_t Shrinker::most_rows() const {
  ModelConfig one_id = model_;
  one_id.embedding.row_type = formats_.back().type;
  one_id.embedding.features = {{"", 1}};
  const int64_t row_bytes = table_bytes(one_id, {formats_.back().optimizer});
  // Every rank has all vocabularies, and twice while they are built.
  const int64_t id_bytes = shares_memory_ ? 2 * IdMap::kBytesPerId * std::ssize(room_.ranks()) : 0;
  int64_t free = 0;
  for (const RankRoom& rank : room_.ranks()) free += rank.free;
  return std::min(room_.bytes() / row_bytes, free / (row_bytes + id_bytes));
}

int64_t Shrinker::ids_that_fit(std::vector<int64_t> rows, std::span<const CountedId> ids) const {
  int64_t added = 0;
  return largest_passing(0, std::ssize(ids), [&](int64_t count) {
    for (; added < count; ++added) ++rows[ids[added].feature];
    while (added > count) --rows[ids[--added].feature];
    return can_keep(rows);
  });
}

std::vector<int64_t> Shrinker::capped(std::vector<int64_t> rows) const {
  const auto cut_to = [&](int64_t most) {
    std::vector<int64_t> cut = rows;
    for (int64_t& size : cut) size = std::min(size, most);
    return cut;
  };
  return cut_to(largest_passing(1, std::ranges::max(rows),
                                [&](int64_t most) { return can_keep(cut_to(most)); }));
}

std::string Shrinker::choose_format(Settings& settings) const {
  const RowFormat format = *std::find_if(
      formats_.begin(), formats_.end() - 1,
      [&](const RowFormat& candidate) { return holds(settings.table_rows(), candidate); });
  std::vector<std::string> changes;
  if (std::exchange(settings.model.embedding.row_type, format.type) != format.type)
    changes.push_back(fmt::format("--embedding_dtype {}", name_of(format.type)));
  if (std::exchange(settings.optimizer.kind, format.optimizer) != format.optimizer)
    changes.push_back(fmt::format("--optimizer {}", name_of(format.optimizer)));
  return fmt::format("{}", fmt::join(changes, " "));
}

}  // namespace hotrow
