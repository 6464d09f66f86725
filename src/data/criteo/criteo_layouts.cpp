#include "data/criteo/criteo_layouts.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "data/criteo/criteo_parquet.h"
#include "data/criteo/criteo_records.h"
#include "data/criteo/prepared_record.h"
#include "data/folders/paths.h"

namespace hotrow {
namespace {

constexpr std::string_view kRawSuffix = "_data.bin";

bool is_split_binary(const Path& directory) {
  std::error_code absent;
  return std::filesystem::exists(directory / "label.bin", absent) ||
         std::filesystem::exists(directory / "numerical.bin", absent);
}

/// NVTabular leaves _metadata and other files beside them.
std::vector<Path> parquet_files_in(const Path& directory) {
  std::error_code error;
  if (!std::filesystem::is_directory(directory, error)) return {};
  const auto is_parquet = [](const Path& path) { return path.extension() == ".parquet"; };
  if (std::ranges::none_of(std::filesystem::directory_iterator(directory, error), is_parquet))
    return {};
  std::vector<Path> files = files_in(directory);
  std::erase_if(files, std::not_fn(is_parquet));
  return files;
}

bool is_stored_split(const Path& path) {
  return is_criteo_binary(path) || !parquet_files_in(path).empty();
}

/// The split called one of `names` that lies beside `train` and is of its kind.
std::optional<Path> split_beside(const Path& train, std::initializer_list<const char*> names) {
  const std::string name = train.filename();
  if (!name.starts_with("train")) return std::nullopt;
  for (const char* other : names) {
    Path path = train.parent_path() / (other + name.substr(std::string_view("train").size()));
    if (std::error_code absent; std::filesystem::exists(path, absent)) return path;
  }
  return std::nullopt;
}

std::optional<Path> validation_beside(const Path& train) {
  return split_beside(train, {"validation", "val", "valid"});
}

/// `prepared` is the record of the files, if they have one.
std::unique_ptr<Dataset> open_parquet_files(const std::vector<Path>& files, const Path& place,
                                            const std::optional<PreparedSplit>& prepared,
                                            const LayoutOptions& options) {
  const File cache = options.provide_cache([&](const Path& directory, const RowProgress& progress) {
    return cache_criteo_parquet(files, directory, progress);
  });
  return join_shards({map_raw_records(cache, std::vector<int64_t>(kCriteoSparse, 1))},
                     fmt::format("Criteo Parquet in {} ({} file{})", place.native(), files.size(),
                                 files.size() == 1 ? "" : "s"),
                     "npy", prepared ? prepared->record.id_numbering : "");
}

std::unique_ptr<Dataset> open_stored_split(const std::optional<Path>& path,
                                           const LayoutOptions& options) {
  if (!path) return nullptr;
  if (is_criteo_binary(*path)) return open_criteo_binary({*path}, options);
  const std::vector<Path> files = parquet_files_in(*path);
  if (files.empty()) {
    throw DataError("{}: it holds neither label.bin nor .parquet files. Fill it, or remove it.",
                    path->native());
  }
  const auto prepared = PreparedSplit::find(*path);
  for (const Path& file : files) {
    if (!prepared || std::ranges::count(prepared->file_names, file.filename().string()) > 0)
      continue;
    throw DataError(
        "{}: {} does not list this file. Move it away, or remove that record to read it too.",
        file.native(), prepared->record_path.native());
  }
  auto data = open_parquet_files(files, *path, prepared, options);
  if (prepared) prepared->check_rows(data->rows());
  return data;
}

}  // namespace

Path training_split_of(const Path& binary_path) {
  Path path = binary_path.has_filename() ? binary_path : binary_path.parent_path();
  if (path.filename() == "." || path.filename() == "..") path = std::filesystem::canonical(path);
  refuse_unfinished(path);
  const Path raw = path / ("train" + std::string(kRawSuffix));
  const Path nvt = path / "criteo_binary/split/train";
  std::vector<Path> places = {path, path / "train", raw, nvt};
  // With a record, the user's other files in the directory are not looked at.
  if (const auto record = read_prepared_record(path)) {
    places.clear();
    if (record->layout == "raw") places = {raw};
    if (record->layout == "nvt") places = {nvt};
    if (record->layout == "parquet" || record->layout == "split_binary") places = {path / "train"};
  }
  for (const Path& split : places) {
    if (is_stored_split(split)) return split;
  }
  if (const std::string option = train_option_for(path);
      !option.empty() && !option.starts_with("--binary_path")) {
    throw DataError("{}: it holds NumPy files, which --binary_path does not read. Give {}.",
                    binary_path.native(), option);
  }
  throw DataError(
      "{}: {}. --binary_path takes a directory that holds train/label.bin, train/*.parquet or "
      "train_data.bin; `hotrow prepare` makes one.",
      binary_path.native(),
      std::filesystem::exists(path) ? "no prepared data is there" : "it does not exist");
}

Splits open_binary_path(const Path& path, const LayoutOptions& options) {
  const Path train = training_split_of(path);
  // The small ones first, so that a fault in them does not wait for a long decoding.
  auto val = open_stored_split(validation_beside(train), options);
  auto test = open_stored_split(split_beside(train, {"test"}), options);
  return {open_stored_split(train, options), std::move(val), std::move(test)};
}

bool is_criteo_binary(const Path& path) {
  std::error_code absent;
  return is_split_binary(path) ||
         (path.extension() == ".bin" && std::filesystem::is_regular_file(path, absent));
}

std::unique_ptr<Dataset> open_criteo_binary(const std::vector<Path>& paths,
                                            const LayoutOptions& options) {
  std::vector<ShardRange> shards;
  const auto holds_counts = [](const ShardRange& range) {
    return range.shard->dense.type == StoredType::kCount;
  };
  std::string numbering;
  for (const Path& path : paths) {
    if (!is_criteo_binary(path)) {
      throw DataError(
          "{} is neither a .bin file nor a split-binary directory, as the other data is. Give data "
          "of one kind.",
          path.native());
    }
    if (const std::string name = path.filename();
        is_split_binary(absolute(path).parent_path()) &&
        (name == "label.bin" || name == "numerical.bin" || name.starts_with("cat_"))) {
      throw DataError("{} is one column of a split-binary directory. Give that directory.",
                      path.native());
    }
    shards.push_back(is_split_binary(path)
                         ? open_split_binary(path)
                         : open_raw_records(path, options.multi_hot_sizes, options.sizes_remedy));
    if (const auto prepared = PreparedSplit::find(path)) {
      prepared->check_rows(shards.back().end);
      const std::string& own = prepared->record.id_numbering;
      if (numbering.empty()) numbering = own;
      if (!own.empty() && own != numbering) {
        throw DataError(
            "{}: its ids are numbered in another way than those of the files before it. Give all "
            "the logs to one `hotrow prepare`.",
            path.native());
      }
    }
    if (holds_counts(shards.back()) != holds_counts(shards.front())) {
      throw DataError(
          "{} has {} as dense values, unlike {}. Give files that were prepared in one way.",
          path.native(), holds_counts(shards.back()) ? "counts" : "floats", paths.front().native());
    }
  }
  std::string description = fmt::format(
      "Criteo {} in {}", is_split_binary(paths.front()) ? "split-binary" : "raw records",
      paths.front().native());
  if (paths.size() > 1) description += fmt::format(" and {} more", paths.size() - 1);
  if (holds_counts(shards.front()))
    description += " (dense values are counts, so the model sees ln(x + 1))";
  const bool wrapped = shards.front().shard->has_wrapped_ids();
  return join_shards(std::move(shards), description, wrapped ? "npy with wrapped ids" : "npy",
                     numbering);
}

std::unique_ptr<Dataset> open_split_of(const Path& directory, Split split,
                                       const LayoutOptions& options) {
  if (const std::string layout = layout_of(directory); layout == "npy" || layout == "npz") {
    const CriteoLayout days =
        exists(directory / "day_0_dense.npy") ? CriteoLayout::kTerabyte : CriteoLayout::kKaggle;
    Splits all = (layout == "npy" ? open_criteo_npy : open_criteo_npz)(directory, days);
    if (split == Split::kTrain) return std::move(all.train);
    return std::move(split == Split::kVal ? all.val : all.test);
  }
  refuse_unfinished(directory);
  Path train;
  try {
    train = training_split_of(directory);
  } catch (const DataError&) {
    throw DataError(
        "{} is not a directory with the splits of prepared data. Give one, such as the "
        "--output_dir of `hotrow prepare`, or leave --split out.",
        directory.native());
  }
  if (split == Split::kTrain) return open_stored_split(train, options);
  const auto path = split == Split::kVal ? validation_beside(train) : split_beside(train, {"test"});
  if (path) return open_stored_split(path, options);
  throw DataError("There is no {} split beside {}. Choose another --split.",
                  split == Split::kVal ? "validation" : "test", train.native());
}

std::unique_ptr<Dataset> open_prepared_file(const Path& path, const LayoutOptions& options) {
  if (is_criteo_binary(path)) return open_criteo_binary({path}, options);
  if (const auto stem = numpy_stem_of(path))
    return open_numpy_stem(*stem, !options.multi_hot_sizes.empty());
  if (path.extension() == ".npy" || path.extension() == ".npz") {
    throw DataError(
        "{}: this is not one of a day's files, such as day_0_dense.npy. Give one of those, and the "
        "other two are found beside it.",
        path.native());
  }
  if (path.extension() != ".parquet") return nullptr;
  return open_parquet_files({path}, path, PreparedSplit::find(absolute(path).parent_path()),
                            options);
}

bool holds_expanded_bags(const Path& split, const LayoutOptions& options) {
  if (!is_criteo_binary(split) || is_split_binary(split)) return false;
  const ShardRange records = open_raw_records(split, options.multi_hot_sizes);
  return std::ranges::any_of(records.shard->bags, [](const auto& bags) { return bags.width > 1; });
}

}  // namespace hotrow
