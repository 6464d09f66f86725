#include "data/criteo/criteo_npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/portable.h"
#include "base/text.h"
#include "data/criteo/mapped_split.h"
#include "data/criteo/npy.h"
#include "data/criteo/npz.h"
#include "data/criteo/prepared_record.h"

namespace hotrow {
namespace {

constexpr std::string_view kDenseSuffix = "_dense.npy";
constexpr std::string_view kSparseSuffix = "_sparse.npy";
constexpr std::string_view kBagsSuffix = "_sparse_multi_hot.npz";
constexpr std::string_view kLabelsSuffix = "_labels.npy";
constexpr int64_t kAnyColumns = 0;

using Dtypes = std::initializer_list<std::string_view>;

/// The array that is `part` of `file`.
StoredColumn npy_column(const std::string& name, std::shared_ptr<const MappedFile> file,
                        std::string_view part, int64_t columns, Dtypes dtypes) {
  const NpyArray npy = parse_npy(name, part);
  if (std::ranges::find(dtypes, npy.dtype) == dtypes.end()) {
    throw DataError("{}: the type is {}, but must be {}. Convert it with astype('{}').", name,
                    npy.dtype, fmt::join(dtypes.begin(), dtypes.end(), " or "), *dtypes.begin());
  }
  const int64_t width = npy.shape.size() == 2 ? npy.shape[1] : npy.shape.size() == 1;
  if (width == 0 || npy.shape[0] == 0 || (columns != kAnyColumns && width != columns)) {
    throw DataError(
        "{}: the shape is {}, but must be (rows, {}) with at least one row. Check that it is the "
        "right file.",
        name, format_npy_shape(npy.shape),
        columns == kAnyColumns ? "bag size" : std::to_string(columns));
  }
  StoredType type = npy.item_bytes == 8 ? StoredType::kInt64 : StoredType::kInt32;
  if (npy.dtype == "<f4") type = StoredType::kFloat32;
  return {name, std::make_shared<MappedRows>(std::move(file), npy.values, width * npy.item_bytes),
          type, width};
}

StoredColumn npy_column(const std::string& path, int64_t columns, Dtypes dtypes) {
  const auto file = std::make_shared<const MappedFile>(File::open(path));
  return npy_column(path, file, file->text(), columns, dtypes);
}

void map_one_hot_ids(const std::string& path, StoredShard& shard) {
  StoredColumn ids = npy_column(path, kCriteoSparse, {"<i8", "<i4"});
  ids.width = 1;
  for (StoredColumn& bags : shard.bags) {
    bags = ids;
    ids.offset += ids.rows->row_bytes() / kCriteoSparse;
  }
}

void map_multi_hot_ids(const std::string& path, StoredShard& shard) {
  const auto file = std::make_shared<const MappedFile>(File::open(path));
  const auto members = parse_npz(path, file->text());
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    const std::string name = fmt::format("{}.npy", feature);
    if (!members.contains(name) || members.size() != kCriteoSparse) {
      throw DataError(
          "{}: the archive has {} members{}, but must have 0.npy to 25.npy. Check that it is the "
          "right file.",
          path, members.size(), members.contains(name) ? "" : " and no " + name);
    }
    shard.bags[feature] = npy_column(fmt::format("{}, member {}", path, name), file,
                                     members.at(name), kAnyColumns, {"<i4", "<i8"});
  }
}

/// The first half takes the odd row.
std::pair<ShardRange, ShardRange> halve_shard(const ShardRange& whole) {
  if (whole.end < 2) {
    throw DataError(
        "{}: a single row cannot be split into validation and test data. Give more rows.",
        whole.shard->dense.file);
  }
  const int64_t middle = ceil_div(whole.end, 2);
  return {{whole.shard, 0, middle}, {whole.shard, middle, whole.end}};
}

/// A directory of three files for each stem.
class NpyDirectory {
 public:
  NpyDirectory(Path directory, std::string_view ids_suffix)
      : directory_(std::move(directory)), ids_suffix_(ids_suffix) {}

