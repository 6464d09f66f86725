#include "cli/prepare_command.h"

#include <limits>

#include "inputs/remote_inputs.h"
#include "prepare/prepare.h"

namespace hotrow {
namespace {

class ConsoleObserver final : public PrepareObserver {
 public:
  explicit ConsoleObserver(Console& console) : console_(console) {}

  void say(const std::string& line) override { console_.say("{}", line); }
  void begin_stage(const std::string& title, const std::string& unit) override {
    bar_.emplace(console_, title, unit);
  }
  void show(int64_t done, int64_t total) override {
    if (bar_->is_due()) bar_->show(done, total);
  }
  void end_stage(int64_t total) override { bar_->finish(total, total); }

 private:
  Console& console_;
  std::optional<ProgressBar> bar_;
};

void add_prepare_options(OptionTable& table, PrepareOptions& options) {
  table.group("Input: raw Criteo text, plain or as gzip or zstd");
  table.data_path("input_dir", options.input_dir,
                  "The directory that holds day_0, day_1 and so on, or Kaggle's train.txt [none]");
  table.paths(
      "input_files", options.input_files,
      "Files or globs of any name, instead of --input_dir. Each file counts as one day [none]");
  table.add("dataset_name", "criteo_1tb|criteo_kaggle",
            "Which data set to read from --input_dir: the day_N files, or Kaggle's train.txt "
            "[whichever is there]",
            [&options](const std::string& text) {
              // TorchRec's preprocessing and its trainer spell it differently.
              options.is_kaggle =
                  text != "criteo_1tb" &&
                  parse_choice<CriteoLayout>("dataset_name", text) == CriteoLayout::kKaggle;
            });
  table.flag("skip_bad_rows", options.skip_bad_rows,
             "Skip and count rows that cannot be read, instead of stopping with an error");

  table.group("Output");
  table.path("output_dir", options.output_dir,
             "The directory in which to write the prepared files and prepared.json [required]");
  table.choice<PreparedLayout>(
      "layout", options.layout,
      "The file format to write. nvt writes parquet, raw and split_binary together [npy]");
  table.flag("overwrite", options.overwrite, "Replace earlier prepared data in --output_dir");

  table.group("Ids");
  table.flag("contiguous_ids", options.contiguous_ids,
             "Renumber each feature's ids from 2 upwards, in order of first appearance [on]");
  table.integer("frequency_threshold", options.frequency_threshold,
                {0, std::numeric_limits<int32_t>::max()},
                "Replace ids that occur fewer times than this with the id 1 [0]");
  table.sizes("num_embeddings_per_feature", options.table_rows,
              "Take each sparse feature's ids modulo these 26 embedding table sizes [none]");
  table.sizes("multi_hot_sizes", options.multi_hot_sizes,
              "Expand each id to a bag of ids, with one bag size for each sparse feature. Only for "
              "the npz and raw layouts [none]");
  table.choice<MultiHotDistribution>(
      "multi_hot_distribution_type", options.multi_hot_distribution,
      "The distribution of the ids that --multi_hot_sizes adds to each bag [uniform]");

  table.group("Rows");
  table.flag("shuffle", options.shuffle, "Shuffle the training rows across all days [on]");
  table.integer("random_seed", options.seed, {0, std::numeric_limits<int64_t>::max()},
                "The random seed for the shuffle [0]");
  table.real("holdout", options.holdout, {0, 1},
             "The share of the last day to hold out for validation and test, above 0 [1 with 24 "
             "days or more, else 0.2]");

  table.group("Resources");
  table.add(
      "memory_budget", "SIZE",
      "The most memory that the whole process may use, at least 64MiB [half of what is available]",
      [&options](const std::string& text) {
        options.memory_budget = parse_size("memory_budget", text);
      });
  table.integer("threads", options.threads, {1, 4096},
                "The number of CPU threads. Fewer are used if --memory_budget is too small for "
                "them [all cores]");
  table.path("temp_dir", options.temp_dir, "The directory for temporary files [--output_dir]");
}

}  // namespace

int run_prepare(const Call& call) {
  PrepareOptions options;
  OptionTable table;
  add_prepare_options(table, options);
  table.flag("print_progress", call.console.shows_progress, "Show progress bars [on]");
  if (!call.parse(table)) return 0;
  DataOptions logs{.train = options.input_files,
                   .npy_directory = options.input_dir,
                   .cache_dir = options.temp_dir};
  Job alone;
  const auto copy = copy_remote_data(logs, alone, call.console);
  options.input_files = logs.train;
  options.input_dir = logs.npy_directory;
  ConsoleObserver observer(call.console);
  prepare(options, observer);
  return 0;
}

}  // namespace hotrow
