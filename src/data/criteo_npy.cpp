#include "data/criteo_npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <set>

#include "base/error.h"
#include "base/portable.h"
#include "base/text.h"
#include "data/criteo_dataset.h"
#include "data/mapped_rows.h"
#include "data/npy.h"

namespace hotrow {
namespace {

constexpr std::string_view kDenseSuffix = "_dense.npy";
constexpr std::string_view kSparseSuffix = "_sparse.npy";
constexpr std::string_view kLabelsSuffix = "_labels.npy";

MappedRows map_npy_matrix(const std::string& path, int64_t columns,
                          std::initializer_list<std::string_view> dtypes) {
  NpyFile npy = open_npy(path);
  if (std::ranges::find(dtypes, npy.dtype) == dtypes.end()) {
    throw DataError("{}: the type is {}, but must be {}. Convert it with astype('{}').", path,
                    npy.dtype, fmt::join(dtypes, " or "), *dtypes.begin());
  }
  const bool is_matrix = npy.shape.size() == 2 && npy.shape[1] == columns;
  const bool is_single_column = npy.shape.size() == 1 && columns == 1;
  if (!(is_matrix || is_single_column) || npy.shape[0] == 0) {
    throw DataError(
        "{}: the shape is {}, but must be (rows, {}) with at least one row. Check that it is the "
        "right file.",
        path, format_npy_shape(npy.shape), columns);
  }
  return {std::move(npy.file), npy.data_offset, columns * npy.item_bytes};
}

int64_t load_integer(const std::byte* row, int64_t column, bool wide) {
  const auto load = [&]<class Integer>(Integer value) {
    std::memcpy(&value, row + column * sizeof value, sizeof value);
    return value;
  };
  return wide ? load(int64_t{}) : load(int32_t{});
}

/// The three files of one stem.
class NpyShard {
 public:
  explicit NpyShard(const Path& stem)
      : stem_(stem.string()),
        dense_(map_npy_matrix(file(kDenseSuffix), kCriteoDense, {"<f4"})),
        sparse_(map_npy_matrix(file(kSparseSuffix), kCriteoSparse, {"<i8", "<i4"})),
        labels_(map_npy_matrix(file(kLabelsSuffix), 1, {"<i4", "<i8"})) {
    if (sparse_.rows() == rows() && labels_.rows() == rows()) return;
    throw DataError(
        "{} has {} rows, {} has {} and {} has {}. They must describe the same samples: preprocess "
        "or copy them again.",
        file(kDenseSuffix), format_count(rows()), file(kSparseSuffix), format_count(sparse_.rows()),
        file(kLabelsSuffix), format_count(labels_.rows()));
  }

  int64_t rows() const { return dense_.rows(); }
  const std::byte* ids(int64_t row) const { return sparse_.row(row); }
  bool has_wide_ids() const { return sparse_.row_bytes() == kCriteoSparse * sizeof(int64_t); }

  /// TorchRec's older scripts cast ids to int32, which makes half of them negative.
  std::string id_form() const {
    for (int64_t i = 0; i < std::min<int64_t>(rows(), 256) * kCriteoSparse; ++i) {
      if (load_integer(ids(0), i, has_wide_ids()) < 0) return "npy with wrapped ids";
    }
    return "npy";
  }

  void prefetch(int64_t row) const {
    for (const MappedRows* part : {&dense_, &sparse_, &labels_}) part->prefetch(row);
  }

  void scanned(int64_t first, int64_t end) const {
    for (const MappedRows* part : {&dense_, &sparse_, &labels_}) part->scanned(first, end);
  }

  void read_dense(int64_t row, float* values) const {
    std::memcpy(values, dense_.row(row), kCriteoDense * sizeof(float));
    for (int64_t column = 0; column < kCriteoDense; ++column) {
      if (std::isfinite(values[column])) continue;
      throw DataError(
          "{}: row {} (from 0), column {}: the value is {}, which would ruin training. The usual "
          "cause is ln(x + 3) of a count of -3 or less. Replace such values with 0, as "
          "numpy.nan_to_num(dense, neginf=0) does, or train from the raw text with --train_data.",
          file(kDenseSuffix), row, criteo_schema().dense[column], values[column]);
    }
  }

