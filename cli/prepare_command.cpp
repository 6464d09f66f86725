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
                  "Holds day_0, day_1 and so on, or Kaggle's train.txt");
  table.paths("input_files", options.input_files, "Files or globs of any name, each one a day");
  table.add("dataset_name", "criteo_1tb|criteo_kaggle", "Which files of --input_dir [those there]",
            [&options](const std::string& text) {
              // TorchRec's preprocessing and its trainer spell it differently.
              options.is_kaggle =
                  text != "criteo_1tb" &&
                  parse_choice<CriteoLayout>("dataset_name", text) == CriteoLayout::kKaggle;
            });
  table.flag("skip_bad_rows", options.skip_bad_rows, "Count them and go on");

  table.group("Output");
  table.path("output_dir", options.output_dir, "Gets the files, and prepared.json");
  table.choice<PreparedLayout>("layout", options.layout,
                               "nvt is parquet, raw and split_binary together [npy]");
  table.flag("overwrite", options.overwrite, "Replace prepared data that is there");

  table.group("Ids");
  table.flag("contiguous_ids", options.contiguous_ids, "Number them from 2 as they come [on]");
  table.integer("frequency_threshold", options.frequency_threshold,
                {0, std::numeric_limits<int32_t>::max()}, "Ids seen less often become 1 [0]");
  table.sizes("num_embeddings_per_feature", options.table_rows, "Take ids modulo these");
  table.sizes("multi_hot_sizes", options.multi_hot_sizes,
              "Expand each id to a bag of this size, for npz and raw");
  table.choice<MultiHotDistribution>("multi_hot_distribution_type", options.multi_hot_distribution,
                                     "Of a bag's other ids [uniform]");

  table.group("Rows");
  table.flag("shuffle", options.shuffle, "Shuffle the training rows across all days [on]");
  table.integer("random_seed", options.seed, {0, std::numeric_limits<int64_t>::max()}, "[0]");
  table.real("holdout", options.holdout, {0, 1},
             "Share of the last day for validation and test [1 from 24 days on, else 0.2]");

  table.group("Resources");
  table.add("memory_budget", "SIZE", "For the whole process [half of what is available]",
            [&options](const std::string& text) {
              options.memory_budget = parse_size("memory_budget", text);
            });
  table.integer("threads", options.threads, {1, 4096}, "[all cores]");
  table.path("temp_dir", options.temp_dir, "For work in progress [--output_dir]");
}

}  // namespace

int run_prepare(const Call& call) {
  PrepareOptions options;
  OptionTable table;
  add_prepare_options(table, options);
  table.flag("print_progress", call.console.shows_progress, "[on]");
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