  Splits open(CriteoLayout layout) const {
    refuse_unfinished(directory_);
    if (const auto record = read_prepared_record(directory_)) return open_prepared(*record);
    return layout == CriteoLayout::kTerabyte ? open_terabyte_days() : open_kaggle_train();
  }

  std::unique_ptr<Dataset> open_day(const std::string& stem) const {
    refuse_unfinished(directory_);
    const auto record = read_prepared_record(directory_);
    const bool is_listed =
        record && std::ranges::count(record->files, stem + std::string(kDenseSuffix)) > 0;
    return split({open_stem(stem)}, stem, "Criteo", is_listed ? record->id_numbering : "");
  }

 private:
  bool is_multi_hot() const { return ids_suffix_ == kBagsSuffix; }

  ShardRange open_stem(const std::string& stem) const {
    const auto file = [&](std::string_view suffix) {
      return (directory_ / stem += suffix).string();
    };
    StoredShard shard{.dense = npy_column(file(kDenseSuffix), kCriteoDense, {"<f4"})};
    (is_multi_hot() ? map_multi_hot_ids : map_one_hot_ids)(file(ids_suffix_), shard);
    shard.labels = npy_column(file(kLabelsSuffix), 1, {"<i4", "<i8"});
    return whole_shard(std::move(shard));
  }

  std::unique_ptr<Dataset> split(std::vector<ShardRange> ranges, std::string_view part,
                                 std::string_view log = "Criteo",
                                 const std::string& id_numbering = "") const {
    const bool wrapped = ranges.front().shard->has_wrapped_ids();
    return join_shards(
        std::move(ranges),
        fmt::format("{} {} in {}, {}", log, is_multi_hot() ? "multi-hot .npz" : ".npy",
                    directory_.native(), part),
        wrapped ? "npy with wrapped ids" : "npy", id_numbering);
  }

  /// The days that have any of their three files.
  std::set<int64_t> days_present() const {
    std::set<int64_t> days;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(directory_, error)) {
      const std::string name = entry.path().filename();
      constexpr std::string_view kPrefix = "day_";
      if (!name.starts_with(kPrefix)) continue;
      uint32_t day = 0;
      const auto parsed = std::from_chars(&name[kPrefix.size()], name.data() + name.size(), day);
      const std::string_view suffix = parsed.ptr;
      if (parsed.ec != std::errc{}) continue;
      if (suffix == kDenseSuffix || suffix == ids_suffix_ || suffix == kLabelsSuffix) {
        days.insert(day);
      }
    }
    if (error) {
      throw DataError("{}: cannot list it: {}. Give the directory that holds day_0_dense.npy.",
                      directory_.native(), error.message());
    }
    return days;
  }

  Splits open_terabyte_days() const {
    const std::set<int64_t> days = days_present();
    if (days.size() < 2) {
      throw DataError(
          "{}: at least two days are needed, each as day_N_dense.npy, day_N{} and "
          "day_N_labels.npy, but the directory has {}. Check the path; for train_*.npy files, add "
          "--dataset_name criteo_kaggle.",
          directory_.native(), ids_suffix_, days.size());
    }
    const int64_t last = *days.rbegin();
    std::vector<ShardRange> train;
    for (int64_t day = 0; day < last; ++day) {
      if (!days.contains(day)) {
        throw DataError(
            "{}: there are files for day_{} but none for day_{}. Add that day, or number the days "
            "from 0 without gaps.",
            directory_.native(), last, day);
      }
      train.push_back(open_stem(fmt::format("day_{}", day)));
    }
    const auto [val, test] = halve_shard(open_stem(fmt::format("day_{}", last)));

    constexpr size_t kAllDays = 24;
    std::string note;
    if (days.size() != kAllDays) {
      note = fmt::format(" ({} days found; the full log has {})", days.size(), kAllDays);
    }
    for (int64_t day = 0; day < last; ++day) {
      if (train[day].shard->has_wrapped_ids() == val.shard->has_wrapped_ids()) continue;
      note += fmt::format(
          " (only one of days {} and {} has negative ids: if it was cast to int32, one id gets "
          "different rows in them, so preprocess all days alike)",
          day, last);
      break;
    }
    const std::string first_days = last == 1 ? "day 0" : fmt::format("days 0 to {}", last - 1);
    return {split(std::move(train), first_days + note),
            split({val}, fmt::format("first half of day {}{}", last, note)),
            split({test}, fmt::format("second half of day {}{}", last, note))};
  }

