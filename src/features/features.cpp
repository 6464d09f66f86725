#include "features/features.h"

#include <algorithm>
#include <cstring>

namespace hotrow {
namespace {

void add_number_ids(const Column& column, double value, std::vector<int64_t>& ids) {
  if (std::isnan(value)) {
    ids.insert(ids.end(), bag_length(column), kMissingId);
    return;
  }
  const NumberTransform& transform = column.transform;
  const int64_t bucket = transform.bucket(value);
  for (size_t level = 0; level < transform.shifts.size(); ++level)
    ids.push_back(transform.bucket_id(bucket, level));
  if (column.role == Role::kNumberAndId) ids.push_back(own_id(value));
  if (column.role != Role::kTime) return;
  for (const int64_t id : calendar_ids(value)) ids.push_back(id);
}

/// Returns whether the row has one.
bool copy_vector(const Column& column, const int64_t* list_ids, int64_t word, float* dense) {
  std::fill_n(dense, column.vector_size, 0);
  if (ListWord::count(word) == 0) return false;
  std::memcpy(dense, list_ids + ListWord::first(word), column.vector_size * sizeof(float));
  const auto factor = static_cast<float>(1 / column.transform.scale);
  for (int64_t i = 0; i < column.vector_size; ++i)
    dense[i] = std::clamp(dense[i] * factor, -kLargestVectorValue, kLargestVectorValue);
  return true;
}

/// The batch's last bag, and `count` of its first row's dense values, go for its other rows too.
void repeat_first_row(int64_t first_dense, int64_t count, Batch& batch) {
  const size_t start = batch.offsets.end()[-2], length = batch.ids.size() - start;
  batch.ids.resize(start + length * batch.rows);
  repeat_start(std::span(batch.ids).subspan(start), length);
  batch.offsets.resize(batch.offsets.size() + batch.rows - 1);
  uint32_t* ends = &batch.offsets.end()[-batch.rows];
  for (int64_t row = 1; row < batch.rows; ++row) ends[row] = start + length * (row + 1);
  const int64_t width = std::ssize(batch.dense) / batch.rows;
  for (int64_t i = first_dense; i < first_dense + count; ++i) {
    const float value = batch.dense[i];
    for (int64_t row = 1; row < batch.rows; ++row) batch.dense[row * width + i] = value;
  }
}

}  // namespace

int64_t bag_length(const Column& column) {
  if (!column.is_dense()) return std::max<int64_t>(column.history_length, 1);
  const int64_t buckets = std::ssize(column.transform.shifts);
  if (column.role == Role::kTime) return buckets + std::ssize(calendar_ids(0));
  return buckets + (column.role == Role::kNumberAndId ? 1 : 0);
}

void Features::fill(std::span<const int64_t* const> rows, const int64_t* list_ids,
                    Batch& batch) const {
  int64_t dense_count = 0;
  for (const Column& column : columns.used) dense_count += column.dense_inputs();
  const int64_t label_count = std::ranges::count(columns.used, Role::kLabel, &Column::role);
  batch.rows = std::ssize(rows);
  batch.dense.resize(batch.rows * dense_count);
  batch.labels.resize(batch.rows * label_count);
  batch.offsets.assign(1, 0);
  batch.ids.clear();
  batch.offsets.reserve(batch.rows * columns.used.size() + 1);
  batch.ids.reserve(batch.rows * columns.used.size());
  for (int64_t slot = 0, dense = 0, label = 0; const Column& column : columns.used) {
    const int64_t* lists = joined.lists_of(column, list_ids);
    const int64_t distinct = column.is_sparse() ? batch.distinct_rows(slot) : batch.rows;
    for (int64_t row = 0; row < distinct; ++row) {
      const int64_t word = rows[row][slot];
      if (column.role == Role::kLabel) {
        batch.labels[row * label_count + label] =
            column.label.scaled(RawLayout::label(rows[row], slot, column));
        continue;
      }
      if (column.is_dense()) {
        const auto value = std::bit_cast<double>(word);
        batch.dense[row * dense_count + dense] =
            std::isnan(value) ? 0 : column.transform.dense(value);
        add_number_ids(column, value, batch.ids);
      } else if (column.source == Source::kEvents) {
        for (const Event& event : history(rows[row], column)) batch.ids.push_back(event.item);
      } else if (column.role == Role::kVector) {
        const bool is_there =
            copy_vector(column, lists, word, &batch.dense[row * dense_count + dense]);
        batch.ids.push_back(is_there ? kVectorId : kMissingId);
      } else if (column.role == Role::kList) {
        const int64_t* first = lists + ListWord::first(word);
        batch.ids.insert(batch.ids.end(), first, first + ListWord::count(word));
      } else {
        batch.ids.push_back(word);
      }
      batch.offsets.push_back(batch.ids.size());
    }
    if (distinct < batch.rows) repeat_first_row(dense, column.dense_inputs(), batch);
    ++slot;
    dense += column.dense_inputs();
    if (column.role == Role::kLabel) ++label;
  }
  batch.weights.clear();
  batch.groups.clear();
  batch.times.clear();
  for (const int64_t* row : rows) {
    if (has_weights)
      batch.weights.push_back(
          static_cast<float>(weight_scale * std::bit_cast<double>(row[layout.weight])));
    if (has_groups) batch.groups.push_back(row[layout.group]);
    if (layout.time != RawLayout::kNone)
      batch.times.push_back(std::bit_cast<double>(row[layout.time]));
  }
}

void Features::fill(std::span<const UserAndItem> keys, Batch& batch) const {
  const std::vector<int64_t> missing = missing_row(columns);
  std::vector<int64_t> words;
  std::vector<const int64_t*> rows;
  words.reserve(keys.size() * missing.size());
  const auto user_slot = columns.slot_of(columns.user.name),
             item_slot = columns.slot_of(columns.item.name);
  for (const auto& [user, item] : keys) {
    int64_t* row = &*words.insert(words.end(), missing.begin(), missing.end());
    row[layout.user] = row[user_slot.value_or(layout.user)] = user;
    row[layout.item] = row[item_slot.value_or(layout.item)] = item;
    rows.push_back(row);
  }
  joined.join(columns, words);
  fill(rows, &kMissingId, batch);
}

}  // namespace hotrow