  float label(int64_t row) const {
    const int64_t value = load_integer(labels_.row(row), 0, labels_.row_bytes() == sizeof(int64_t));
    if (value == 0 || value == 1) return value;
    throw DataError(
        "{}: row {} (from 0), column label: {} is not 0 or 1. Use labelled data; preprocessing "
        "writes -1 for a Kaggle file that has \"test\" in its path.",
        file(kLabelsSuffix), row, value);
  }

 private:
  std::string file(std::string_view suffix) const { return stem_ + std::string(suffix); }

  std::string stem_;
  MappedRows dense_;
  MappedRows sparse_;
  MappedRows labels_;
};

/// The rows [first, end) of a shard.
struct ShardRange {
  std::shared_ptr<const NpyShard> shard;
  int64_t first;
  int64_t end;
};

/// Ranges of shards, end to end.
class NpySplit final : public CriteoDataset {
 public:
  NpySplit(std::vector<ShardRange> ranges, std::string description)
      : CriteoDataset(starts_of(ranges).back(), std::move(description)),
        ranges_(std::move(ranges)),
        starts_(starts_of(ranges_)) {}

  std::string id_form() const override { return ranges_.front().shard->id_form(); }

  void read(std::span<const int64_t> rows, Batch& batch) const override {
    const int64_t count = std::ssize(rows);
    shape_batch(count, batch);
    std::array<const std::byte*, kTileRows> ids{};
    std::array<bool, kTileRows> wide{};
    for (int64_t first = 0; first < count; first += kTileRows) {
      const int64_t size = std::min(kTileRows, count - first);
      std::array<Place, kTileRows> places{};
      for (int64_t i = 0; i < size; ++i) {
        places[i] = locate(rows[first + i]);
        places[i].shard->prefetch(places[i].row);
      }
      for (int64_t i = 0; i < size; ++i) {
        const auto [shard, row] = places[i];
        shard->read_dense(row, &batch.dense[(first + i) * kCriteoDense]);
        batch.labels[first + i] = shard->label(row);
        ids[i] = shard->ids(row);
        wide[i] = shard->has_wide_ids();
      }
      for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
        int64_t* out = &batch.ids[feature * count + first];
        for (int64_t i = 0; i < size; ++i) out[i] = load_integer(ids[i], feature, wide[i]);
      }
    }
    if (is_scan(rows)) scanned(rows.front(), rows.back() + 1);
  }

 private:
  struct Place {
    const NpyShard* shard;
    int64_t row;
  };

  static std::vector<int64_t> starts_of(const std::vector<ShardRange>& ranges) {
    std::vector<int64_t> starts = {0};
    for (const ShardRange& range : ranges)
      starts.push_back(starts.back() + range.end - range.first);
    return starts;
  }

  Place locate(int64_t row) const {
    const int64_t i = std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
    return {ranges_[i].shard.get(), ranges_[i].first + row - starts_[i]};
  }

  void scanned(int64_t first, int64_t end) const {
    for (size_t i = 0; i < ranges_.size(); ++i) {
      const int64_t from = std::max(first, starts_[i]);
      const int64_t to = std::min(end, starts_[i + 1]);
      const int64_t shift = ranges_[i].first - starts_[i];
      if (from < to) ranges_[i].shard->scanned(from + shift, to + shift);
    }
  }

