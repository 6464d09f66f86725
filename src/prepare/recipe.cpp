#include "prepare/recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/portable.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kDaysOfFullLog = 24;
constexpr double kHoldoutOfFewerDays = 0.2;
constexpr int64_t kLargestPreparedBag = 1 << 12;

void check_per_feature(const char* flag, const std::optional<std::vector<int64_t>>& values,
                       int64_t most) {
  if (!values) return;
  if (values->size() != kCriteoSparse) {
    throw OptionError("--{} has {} values, but Criteo has {} sparse features. Give one each.", flag,
                      values->size(), kCriteoSparse);
  }
  if (std::ranges::max(*values) <= most) return;
  throw OptionError("--{} has {}. Use at most {}.", flag, std::ranges::max(*values), most);
}

}  // namespace

void check_prepare_options(const PrepareOptions& options) {
  const auto refuse_if = [](bool is_wrong, const char* message) {
    if (is_wrong) throw OptionError("{}", message);
  };
  const PreparedLayout layout = options.layout;
  const bool is_multi_hot = options.multi_hot_sizes.has_value();
  refuse_if(options.input_dir.has_value() == !options.input_files.empty(),
            "Give either --input_dir, which holds day_N or train.txt, or --input_files.");
  refuse_if(!options.output_dir, "There is no --output_dir. Give one.");
  refuse_if(options.is_kaggle && !options.input_dir,
            "--dataset_name picks the files of --input_dir. Leave it out with --input_files.");
  check_per_feature("num_embeddings_per_feature", options.table_rows, int64_t{1} << 31);
  check_per_feature("multi_hot_sizes", options.multi_hot_sizes, kLargestPreparedBag);
  refuse_if(layout == PreparedLayout::kNpz && !is_multi_hot,
            "--layout npz holds multi-hot bags. Give --multi_hot_sizes, or use --layout npy.");
  refuse_if(is_multi_hot && layout != PreparedLayout::kNpz && layout != PreparedLayout::kRaw,
            "Only --layout npz and raw hold multi-hot bags. Use one of those, or give "
            "--multi_hot_sizes to `hotrow train`, which expands ids as it reads them.");
  refuse_if(options.multi_hot_distribution && !is_multi_hot,
            "--multi_hot_distribution_type needs --multi_hot_sizes. Give both or neither.");
  refuse_if(!options.contiguous_ids && options.frequency_threshold > 1,
            "--frequency_threshold renumbers ids, which --contiguous_ids=false forbids. Give one.");
  refuse_if(!options.contiguous_ids && !options.table_rows && layout != PreparedLayout::kNpy,
            "Raw ids do not fit this layout's int32. Give --num_embeddings_per_feature, or leave "
            "out --contiguous_ids=false.");
  refuse_if(options.holdout == 0.0,
            "--holdout 0 leaves no rows for the test or for validation, which every layout has. "
            "Give a small share, such as 0.001.");
  refuse_if(options.seed && !options.shuffle,
            "--random_seed is for the shuffle, which --shuffle=false turns off. Give one.");
}

Recipe::Recipe(const PrepareOptions& options, const std::vector<RawLog>& logs)
    : holdout(
          options.holdout.value_or(std::ssize(logs) >= kDaysOfFullLog ? 1 : kHoldoutOfFewerDays)) {
  if (holdout == 1 && std::ranges::count(logs, true, &RawLog::has_labels) == 1) {
    throw OptionError("--holdout 1 leaves none of {} for training. Give less, or more files.",
                      logs.front().path.native());
  }
  const auto list = [](const std::optional<std::vector<int64_t>>& values) {
    return values ? fmt::format("{}", fmt::join(*values, ",")) : "none";
  };
  for (const RawLog& log : logs) {
    // Not --skip_bad_rows: a file that was parsed without it need not be parsed again.
    parsed.push_back({log.stem, log.identity});
    numbered.push_back(log.identity);
  }
  numbered.push_back(fmt::format("contiguous_ids={}", options.contiguous_ids));
  numbered.push_back(fmt::format("frequency_threshold={}", options.frequency_threshold));

  shuffled = numbered;
  shuffled.push_back(fmt::format("shuffle={}", options.shuffle));
  shuffled.push_back(fmt::format("random_seed={}", options.seed.value_or(0)));
  shuffled.push_back(fmt::format("holdout={}", holdout));

  written = shuffled;
  written.push_back(fmt::format("skip_bad_rows={}", options.skip_bad_rows));
  written.push_back(fmt::format("layout={}", options.layout_name()));
  written.push_back("num_embeddings_per_feature=" + list(options.table_rows));
  written.push_back("multi_hot_sizes=" + list(options.multi_hot_sizes));
  written.push_back(fmt::format(
      "multi_hot_distribution_type={}",
      options.multi_hot_distribution == MultiHotDistribution::kPareto ? "pareto" : "uniform"));
}

std::vector<NamedRows> split_days(std::span<const NamedRows> days, double holdout) {
  const NamedRows& last = days.back();
  const int64_t held = std::llround(holdout * static_cast<double>(last.rows()));
  const int64_t train_end = last.end - held;
  if (held < 2 || train_end == 0) {
    throw DataError(
        "{} has {} rows, and --holdout {} of them leaves no rows for {}. Change --holdout, or give "
        "more rows.",
        last.name, format_count(last.rows()), holdout, held < 2 ? "the test" : "training");
  }
  const int64_t val_end = train_end + ceil_div(held, 2);
  return {{"train", 0, train_end}, {"validation", train_end, val_end}, {"test", val_end, last.end}};
}

}  // namespace hotrow
