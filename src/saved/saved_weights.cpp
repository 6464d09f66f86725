#include "saved/saved_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/number_arrays.h"
#include "base/text.h"
#include "model/networks/networks.h"

namespace hotrow {

int64_t SavedWeights::StoredRows::id(int64_t place) const {
  // Stored tensors need not be aligned.
  int64_t value = 0;
  std::memcpy(&value, &ids[place * sizeof value], sizeof value);
  return value;
}

SavedWeights::SavedWeights(const HeldFiles& files, const Manifest& manifest, bool checks_rows)
    : directory_(files.at(Manifest::kFileName).path().parent_path()),
      groups_(tables_of(manifest.model)),
      seed_(manifest.seed) {
  open(files, manifest.weight_files, checks_rows);
}

SavedWeights::SavedWeights(const HeldFiles& files, const Manifest& manifest,
                           const Optimizer& optimizer)
    : directory_(files.at(Manifest::kFileName).path().parent_path()),
      groups_(tables_of(manifest.model)),
      seed_(manifest.seed),
      contents_(Contents::kOptimizer) {
  for (TableGroup& group : groups_) {
    group.dim = optimizer.state_width(group.dim);
    group.row_type = NumberType::kFloat32;
  }
  open(files, manifest.optimizer_files, true);
}

void SavedWeights::open(const HeldFiles& files, const std::vector<std::string>& names,
                        bool checks_rows) {
  for (const std::string& file_name : names) {
    const SafetensorsReader& file = files_.emplace_back(files.at(file_name).tensors());
    for (const auto& [name, tensor] : file.tensors()) {
      if (!name.starts_with("sparse_arch.")) dense_[name] = &file.tensor(name, "F32");
    }
  }
  for (const TableGroup& group : groups_) rows_.resize(rows_.size() + group.tables.size());
  for (size_t group = 0; group < groups_.size(); ++group) {
    for (int64_t number = 0; const Table& table : groups_[group].tables) {
      for (const SafetensorsReader& file : files_) add_rows(file, group, number, checks_rows);
      ++number;
      if (!rows_[table.number].empty()) continue;
      throw DataError("{}: the model lacks tensor {}. Copy it again.", directory_.native(),
                      table.tensor_name);
    }
  }
}

void SavedWeights::add_rows(const SafetensorsReader& file, size_t group, int64_t table,
                            bool checks_rows) {
  const Table& config = groups_[group].tables[table];
  const std::string& name = config.tensor_name;
  if (!file.tensors().contains(name + ".row_ids")) return;
  const StoredTensor& rows =
      file.tensor(name + rows_suffix(contents_), dtype_of(groups_[group].row_type));
  const StoredRows stored{file.tensor(name + ".row_ids", "I64").bytes, rows.bytes};
  bool fits = rows.shape == std::vector{stored.count(), groups_[group].dim} &&
              stored.count() <= config.rows;
  for (int64_t i = 0; checks_rows && fits && i < stored.count(); ++i)
    fits = stored.id(i) > (i == 0 ? -1 : stored.id(i - 1)) && stored.id(i) < config.rows;
  if (!fits) {
    throw DataError(
        "{}: the rows of {} do not fit the manifest's embedding table. Copy the model again.",
        file.path().native(), quote(name));
  }
  rows_[config.number].push_back(stored);
  if (checks_rows) file.file().drop_pages();
}

const StoredTensor& SavedWeights::dense_tensor(const std::string& name, int64_t values) const {
  const auto found = dense_.find(name);
  if (found == dense_.end() || found->second->bytes.size() != values * sizeof(float)) {
    throw DataError("{}: the model lacks tensor {} of {} values. Copy it again.",
                    directory_.native(), name, format_count(values));
  }
  return *found->second;
}

const std::byte* SavedWeights::find_row(size_t group, int64_t table, int64_t row) const {
  const Table& config = groups_[group].tables[table];
  for (const StoredRows& stored : rows_[config.number]) {
    if (stored.count() == 0) continue;
    // Ids ascend, so a row lies before its number by no more than the rows that are absent.
    int64_t place = std::max<int64_t>(row - (config.rows - stored.count()), 0);
    for (int64_t left = std::min(row + 1, stored.count()) - place; left > 1; left -= left / 2) {
      if (stored.id(place + left / 2) <= row) place += left / 2;
    }
    if (stored.id(place) == row)
      return &stored.rows[place * groups_[group].dim * size_of(groups_[group].row_type)];
  }
  return nullptr;
}

void SavedWeights::read_row(size_t group, int64_t table, int64_t row,
                            std::span<float> weights) const {
  if (const std::byte* stored = find_row(group, table, row))
    return widen_numbers(groups_[group].row_type, stored, weights);
  if (contents_ == Contents::kOptimizer) return void(std::ranges::fill(weights, 0));
  groups_[group].initial_row(seed_, table, row, weights);
}

std::vector<int64_t> SavedWeights::stored_rows(size_t group, int64_t table) const {
  std::vector<int64_t> rows;
  for (const StoredRows& stored : rows_[groups_[group].tables[table].number]) {
    for (int64_t place = 0; place < stored.count(); ++place) rows.push_back(stored.id(place));
  }
  std::ranges::sort(rows);
  return rows;
}

void SavedWeights::copy_row(size_t group, int64_t table, int64_t row, std::byte* to) const {
  const TableGroup& tables = groups_[group];
  if (const std::byte* stored = find_row(group, table, row)) {
    std::memcpy(to, stored, tables.dim * size_of(tables.row_type));
    return;
  }
  std::array<float, kWidestRow> weights;
  tables.initial_row(seed_, table, row, weights);
  narrow_numbers(tables.row_type, std::span(weights).first(tables.dim), to);
}

void SavedWeights::drop_pages() const {
  for (const SafetensorsReader& file : files_) file.file().drop_pages();
}

}  // namespace hotrow
