#include "saved/data_digest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "base/random.h"

// Checkpoints store these figures, so the way they are made is part of the format.

namespace hotrow {
namespace {

constexpr int64_t kDigestTasks = 64;
constexpr int64_t kStretchesPerTask = 16;
constexpr int64_t kDigestBatchRows = 256;

/// `columns` are the dense features, the sparse ones, the labels and the weight.
void digest_rows(const Schema& schema, const Batch& batch, int64_t first_row,
                 DataDigest::Column* columns) {
  for (int64_t row = 0; row < batch.rows; ++row) {
    const RandomKey key = RandomKey{}.at(first_row + row);
    const double factor = (key.value % 2 == 0 ? 1 : -1) * (1 + key.unit());
    DataDigest::Column* column = columns;
    const auto add_number = [&](double value) {
      column->sum += factor * value;
      column->squares += value * value;
    };
    for (size_t i = 0; i < schema.dense.size(); ++i, ++column)
      add_number(batch.dense[row * schema.dense.size() + i]);
    for (size_t i = 0; i < schema.sparse.size(); ++i, ++column) {
      const size_t bag = i * batch.rows + row;
      uint64_t hash = key.value;
      for (size_t k = batch.offsets[bag]; k < batch.offsets[bag + 1]; ++k)
        hash = mix64(hash + batch.ids[k]);
      column->hash += hash;
    }
    for (size_t i = 0; i < schema.labels.size(); ++i, ++column) {
      const float label = batch.labels[row * schema.labels.size() + i];
      column->hash += mix64(key.value + std::bit_cast<uint32_t>(label + 0.0F));
    }
    add_number(batch.weights.empty() ? 1 : batch.weights[row]);
  }
}

void digest_stretches(const Dataset& data, int64_t task, int64_t most_rows,
                      DataDigest::Column* columns) {
  constexpr int64_t kStretches = kDigestTasks * kStretchesPerTask;
  Batch batch;
  std::vector<int64_t> rows;
  for (int64_t stretch = task * kStretchesPerTask; stretch < (task + 1) * kStretchesPerTask;
       ++stretch) {
    const int64_t start = stretch * data.rows() / kStretches;
    const int64_t end =
        std::min((stretch + 1) * data.rows() / kStretches, start + most_rows / kStretches);
    for (int64_t first = start; first < end; first += kDigestBatchRows) {
      rows.resize(std::min(kDigestBatchRows, end - first));
      std::iota(rows.begin(), rows.end(), first);
      data.read(rows, batch);
      digest_rows(data.schema(), batch, first, columns);
    }
  }
}

}  // namespace

std::optional<DataDigest> DataDigest::of(const Dataset& data, int64_t most_rows, Job& job) {
  constexpr const char* kAwaited = "the data's digest";
  const Schema& schema = data.schema();
  std::vector<std::string> names = schema.dense;
  names.insert(names.end(), schema.sparse.begin(), schema.sparse.end());
  names.insert(names.end(), schema.labels.begin(), schema.labels.end());
  names.emplace_back();

  const int64_t first_task = kDigestTasks * job.rank() / job.ranks();
  const int64_t tasks = kDigestTasks * (job.rank() + 1) / job.ranks() - first_task;
  std::vector<Column> parts(tasks * names.size());
  int failures = 0;
  try {
    run_parallel_tasks(tasks, [&](int64_t task) {
      digest_stretches(data, first_task + task, most_rows, &parts[task * names.size()]);
    });
  } catch (const DataError&) {
    failures = 1;
  }
  if (job.sum(failures, kAwaited) > 0) return std::nullopt;

  DataDigest digest{data.rows(), most_rows};
  for (size_t i = 0; const Column& part : job.concatenate(std::move(parts), kAwaited)) {
    Column& column = digest.columns[names[i++ % names.size()]];
    column = {column.hash + part.hash, column.sum + part.sum, column.squares + part.squares};
  }
  return digest;
}

std::vector<std::string> DataDigest::other_columns(const DataDigest& other) const {
  // Were every value off by its last bit, the sum's error would have a fifth of this deviation.
  constexpr double kRounding = 1e-6;
  std::vector<std::string> names;
  for (const auto& [name, column] : columns) {
    const auto found = other.columns.find(name);
    const bool is_same =
        found != other.columns.end() && found->second.hash == column.hash &&
        std::abs(found->second.sum - column.sum) <= kRounding * std::sqrt(column.squares);
    if (!is_same) names.push_back(name);
  }
  return names;
}

}  // namespace hotrow
