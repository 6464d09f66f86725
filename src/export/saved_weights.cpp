#include "export/saved_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/number_arrays.h"
#include "base/parallel_tasks.h"
#include "base/text.h"
#include "embedding/reference_bags.h"

namespace hotrow {
namespace {

/// Stored tensors need not be aligned.
template <class T>
T stored_value(std::span<const std::byte> bytes, int64_t place) {
  T value;
  std::memcpy(&value, &bytes[place * sizeof(T)], sizeof(T));
  return value;
}

template <class Visit>
void for_rows_in_parallel(int64_t rows, const Visit& visit) {
  constexpr int64_t kTaskRows = 256;
  run_parallel_tasks(ceil_div(rows, kTaskRows), [&](int64_t task) {
    const int64_t end = std::min(rows, (task + 1) * kTaskRows);
    for (int64_t row = task * kTaskRows; row < end; ++row) visit(row);
  });
}

}  // namespace

int64_t SavedWeights::StoredRows::id(int64_t place) const {
  return stored_value<int64_t>(ids, place);
}

SavedWeights::SavedWeights(const HeldFiles& files, const Manifest& manifest)
    : directory_(files.at(Manifest::kFileName).path().parent_path()),
      config_(manifest.model.embedding),
      seed_(manifest.seed),
      tables_(config_.tables.size()) {
  for (const std::string& file_name : manifest.weight_files) {
    const SafetensorsReader& file = files_.emplace_back(files.at(file_name).tensors());
    for (const auto& [name, tensor] : file.tensors()) {
      if (!name.starts_with("sparse_arch.")) dense_[name] = &file.tensor(name, "F32");
    }
    for (size_t table = 0; table < tables_.size(); ++table) {
      const std::string name = config_.tables[table].tensor_name();
      if (!file.tensors().contains(name + ".row_ids")) continue;
      const StoredTensor& rows = file.tensor(name + ".rows", dtype_of(config_.row_type));
      const StoredRows stored{file.tensor(name + ".row_ids", "I64").bytes, rows.bytes};
      bool fits = rows.shape == std::vector{stored.count(), config_.dim};
      for (int64_t i = 0; fits && i < stored.count(); ++i) {
        fits = stored.id(i) > (i == 0 ? -1 : stored.id(i - 1)) &&
               stored.id(i) < config_.tables[table].rows;
      }
      if (!fits) {
        throw DataError("{}: the rows of {} do not fit the manifest's table. Copy the model again.",
                        file.path().native(), quote(name));
      }
      tables_[table].push_back(stored);
      file.file().drop_pages();
    }
  }
  for (size_t table = 0; table < tables_.size(); ++table) {
    if (!tables_[table].empty()) continue;
    throw DataError("{}: the model lacks tensor {}. Copy it again.", directory_.native(),
                    config_.tables[table].tensor_name());
  }
}

const StoredTensor& SavedWeights::dense_tensor(const std::string& name, int64_t values) const {
  const auto found = dense_.find(name);
  if (found == dense_.end() || found->second->bytes.size() != values * sizeof(float)) {
    throw DataError("{}: the model lacks tensor {} of {} values. Copy it again.",
                    directory_.native(), name, format_count(values));
  }
  return *found->second;
}

void SavedWeights::add_row(int64_t table, int64_t row, std::span<float> sum) const {
  std::array<float, kWidestRow> weights;
  read_row(table, row, std::span(weights).first(sum.size()));
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += weights[i];
}

void SavedWeights::read_row(int64_t table, int64_t row, std::span<float> weights) const {
  const int64_t row_bytes = config_.dim * size_of(config_.row_type);
  for (const StoredRows& stored : tables_[table]) {
    int64_t place = 0;
    for (int64_t left = stored.count(); left > 1; left -= left / 2) {
      if (stored.id(place + left / 2) <= row) place += left / 2;
    }
    if (stored.count() == 0 || stored.id(place) != row) continue;
    return widen_numbers(config_.row_type, &stored.rows[place * row_bytes], weights);
  }
  config_.initial_row(seed_, table, row, weights);
}

void SavedWeights::for_blocks_of_bags(int64_t table, int64_t bag_size, BagVisitor visit) const {
  const TableLayout layout{.rows = static_cast<uint32_t>(config_.tables[table].rows),
                           .table = static_cast<uint32_t>(table)};
  const bool is_drawn = config_.exact_multi_hot && bag_size > 1;
  ReferenceBagDraws draws(config_.multi_hot_distribution);
  // All tables draw from one sequence.
  for (const TableConfig& before : std::span(config_.tables).first(is_drawn ? table : 0)) {
    for (int64_t i = before.rows * (before.multi_hot_size - 1); i > 0; --i) draws.next(before.rows);
  }

  const int64_t block_rows = ceil_div(int64_t{1} << 21, std::max(config_.dim, bag_size));
  std::vector<uint32_t> bags;
  for (int64_t first = 0; first < layout.rows; first += block_rows) {
    const int64_t rows = std::min(block_rows, layout.rows - first);
    bags.resize(rows * bag_size);
    const auto fill_bag = [&](int64_t row) {
      for (int64_t k = 0; k < bag_size; ++k) {
        bags[row * bag_size + k] =
            is_drawn && k > 0 ? draws.next(layout.rows)
                              : bag_member(layout, config_.multi_hot_distribution, first + row, k);
      }
    };
    if (is_drawn) {
      for (int64_t row = 0; row < rows; ++row) fill_bag(row);
    } else {
      for_rows_in_parallel(rows, fill_bag);
    }
    visit(bags);
    for (const SafetensorsReader& file : files_) file.file().drop_pages();
    on_rows_written(rows);
  }
}

void SavedWeights::write_pooled(int64_t table, int64_t bag_size, ByteSink sink) const {
  const bool is_mean = config_.tables[table].pooling == Pooling::kMean && bag_size > 1;
  std::vector<float> pooled;
  for_blocks_of_bags(table, bag_size, [&](std::span<const uint32_t> bags) {
    const int64_t rows = std::ssize(bags) / bag_size;
    pooled.resize(rows * config_.dim);
    for_rows_in_parallel(rows, [&](int64_t row) {
      const auto sum = std::span(pooled).subspan(row * config_.dim, config_.dim);
      std::ranges::fill(sum, 0);
      for (const uint32_t member : bags.subspan(row * bag_size, bag_size))
        add_row(table, member, sum);
      if (!is_mean) return;
      for (float& value : sum) value /= bag_size;
    });
    sink(std::as_bytes(std::span(pooled)));
  });
}

void SavedWeights::write_table(int64_t table, ByteSink sink) const {
  write_pooled(table, 1, sink);
}

void SavedWeights::write_pooled_bags(int64_t table, ByteSink sink) const {
  write_pooled(table, config_.tables[table].multi_hot_size, sink);
}

void SavedWeights::write_bags(int64_t table, ByteSink sink) const {
  for_blocks_of_bags(table, config_.tables[table].multi_hot_size,
                     [&](std::span<const uint32_t> bags) { sink(std::as_bytes(bags)); });
}

}  // namespace hotrow