  Splits open_kaggle_train() const {
    const ShardRange all = open_stem("train");
    const ShardRange second_half = halve_shard(all).second;
    constexpr std::string_view kLog = "Criteo Kaggle";
    constexpr std::string_view kEvaluated =
        "second half of train (these rows are also trained on, so the AUC is inflated)";
    return {split({all}, "all of train", kLog), split({second_half}, kEvaluated, kLog),
            split({second_half}, kEvaluated, kLog)};
  }

  Splits open_prepared(const PreparedRecord& record) const {
    if (record.layout != (is_multi_hot() ? "npz" : "npy")) {
      throw DataError(
          "{}: it was prepared in the layout {}. Give npy to --in_memory_binary_criteo_path, npz "
          "to --synthetic_multi_hot_criteo_path and the others to --binary_path.",
          directory_.native(), quote(record.layout));
    }
    std::vector<ShardRange> days;
    for (size_t i = 0; i < record.stems.size(); ++i) {
      const ShardRange& day = days.emplace_back(open_stem(record.stems[i]));
      if (day.end == record.stem_rows[i]) continue;
      throw DataError(
          "{} has {} rows, but {} beside it says {}. Prepare the data again, or remove that "
          "record to split the days as TorchRec does.",
          day.shard->dense.file, format_count(day.end), kPreparedRecordName,
          format_count(record.stem_rows[i]));
    }
    auto day = days.begin();
    const auto take = [&](int64_t rows, std::string_view part) {
      std::vector<ShardRange> ranges;
      while (rows > 0) {
        const int64_t taken = std::min(rows, day->end - day->first);
        ranges.push_back({day->shard, day->first, day->first + taken});
        rows -= taken;
        day->first += taken;
        if (day->first == day->end) ++day;
      }
      return split(std::move(ranges), fmt::format("as prepared for {}", part), "Criteo",
                   record.id_numbering);
    };
    return {take(record.train_rows, "training"), take(record.val_rows, "validation"),
            take(record.test_rows, "the test")};
  }

  Path directory_;
  std::string_view ids_suffix_;
};

}  // namespace

Splits open_criteo_npy(const Path& directory, CriteoLayout layout) {
  return NpyDirectory(directory, kSparseSuffix).open(layout);
}

std::optional<Path> numpy_stem_of(const Path& file) {
  const std::string& name = file.native();
  for (const std::string_view suffix : {kDenseSuffix, kSparseSuffix, kBagsSuffix, kLabelsSuffix}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return std::nullopt;
}

std::unique_ptr<Dataset> open_numpy_stem(const Path& stem, bool wants_bags) {
  const bool has_bags = exists(Path(stem) += kBagsSuffix);
  const bool reads_bags = has_bags && (wants_bags || !exists(Path(stem) += kSparseSuffix));
  return NpyDirectory(stem.has_parent_path() ? stem.parent_path() : ".",
                      reads_bags ? kBagsSuffix : kSparseSuffix)
      .open_day(stem.filename());
}

Splits open_criteo_npz(const Path& directory, CriteoLayout layout) {
  return NpyDirectory(directory, kBagsSuffix).open(layout);
}

}  // namespace hotrow
