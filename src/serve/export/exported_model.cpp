#include "serve/export/exported_model.h"

#include <array>

#include "base/parallel_tasks.h"
#include "embedding/reference_bags.h"
#include "model/networks/networks.h"

namespace hotrow {
namespace {

template <class Visit>
void for_rows_in_parallel(int64_t rows, const Visit& visit) {
  constexpr int64_t kTaskRows = 256;
  run_parallel_tasks(ceil_div(rows, kTaskRows), [&](int64_t task) {
    const int64_t end = std::min(rows, (task + 1) * kTaskRows);
    for (int64_t row = task * kTaskRows; row < end; ++row) visit(row);
  });
}

}  // namespace

ExportedModel::ExportedModel(const StartingPoint& saved)
    : manifest(*saved.manifest()),
      checksum(saved.checksum()),
      ids(saved.vocabularies()),
      statistics(saved.statistics()),
      weights(saved.files(), manifest),
      graph(describe_network(manifest.model)),
      tables_by_feature_(tables().size()) {
  std::vector<int64_t> widths(tables().size());
  for (const TableGroup& group : graph.groups()) {
    std::vector<int64_t>& columns = first_columns_.emplace_back();
    for (const Lookup& lookup : group.lookups) {
      tables_by_feature_[lookup.feature].push_back({first_columns_.size() - 1, lookup.table});
      columns.push_back(std::exchange(widths[lookup.feature], widths[lookup.feature] + group.dim));
      dim_ = std::max(dim_, widths[lookup.feature]);
    }
  }
}

int64_t ExportedModel::row_of(int64_t feature, int64_t id) const {
  if (ids) return ids->row_of(feature, id);
  const int64_t rows = tables()[feature].rows;
  return id == kMissingId ? 0 : (id % rows + rows) % rows;
}

void ExportedModel::add_row(int64_t feature, int64_t row, std::span<float> sum) const {
  std::array<float, kWidestRow> part;
  for (const auto [group, table] : tables_by_feature_[feature]) {
    const int64_t width = graph.groups()[group].dim;
    weights.read_row(group, table, row, std::span(part).first(width));
    for (int64_t i = 0; i < width; ++i) sum[i] += part[i];
    sum = sum.subspan(width);
  }
}

void ExportedModel::for_blocks_of_bags(int64_t feature, int64_t bag_size, BagVisitor visit) const {
  const TableLayout layout{.rows = static_cast<uint32_t>(tables()[feature].rows),
                           .feature = static_cast<uint32_t>(feature)};
  const bool is_drawn = config().embedding.exact_multi_hot && bag_size > 1;
  ReferenceBagDraws draws(config().embedding.multi_hot_distribution);
  // All tables draw from one sequence.
  for (const FeatureConfig& before : std::span(tables()).first(is_drawn ? feature : 0)) {
    for (int64_t i = before.rows * (before.multi_hot_size - 1); i > 0; --i) draws.next(before.rows);
  }

  const int64_t block_rows = ceil_div(int64_t{1} << 21, std::max(dim_, bag_size));
  std::vector<uint32_t> bags;
  for (int64_t first = 0; first < layout.rows; first += block_rows) {
    const int64_t rows = std::min(block_rows, layout.rows - first);
    bags.resize(rows * bag_size);
    const auto fill_bag = [&](int64_t row) {
      for (int64_t k = 0; k < bag_size; ++k) {
        bags[row * bag_size + k] =
            is_drawn && k > 0
                ? draws.next(layout.rows)
                : bag_member(layout, config().embedding.multi_hot_distribution, first + row, k);
      }
    };
    if (is_drawn) {
      for (int64_t row = 0; row < rows; ++row) fill_bag(row);
    } else {
      for_rows_in_parallel(rows, fill_bag);
    }
    visit(bags);
    weights.drop_pages();
    on_rows_written(rows);
  }
}

void ExportedModel::write_pooled(int64_t feature, int64_t bag_size, ByteSink sink) const {
  const bool is_mean = tables()[feature].pooling == Pooling::kMean && bag_size > 1;
  std::vector<float> pooled;
  for_blocks_of_bags(feature, bag_size, [&](std::span<const uint32_t> bags) {
    const int64_t rows = std::ssize(bags) / bag_size;
    pooled.resize(rows * dim_);
    for_rows_in_parallel(rows, [&](int64_t row) {
      const auto sum = std::span(pooled).subspan(row * dim_, dim_);
      std::ranges::fill(sum, 0);
      for (const uint32_t member : bags.subspan(row * bag_size, bag_size))
        add_row(feature, member, sum);
      if (!is_mean) return;
      for (float& value : sum) value /= bag_size;
    });
    sink(std::as_bytes(std::span(pooled)));
  });
}

void ExportedModel::write_bags(int64_t feature, ByteSink sink) const {
  for_blocks_of_bags(feature, tables()[feature].multi_hot_size,
                     [&](std::span<const uint32_t> bags) { sink(std::as_bytes(bags)); });
}

}  // namespace hotrow