  std::vector<ShardRange> ranges_;
  std::vector<int64_t> starts_;  ///< Each range's first row in the split, then the row count.
};

ShardRange open_shard(const Path& stem) {
  auto shard = std::make_shared<const NpyShard>(stem);
  const int64_t rows = shard->rows();
  return {std::move(shard), 0, rows};
}

/// The first half takes the odd row.
std::pair<ShardRange, ShardRange> halve_shard(const ShardRange& whole, const Path& stem) {
  if (whole.end < 2) {
    throw DataError("{}{}: a single row cannot be halved for evaluation. Give more rows.",
                    stem.native(), kDenseSuffix);
  }
  const int64_t middle = ceil_div(whole.end, 2);
  return {{whole.shard, 0, middle}, {whole.shard, middle, whole.end}};
}

/// The days that have any of their three files.
std::set<int64_t> days_present(const Path& directory) {
  std::set<int64_t> days;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::string name = entry.path().filename();
    constexpr std::string_view kPrefix = "day_";
    if (!name.starts_with(kPrefix)) continue;
    uint32_t day = 0;
    const auto parsed = std::from_chars(&name[kPrefix.size()], name.data() + name.size(), day);
    const std::string_view suffix = parsed.ptr;
    if (parsed.ec != std::errc{}) continue;
    if (suffix == kDenseSuffix || suffix == kSparseSuffix || suffix == kLabelsSuffix) {
      days.insert(day);
    }
  }
  if (error) {
    throw DataError("{}: cannot list it: {}. Give the directory that holds day_0_dense.npy.",
                    directory.native(), error.message());
  }
  return days;
}

Splits open_terabyte_days(const Path& directory) {
  const std::set<int64_t> days = days_present(directory);
  if (days.size() < 2) {
    throw DataError(
        "{}: at least two days are needed, each as day_N_dense.npy, day_N_sparse.npy and "
        "day_N_labels.npy, but the directory has {}. Check the path; for train_*.npy files, add "
        "--dataset_name criteo_kaggle.",
        directory.native(), days.size());
  }
  const int64_t last = *days.rbegin();
  const auto stem = [&](int64_t day) { return directory / fmt::format("day_{}", day); };
  std::vector<ShardRange> train;
  for (int64_t day = 0; day < last; ++day) {
    if (!days.contains(day)) {
      throw DataError(
          "{}: there are files for day_{} but none for day_{}. Add that day, or number the days "
          "from 0 without gaps.",
          directory.native(), last, day);
    }
    train.push_back(open_shard(stem(day)));
  }
  const auto [val, test] = halve_shard(open_shard(stem(last)), stem(last));

  constexpr size_t kAllDays = 24;
  std::string note = days.size() == kAllDays ? ""
                                             : fmt::format(" ({} days found; the full log has {})",
                                                           days.size(), kAllDays);
  for (int64_t day = 0; day < last; ++day) {
    if (train[day].shard->id_form() == val.shard->id_form()) continue;
    note += fmt::format(
        " (only one of days {} and {} has negative ids: if it was cast to int32, one id gets "
        "different rows in them, so preprocess all days alike)",
        day, last);
    break;
  }
  const auto split = [&](std::vector<ShardRange> ranges, const std::string& part) {
    return std::make_unique<NpySplit>(
        std::move(ranges), fmt::format("Criteo .npy in {}, {}{}", directory.native(), part, note));
  };
  return {split(std::move(train), last == 1 ? "day 0" : fmt::format("days 0 to {}", last - 1)),
          split({val}, fmt::format("first half of day {}", last)),
          split({test}, fmt::format("second half of day {}", last))};
}

Splits open_kaggle_train(const Path& directory) {
  const Path stem = directory / "train";
  const ShardRange all = open_shard(stem);
  const ShardRange second_half = halve_shard(all, stem).second;
  const auto split = [&](const ShardRange& range, std::string_view part) {
    return std::make_unique<NpySplit>(
        std::vector{range}, fmt::format("Criteo Kaggle .npy in {}, {}", directory.native(), part));
  };
  constexpr std::string_view kEvaluated =
      "second half of train (these rows are also trained on, so the AUC is inflated)";
  return {split(all, "all of train"), split(second_half, kEvaluated),
          split(second_half, kEvaluated)};
}

}  // namespace

Splits open_criteo_npy(const Path& directory, CriteoLayout layout) {
  return layout == CriteoLayout::kTerabyte ? open_terabyte_days(directory)
                                           : open_kaggle_train(directory);
}

}  // namespace hotrow
