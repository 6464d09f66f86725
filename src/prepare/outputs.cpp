#include "prepare/outputs.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <numeric>

namespace hotrow {
namespace {

constexpr int64_t kParquetFileRows = 1 << 22;

/// One layout's files, in a directory of the output.
struct LayoutPart {
  PreparedLayout layout;
  std::string prefix;
};

std::vector<LayoutPart> parts_of(PreparedLayout layout) {
  if (layout != PreparedLayout::kNvt) return {{layout, ""}};
  return {{PreparedLayout::kParquet, "criteo_preproc/"},
          {PreparedLayout::kRaw, "criteo_binary/"},
          {PreparedLayout::kSplitBinary, "criteo_binary/split/"}};
}

void plan_parquet(const std::string& directory, const NamedRows& split,
                  std::vector<Output>& outputs) {
  for (int64_t first = split.first; first < split.end; first += kParquetFileRows) {
    const std::string name =
        fmt::format("{}/part_{:04}.parquet", directory, (first - split.first) / kParquetFileRows);
    outputs.push_back({{name, first, std::min(first + kParquetFileRows, split.end)},
                       [=](const auto& context) { return make_parquet_writer(context, name); }});
  }
}

/// A split's files are written a day's worth at a time, so that a kill loses no more.
void plan_binary(const std::string& name, auto* make_writer, const NamedRows& split,
                 const std::vector<NamedRows>& days, std::vector<Output>& outputs) {
  for (const NamedRows& day : days) {
    const int64_t first = std::max(day.first, split.first);
    const int64_t end = std::min(day.end, split.end);
    if (first >= end) continue;
    const bool is_directory = make_writer == make_split_binary_writer;
    outputs.push_back(
        {{fmt::format("{}{}{}", name, is_directory ? '/' : ' ', day.name), first, end},
         [=](const auto& context) { return make_writer(context, name, first - split.first); }});
  }
}

}  // namespace

std::vector<Output> plan_outputs(PreparedLayout layout, const std::vector<NamedRows>& days,
                                 const std::vector<NamedRows>& splits) {
  std::vector<Output> outputs;
  if (layout == PreparedLayout::kNpy || layout == PreparedLayout::kNpz) {
    for (const NamedRows& day : days) {
      outputs.push_back({day, [day](const WriterContext& context) {
                           return make_npy_writer(context, day.name, day.rows());
                         }});
    }
    return outputs;
  }
  for (const LayoutPart& part : parts_of(layout)) {
    for (const NamedRows& split : splits) {
      const std::string name = part.prefix + split.name;
      if (part.layout == PreparedLayout::kParquet) {
        plan_parquet(name, split, outputs);
      } else if (part.layout == PreparedLayout::kSplitBinary) {
        plan_binary(name, make_split_binary_writer, split, days, outputs);
      } else {
        // HugeCTR and nvt_preproc.sh name this one file differently.
        const bool is_val = layout == PreparedLayout::kRaw && split.name == "validation";
        plan_binary((is_val ? "val" : name) + "_data.bin", make_raw_writer, split, days, outputs);
      }
    }
  }
  return outputs;
}

int64_t output_bytes_per_row(const PrepareOptions& options) {
  int64_t id_words = kCriteoSparse;
  if (options.multi_hot_sizes) {
    id_words = std::reduce(options.multi_hot_sizes->begin(), options.multi_hot_sizes->end());
  } else if (!options.contiguous_ids && !options.table_rows) {
    id_words *= 2;
  }
  return std::ssize(parts_of(options.layout)) * (1 + kCriteoDense + id_words) * 4;
}

std::vector<Path> files_of_layout(PreparedLayout layout, const Path& directory) {
  std::vector<Path> found;
  const auto find = [&](const Path& place, std::initializer_list<const char*> patterns) {
    std::error_code absent;
    for (const Path& path :
         std::vector<Path>(std::filesystem::directory_iterator(place, absent), {})) {
      const auto matches = [&](const char* pattern) {
        return fnmatch(pattern, path.filename().c_str(), FNM_EXTMATCH) == 0;
      };
      if (std::ranges::any_of(patterns, matches)) found.push_back(path);
    }
  };
  for (const LayoutPart& part : parts_of(layout)) {
    const Path place = directory / part.prefix;
    if (part.layout == PreparedLayout::kNpy || part.layout == PreparedLayout::kNpz) {
      find(place, {"@(day_+([0-9])|train|test)_@(dense|labels).npy",
                   part.layout == PreparedLayout::kNpy
                       ? "@(day_+([0-9])|train|test)_sparse.npy"
                       : "@(day_+([0-9])|train|test)_sparse_multi_hot.npz"});
    } else if (part.layout == PreparedLayout::kRaw) {
      find(place, {"@(train|val|validation|test)_data.bin"});
    } else {
      for (const char* split : {"train", "validation", "test"}) {
        find(place / split, {"@(label|numerical).bin", part.layout == PreparedLayout::kParquet
                                                           ? "*.parquet"
                                                           : "cat_@(?(1)[0-9]|2[0-5]).bin"});
      }
    }
  }
  std::ranges::sort(found);
  return found;
}

bool may_be_written(PreparedLayout layout, const std::vector<std::string>& stems,
                    const Path& file) {
  const std::string name = file.filename();
  if (layout == PreparedLayout::kNpy || layout == PreparedLayout::kNpz) {
    return std::ranges::any_of(stems,
                               [&](const auto& stem) { return name.starts_with(stem + '_'); });
  }
  if (layout == PreparedLayout::kParquet || file.native().starts_with("criteo_preproc/")) {
    return fnmatch("part_[0-9][0-9][0-9][0-9].parquet", name.c_str(), 0) == 0;
  }
  return name != (layout == PreparedLayout::kRaw ? "validation_data.bin" : "val_data.bin");
}

}  // namespace hotrow
