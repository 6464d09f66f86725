#include "options/options.h"

#include <limits>

#include "data/table/table_file.h"
#include "options/option_table.h"

namespace hotrow {
namespace {

// Far beyond any real run, and low enough that no count of rows or bytes overflows.
constexpr Range<int64_t> kBatchSizes{1, int64_t{1} << 24};
constexpr Range<int64_t> kStepCounts{0, int64_t{1} << 36};
constexpr Range<double> kRates{0, 1e30};
constexpr Range<double> kShares{0, 1};

void add_data_options(OptionTable& table, DataOptions& data) {
  table.group("Data (random if none is given)");
  table.paths("train_data", data.train, "CSV, TSV, Parquet or Criteo: files, directories or globs");
  table.paths("val_data", data.val, "Evaluated during training");
  table.paths("test_data", data.test, "Evaluated at the end");
  table.real("val_fraction", data.val_fraction, {0, 0.9},
             "Without --val_data, the share of rows to hold out [suits the data]");
  table.flag("skip_bad_rows", data.skip_bad_rows, "Count rows that cannot be read, and go on");
  table.path("cache_dir", data.cache_dir, "For parsed text while the run lasts [$TMPDIR or /tmp]");
  table.data_path("in_memory_binary_criteo_path", data.npy_directory,
                  "A directory of TorchRec's .npy files");
  table.data_path("synthetic_multi_hot_criteo_path", data.npz_directory,
                  "A directory of TorchRec's multi-hot .npz files");
  table.data_path("binary_path", data.binary_path,
                  "A directory of split-binary, NVTabular Parquet or HugeCTR raw files");
  table.choice<CriteoLayout>("dataset_name", data.npy_layout, "Their layout [criteo_1t]");
  table.flag("shuffle_training_set", data.shuffle, "Shuffle each epoch [on for --train_data]");
  table.integer("min_count", data.min_count, kSizes,
                "Without table sizes, ids seen this often get rows [5; with id statistics: "
                "up to 20]");
  table.flag(
      "id_statistics", data.id_statistics,
      "Counts and label means of ids and of pairs, as inputs [where they pay; no recipe: off]");
}

void add_column_options(OptionTable& table, ColumnOptions& columns) {
  table.group("Columns (roles that are not given are inferred)");
  table.words("label", columns.labels, "What to predict [the column named label]");
  table.add("task", choices_of<TaskKind>() + ",...|next_item",
            "For all labels, or for each; next_item needs no label [inferred]",
            [&columns](const std::string& text) {
              columns.tasks.clear();
              columns.predicts_next_item = text == "next_item";
              if (columns.predicts_next_item) return;
              for (const std::string& item : split_list(text))
                columns.tasks.push_back(parse_choice<TaskKind>("task", item));
            });
  table.add(
      "label_weights", "X,X,...", "Of each label's loss [1]", [&columns](const std::string& text) {
        columns.label_weights.clear();
        for (const std::string& item : split_list(text))
          columns.label_weights.push_back(parse_number("label_weights", item, Range{0.0, 1e6}));
      });
  table.words("positive_label", columns.positive_labels, "Of a label that is two words");
  table.words("features", columns.features, "The only columns to learn from [all]");
  table.words("dense", columns.dense, "Quantities");
  table.words("sparse", columns.sparse, "Categories, ids, or lists of them");
  table.words("ignore", columns.ignored, "Left out");
  table.word("weight_column", columns.weight, "Weighs each row's loss");
  table.word("time_column", columns.time, "Orders the rows: the latest are held out");
  table.word("group_column", columns.group, "For ranking metrics [--user_column]");
  table.words("missing_values", columns.missing_values, "More words that mean a missing value");
  table.flag("default_missing_values", columns.has_default_missing_values,
             "In text, categories such as NA, null and None are missing [on]");
  add_spelling_options(table, columns.spellings);
}

void add_event_options(OptionTable& table, DataOptions& data) {
  ColumnOptions& columns = data.columns;
  table.group("Event logs");
  table.word("user_column", columns.user, "Who each row is about");
  table.word("item_column", columns.item, "What they were shown, or chose");
  table.integer("history", columns.history, {1, kLongestList},
                "Each row gets the user's last N earlier items [none; --history_of: 200; "
                "next_item: suits the data]");
  table.texts("history_of", "LIST=COLUMN", columns.histories_of,
              "A list column is a history of that column's values");
  table.paths("user_data", data.users, "A table with a row of features for each user");
  table.paths("item_data", data.items, "A table with a row of features for each item");
  table.flag("exclude_seen", data.exclude_seen,
             "For next_item: a user's earlier items are never the answer [on]");
}

void add_table_options(OptionTable& table, ModelOptions& model) {
  table.group("Tables");
  table.integer("num_embeddings", model.num_embeddings, kSizes,
                "Rows of every table; ids are taken modulo this");
  table.sizes("num_embeddings_per_feature", model.num_embeddings_per_feature, "Rows of each table");
  table.integer("embedding_dim", model.embedding_dim, kSizes,
                "Width of a row [16; over 32 features: 8; no recipe: 64]");
  table.choice<NumberType>("embedding_dtype", model.embedding_dtype,
                           "Of stored rows; 16 bits are rounded at random [fp32]");
  table.add("pooling", "sum|mean,...", "For all bags, or for each feature's [sum; lists: mean]",
            [&model](const std::string& text) {
              model.pooling.emplace();
              for (const std::string& item : split_list(text)) {
                model.pooling->push_back(parse_choice<Pooling>("pooling", item));
              }
            });
  table.sizes("multi_hot_sizes", model.multi_hot_sizes, "Expand each id to a bag of this size");
  table.choice<MultiHotDistribution>("multi_hot_distribution_type", model.multi_hot_distribution,
                                     "Of a bag's other ids [uniform]");
  table.flag("exact_multi_hot", model.exact_multi_hot, "Store dlrm_main.py's own bags");
}

void add_optimizer_options(OptionTable& table, OptimizerOptions& optimizer) {
  table.group("Optimiser");
  table.choice<OptimizerKind>(
      "optimizer", optimizer.kind,
      "[adagrad; no recipe: sgd if --learning_rate is given, else adagrad]");
  table.flag("adagrad", optimizer.adagrad, "The same as --optimizer adagrad");
  table.real("learning_rate", optimizer.learning_rate, kRates,
             "[0.02; no recipe: 0.01; sgd: 1; adam: 0.001; rowwise_adagrad: 0.01]");
  table.real("eps", optimizer.epsilon, {1e-30, 1e30}, "For Adagrad and Adam [1e-8]");
  table.real("clip_grad_norm", optimizer.clip_grad_norm, kRates,
             "Largest norm of the whole gradient [0: none]");
  table.real("dropout", optimizer.dropout, {0, 0.99},
             "In the top MLP [0.3; large data: 0.1; no recipe: 0]");
  table.real("embedding_regularizer", optimizer.embedding_regularizer, kRates,
             "L2 penalty on the rows of each batch [2 / the batch of all ranks; large data: 0.25 / "
             "it; no recipe: 0]");
  table.flag("average_weights", optimizer.average_weights,
             "End each epoch with a running average of the dense weights [on; no recipe: off]");
  table.integer("lr_warmup_steps", optimizer.warmup_steps, kStepCounts, "Linear warm-up [0]");
  table.integer("lr_decay_start", optimizer.decay_start, kStepCounts, "First step of decay [0]");
  table.integer("lr_decay_steps", optimizer.decay_steps, kStepCounts, "Quadratic decay [0]");
  table.flag("change_lr", optimizer.change_lr, "Change the rate within the first epoch");
  table.real("lr_change_point", optimizer.change_point, kShares, "At this share of it [0.8]");
  table.real("lr_after_change_point", optimizer.rate_after_change, kRates, "To this rate [3]");
}

void add_loop_options(OptionTable& table, LoopOptions& loop) {
  table.group("Loop");
  table.integer(
      "epochs", loop.epochs, {0, 1'000'000},
      "0 only evaluates [until validation stops improving, keeping the best; no recipe: 1]");
  table.integer(
      "batch_size", loop.batch_size, kBatchSizes,
      "For each rank [32 to 8192 over all ranks, by the rows of the data; no recipe: 256]");
  table.integer("test_batch_size", loop.test_batch_size, kBatchSizes, "[batch_size]");
  table.flag("drop_last_training_batch", loop.drop_last_training_batch, "If it is short");
  table.integer("limit_train_batches", loop.limit_train_batches, kStepCounts, "Per epoch");
  table.integer("limit_val_batches", loop.limit_val_batches, kStepCounts, "Per evaluation");
  table.integer("limit_test_batches", loop.limit_test_batches, kStepCounts, "Per evaluation");
  table.integer("validation_freq_within_epoch", loop.validation_frequency, kStepCounts,
                "Validate every N steps [0: never]");
  table.real("validation_auroc", loop.validation_auroc, kShares, "Stop on reaching this AUC");
  table.flag("evaluate_on_epoch_end", loop.evaluate_on_epoch_end, "Validate after each epoch [on]");
  table.flag("evaluate_on_training_end", loop.evaluate_on_training_end, "Test at the end [on]");
  table.add(
      "time_budget", "DURATION",
      "Spend this long, such as 90s or 10m, on other settings and on averaging models",
      [&loop](const std::string& text) { loop.time_budget = parse_duration("time_budget", text); });
  add_ranking_option(table, loop.ranking_cutoff);
  table.integer("seed", loop.seed, {0, std::numeric_limits<int64_t>::max()},
                "For weights, shuffles and random data [0]");
}

void add_output_options(OptionTable& table, OutputOptions& output) {
  table.path("output_dir", output.directory, "Gets model/, metrics.jsonl and summary.json");
  table.flag("overwrite", output.overwrite, "Replace the results that are there");
  table.flag("save_model", output.save_model, "[on]");
  table.integer("checkpoint_every", output.checkpoint_every, kStepCounts,
                "Steps between checkpoints [0: only on a signal]");
  table.integer("keep_checkpoints", output.checkpoints_kept, {1, 1'000'000}, "The latest few [3]");
  table.flag("resume", output.resume, "Go on from the latest checkpoint, if there is one");
  table.flag("tensorboard", output.tensorboard, "Write the metrics as its events too");
  table.flag("print_progress", output.print_progress, "Progress bars [on]");
  table.flag("print_lr", output.print_lr, "The rate before each step");
  table.flag("print_sharding_plan", output.print_sharding_plan, "Each table's size and place");
  table.integer("throughput_check_freq_within_epoch", output.throughput_frequency, kStepCounts,
                "Print the throughput every N steps [0: never]");
  table.flag("feature_worth", output.feature_worth, "Measure what each feature is worth [on]");
  table.flag("profile", output.profile, "Print where a step's time goes");
  table.flag("log_params", output.log_params, "Dense weights and gradients after step 1");
  table.flag("collect_multi_hot_freqs_stats", output.collect_multi_hot_stats,
             "Save how often each row was looked up");
}

void add_update_options(OptionTable& table, TrainOptions& options) {
  table.group("Updates");
  table.path("init_from", options.init_from, "A run, a model directory or a .safetensors file");
  table.add("forget_after", "DURATION",
            "Ids not seen for this long by --time_column, such as 30d, give up their rows [never]",
            [&options](const std::string& text) {
              options.data.forget_after = parse_duration("forget_after", text);
            });
  table.flag("accept_worse", options.accept_worse,
             "Save an update even if it validates worse than the model that it started from");
  table.flag("save_update_state", options.output.save_update_state,
             "Save the optimiser's state and the ids' counts with the model [on; no recipe: off]");
}

void add_accepted_options(OptionTable& table, TrainOptions& options) {
  table.group("Accepted for TorchRec's command lines");
  table.choice<Preset>("preset", options.preset,
                       "The defaults and log lines of dlrm_main.py or train_torchrec.py");
  const auto note = [&options](const char* name, const char* reason) {
    options.without_effect.push_back(fmt::format("--{} changes nothing: {}.", name, reason));
  };
  for (const auto& entry :
       {std::pair{"mmap_mode", "data is always memory-mapped"},
        {"pin_memory", "batches for a GPU are always pinned"},
        {"shuffle_batches", "the order within a batch does not affect a step"}}) {
    table.add(entry.first, "", "No effect", [=](const std::string& text) {
      parse_switch(entry.first, text);
      note(entry.first, entry.second);
    });
  }
  table.add("profile_dir", "PATH", "No effect", [note](const std::string& /*text*/) {
    note("profile_dir", "--profile prints a profile");
  });
}

}  // namespace

void add_ranking_option(OptionTable& table, int64_t& cutoff) {
  table.integer("ranking_cutoff", cutoff, {1, 1'000'000},
                "The k of NDCG@k and HR@k, with --group_column or next_item [10]");
}

void add_spelling_options(OptionTable& table, SpellingOptions& options) {
  table.texts("time_format", "[COLUMN=]FORMAT", options.time_formats,
              "Such as %d/%m/%Y, or for numbers s, ms, us, ns, days or spreadsheet [inferred]");
  table.texts("list_separator", "[COLUMN=]TEXT", options.list_separators,
              "Between the items of a list that has no brackets [|]");
}

void add_device_options(OptionTable& table, DeviceOptions& options) {
  table.group("Device");
  table.choice<DeviceKind>("device", options.kind, "[auto]");
  table.integer("threads", options.threads, {1, 1024}, "[all cores]");
  table.add("precision", "auto|fp32|tf32|bf16|fp16",
            "Of the products [auto: bf16 where the hardware has it]",
            [&options](const std::string& text) {
              options.precision.reset();
              if (text != "auto") options.precision = parse_choice<Precision>("precision", text);
            });
  table.flag("allow_tf32", options.allow_tf32, "TF32 products on a GPU, in place of auto or fp32");
}

void add_launch_options(OptionTable& table, LaunchOptions& options) {
  table.group("Ranks");
  table.integer("nproc_per_node", options.local_ranks, {1, 1024},
                "Start this many ranks, with no launcher");
  table.real("dist_timeout", options.timeout, {2, 1e6},
             "Seconds to wait for a rank that is silent [300]");
}

void add_memory_options(OptionTable& table, RankOptions& options) {
  table.group("Memory");
  table.add("memory_budget", "SIZE",
            "Most memory of this rank for tables, such as 16GiB [all that is free]",
            [&options](const std::string& text) {
              options.memory_budget = parse_size("memory_budget", text);
            });
  table.path("spill_dir", options.spill_dir,
             "For the file of spilled rows [host memory beside a GPU, else with temporary files]");
}

void add_train_options(OptionTable& table, TrainOptions& options) {
  add_data_options(table, options.data);
  table.add(
      "undersampling_rate", "X",
      "The share of negative rows to train on; predictions are corrected [1]",
      [&options](const std::string& text) {
        const double rate = parse_number("undersampling_rate", text, kShares);
        options.data.undersampling_rate = rate > 0 ? rate : 1;
        if (rate == 0)
          options.without_effect.emplace_back(
              "--undersampling_rate changes nothing: 0 would leave no negative row to learn from.");
      });
  add_column_options(table, options.data.columns);
  add_event_options(table, options.data);
  add_table_options(table, options.model);
  add_network_options(table, options.model.network);
  add_optimizer_options(table, options.optimizer);
  add_loop_options(table, options.loop);
  add_device_options(table, options.device);
  add_launch_options(table, options.launch);
  table.choice<Sharding>("sharding", options.ranks.sharding, "How ranks share the tables [auto]");
  table.flag("fsdp", options.ranks.fsdp, "Shard dense weights, gradients and optimiser state too");
  add_memory_options(table, options.ranks);
  table.choice<Fit>(
      "fit", options.ranks.fit,
      "For tables beyond that: spill rows, with the same result, or shrink them [auto]");
  add_update_options(table, options);
  table.group("Saving and output");
  add_output_options(table, options.output);
  add_accepted_options(table, options);
}

}  // namespace hotrow
