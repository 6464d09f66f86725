#include "inputs/row_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "base/random.h"
#include "base/text.h"
#include "embedding/sharding_plan.h"

namespace hotrow {
namespace {

int64_t rows_to_hold_out(int64_t rows, const std::optional<double>& fraction) {
  // A million rows fix an AUC to about 0.001.
  const double count =
      fraction ? *fraction * rows : std::clamp(0.1 * rows, std::min(0.2 * rows, 1000.0), 1e6);
  return std::clamp<int64_t>(std::llround(count), 1, rows - 1);
}

}  // namespace

RowSubset choose_held_out(const Dataset& data, const Settings& settings,
                          const std::string& time_column,
                          absl::FunctionRef<double(int64_t)> time_of, Console& console) {
  if (data.rows() < 2)
    throw DataError(
        "{}: one sample cannot be split for validation. Give more rows, or --val_fraction 0.",
        data.describe());
  const int64_t count = rows_to_hold_out(data.rows(), settings.data.val_fraction);
  RowSubset held = time_column.empty() ? RowSubset::spread(data.rows(), count)
                                       : RowSubset::latest(data.rows(), count, time_of);
  if (held.size() == 0 && settings.update)
    return choose_held_out(data, settings, "", time_of, console);
  if (held.size() == 0) {
    throw DataError(
        "{}: all rows have the same {}, so none are the latest. Give --val_data, or another "
        "--time_column.",
        data.describe(), quote(time_column));
  }
  console.say(
      "There is no --val_data, so {} of the {} rows are held out for validation: {}.",
      format_count(held.size()), format_count(data.rows()),
      time_column.empty() ? "random ones (--val_fraction)" : "the latest by " + quote(time_column));
  return held;
}

Splits split_rows(const std::shared_ptr<const Dataset>& data, const RowSubset& held_out) {
  return {subset_of(data, held_out.others(), ""),
          held_out.size() == 0 ? nullptr : subset_of(data, held_out, ", held out")};
}

std::unique_ptr<Dataset> undersample(std::shared_ptr<const Dataset> data, double rate, int64_t seed,
                                     Job& job, Console& console) {
  constexpr int64_t kChunkRows = 8192;  // Whole words of the bitmap.
  job.now_doing("undersampling");
  const RandomKey key = RandomKey{static_cast<uint64_t>(seed)}.at(kUndersampling);
  const Slice chunks = Slice::of(ceil_div(data->rows(), kChunkRows), job.rank(), job.ranks());
  std::vector<uint64_t> words(chunks.count * kChunkRows / 64);
  run_parallel_tasks(chunks.count, [&](int64_t chunk) {
    const int64_t first = (chunks.first + chunk) * kChunkRows;
    std::vector<int64_t> rows(std::min(kChunkRows, data->rows() - first));
    std::iota(rows.begin(), rows.end(), first);
    Batch batch;
    data->read(rows, batch);
    for (int64_t i = 0; i < batch.rows; ++i) {
      const bool is_kept = batch.labels[i] != 0 || key.at(first + i).unit() <= rate;
      words[(chunk * kChunkRows + i) / 64] |= uint64_t{is_kept} << i % 64;
    }
  });
  RowSubset kept(job.concatenate(std::move(words), "the undersampled rows"), data->rows());
  console.say(
      "Undersampling drops {} negative rows and keeps {} rows. Predictions are corrected for that.",
      format_count(data->rows() - kept.size()), format_count(kept.size()));
  return subset_of(std::move(data), std::move(kept), ", undersampled");
}

}  // namespace hotrow
