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
  table.paths("train_data", data.train,
              "Training data in CSV, TSV, Parquet or Criteo's text format, as files, pipes, "
              "directories or globs. Repeat the option to add more [random data]");
  table.paths(
      "val_data", data.val,
      "Validation data, which is evaluated during training [rows held out from the training data]");
  table.paths("test_data", data.test,
              "Test data, which is evaluated once training has ended [none]");
  table.real("val_fraction", data.val_fraction, {0, 0.9},
             "The share of the training data to hold out for validation if there is no --val_data, "
             "up to 0.9. With 0, nothing is held out [depends on the size of the data]");
  table.flag("skip_bad_rows", data.skip_bad_rows,
             "Skip and count rows that cannot be read, instead of stopping with an error");
  table.path(
      "cache_dir", data.cache_dir,
      "The directory for temporary files, such as the parsed copy of the data [$TMPDIR or /tmp]");
  table.data_path("in_memory_binary_criteo_path", data.npy_directory,
                  "A directory of Criteo data that was preprocessed into TorchRec's .npy files. It "
                  "supplies the training, validation and test data [none]");
  table.data_path("synthetic_multi_hot_criteo_path", data.npz_directory,
                  "A directory of Criteo data in TorchRec's multi-hot .npz files. It supplies the "
                  "training, validation and test data [none]");
  table.data_path("binary_path", data.binary_path,
                  "A directory of Criteo data in split-binary, NVTabular Parquet or HugeCTR raw "
                  "files. It supplies the training, validation and test data [none]");
  table.choice<CriteoLayout>("dataset_name", data.npy_layout,
                             "Which Criteo data set the .npy or .npz files hold. This decides "
                             "their names and how they are split [criteo_1t]");
  table.flag(
      "shuffle_training_set", data.shuffle,
      "Put all training rows in a new random order in each epoch [on for --train_data, else off]");
  table.integer("min_count", data.min_count, kSizes,
                "How often an id must occur in the training data to get an embedding row of its "
                "own. It applies if no embedding table sizes are given, or if --fit shrink reduces "
                "them [5; small data with id statistics: 20 in columns with many rare ids]");
  table.flag("id_statistics", data.id_statistics,
             "Give the model the counts and mean labels of ids and of pairs of ids, as extra "
             "inputs (count and target encoding). The flag alone forces them on, and =false turns "
             "them off [on where they help; no recipe: off]");
}

void add_column_options(OptionTable& table, ColumnOptions& columns) {
  table.group("Columns (roles that are not given are inferred)");
  table.words("label", columns.labels, "The column or columns to predict [the column named label]");
  table.add("task", choices_of<TaskKind>() + ",...|next_item",
            "The kind of prediction, as one value for all labels or a list with one for each. "
            "next_item predicts each user's next item, and needs no label [inferred]",
            [&columns](const std::string& text) {
              columns.tasks.clear();
              columns.predicts_next_item = text == "next_item";
              if (columns.predicts_next_item) return;
              for (const std::string& item : split_list(text))
                columns.tasks.push_back(parse_choice<TaskKind>("task", item));
            });
  table.add(
      "label_weights", "X,X,...", "The weight of each label's loss in the total loss [1]",
      [&columns](const std::string& text) {
        columns.label_weights.clear();
        for (const std::string& item : split_list(text))
          columns.label_weights.push_back(parse_number("label_weights", item, Range{0.0, 1e6}));
      });
  table.words("positive_label", columns.positive_labels,
              "For a binary label whose values are two words, the word that means 1 [inferred "
              "where possible]");
  table.words("features", columns.features, "The only columns to use as features [all]");
  table.words("dense", columns.dense, "Columns to treat as numeric features [inferred]");
  table.words(
      "sparse", columns.sparse,
      "Columns to treat as categorical features: categories, ids, or lists of them [inferred]");
  table.words("ignore", columns.ignored, "Columns to leave out of the model [none]");
  table.word("weight_column", columns.weight,
             "The column of sample weights, which multiply each row's loss [none]");
  table.word("time_column", columns.time,
             "The column that orders the rows in time. The rows held out for validation are then "
             "the latest ones [none]");
  table.word("group_column", columns.group,
             "The column that groups rows, such as a user or a query, for ranking metrics "
             "[--user_column]");
  table.words("missing_values", columns.missing_values,
              "Further words or numbers that mean a missing value [none]");
  table.flag("default_missing_values", columns.has_default_missing_values,
             "In text files, treat categories such as NA, null and None as missing values [on]");
  add_spelling_options(table, columns.spellings);
}

void add_event_options(OptionTable& table, DataOptions& data) {
  ColumnOptions& columns = data.columns;
  table.group("Event logs");
  table.word("user_column", columns.user,
             "The column that identifies the user of each event [none]");
  table.word("item_column", columns.item,
             "The column that identifies the item that the user was shown, or chose [none]");
  table.integer("history", columns.history, {1, kLongestList},
                "Give each row the user's last N earlier items as a feature, up to 4096 [none; "
                "with --history_of: 200; next_item: depends on the data]");
  table.texts("history_of", "LIST=COLUMN", columns.histories_of,
              "Treat the list column LIST as a history of the values of COLUMN, as in "
              "watched=video_id. The two then share an embedding table [none]");
  table.paths(
      "user_data", data.users,
      "A file of user features, with one row for each user. It is joined on --user_column [none]");
  table.paths(
      "item_data", data.items,
      "A file of item features, with one row for each item. It is joined on --item_column [none]");
  table.flag(
      "exclude_seen", data.exclude_seen,
      "For --task next_item, never predict an item that is already in the user's history [on]");
}

void add_table_options(OptionTable& table, ModelOptions& model) {
  table.group("Embedding tables");
  table.integer("num_embeddings", model.num_embeddings, kSizes,
                "The number of rows in every embedding table. An id's row is the id modulo this. "
                "All tables together must have fewer than 2^32 rows [a row for each id that "
                "reaches --min_count; random data: 100000]");
  table.sizes("num_embeddings_per_feature", model.num_embeddings_per_feature,
              "The number of rows in each sparse feature's embedding table. It overrides "
              "--num_embeddings [none]");
  table.integer("embedding_dim", model.embedding_dim, kSizes,
                "The length of each embedding vector, up to 4096. If only the bottom MLP's sizes "
                "are given, it is the last of those [16; over 32 features: 8; no recipe: 64]");
  table.choice<NumberType>("embedding_dtype", model.embedding_dtype,
                           "The number type in which embedding tables are stored. bf16 and fp16 "
                           "use stochastic rounding [fp32]");
  table.add("pooling", "sum|mean,...",
            "How the embeddings of a bag of ids are combined, as one value for all sparse features "
            "or a list with one for each [sum; list columns: mean]",
            [&model](const std::string& text) {
              model.pooling.emplace();
              for (const std::string& item : split_list(text)) {
                model.pooling->push_back(parse_choice<Pooling>("pooling", item));
              }
            });
  table.sizes("multi_hot_sizes", model.multi_hot_sizes,
              "Make synthetic multi-hot data: expand each id to a bag of itself and other ids, "
              "with one bag size for each sparse feature [1 for all]");
  table.choice<MultiHotDistribution>(
      "multi_hot_distribution_type", model.multi_hot_distribution,
      "The distribution of the ids that --multi_hot_sizes adds to each bag [uniform]");
  table.flag("exact_multi_hot", model.exact_multi_hot,
             "Use exactly the bags that TorchRec's dlrm_main.py draws with MT19937, at 4 bytes for "
             "each embedding row and bag member. Otherwise a hash gives bags of the same "
             "distribution, and takes no memory");
}

void add_optimizer_options(OptionTable& table, OptimizerOptions& optimizer) {
  table.group("Optimiser");
  table.choice<OptimizerKind>(
      "optimizer", optimizer.kind,
      "The optimiser, for embedding tables and dense layers. Embedding rows outside a batch and "
      "their state stay unchanged, even under adam (betas 0.9 and 0.999). rowwise_adagrad keeps "
      "one number for each embedding row, and uses plain Adagrad for dense layers [adagrad; no "
      "recipe: sgd if --learning_rate is given, else adagrad]");
  table.flag("adagrad", optimizer.adagrad, "The same as --optimizer adagrad");
  table.real("learning_rate", optimizer.learning_rate, kRates,
             "The learning rate, for embedding tables and dense layers alike [0.02; no recipe: "
             "0.01; sgd: 1; adam: 0.001; rowwise_adagrad: 0.01]");
  table.real("eps", optimizer.epsilon, {1e-30, 1e30},
             "The epsilon of Adagrad and Adam, which is added after the square root [1e-8]");
  table.real("clip_grad_norm", optimizer.clip_grad_norm, kRates,
             "Clip the norm of the dense and embedding gradients together to this value. 0 turns "
             "clipping off [0]");
  table.real("dropout", optimizer.dropout, {0, 0.99},
             "The dropout probability in the top MLP [0.3; large data: 0.1; no recipe: 0]");
  table.real("embedding_regularizer", optimizer.embedding_regularizer, kRates,
             "The strength of an L2 penalty on the embedding rows that each batch uses [2 / global "
             "batch size; large data: 0.25 / global batch size; no recipe: 0]");
  table.flag("average_weights", optimizer.average_weights,
             "Keep a running average of the dense weights over about half an epoch, and end each "
             "epoch with that average as the weights [on; no recipe: off]");
  table.integer("lr_warmup_steps", optimizer.warmup_steps, kStepCounts,
                "The number of steps w of linear warm-up: step t < w uses the learning rate times "
                "t / w. Steps count from 1, and run on across epochs [0]");
  table.integer("lr_decay_start", optimizer.decay_start, kStepCounts,
                "The step at which the decay of the learning rate begins. It must not come before "
                "the end of the warm-up [0]");
  table.integer("lr_decay_steps", optimizer.decay_steps, kStepCounts,
                "The number of steps n of quadratic decay. From step a = --lr_decay_start on, step "
                "t uses the learning rate times (max(a + n - t, 1) / n)^2, but at least 1e-7. 0 "
                "turns decay off [0]");
  table.flag(
      "change_lr", optimizer.change_lr,
      "Switch to another learning rate partway through the first epoch, and keep it from there on");
  table.real(
      "lr_change_point", optimizer.change_point, kShares,
      "The share of the first epoch after which --change_lr switches the learning rate [0.8]");
  table.real("lr_after_change_point", optimizer.rate_after_change, kRates,
             "The learning rate that --change_lr switches to [3]");
}

void add_loop_options(OptionTable& table, LoopOptions& loop) {
  table.group("Training loop");
  table.integer("epochs", loop.epochs, {0, 1'000'000},
                "The number of passes over the training data. 0 only evaluates and saves the "
                "starting weights, though random weights never replace a saved model [until "
                "validation stops improving, keeping the best epoch; no recipe: 1]");
  table.integer(
      "batch_size", loop.batch_size, kBatchSizes,
      "The number of samples in a training batch on each rank, up to 2^24 [32 to 8192 over all "
      "ranks, growing with the square root of the number of training rows; no recipe: 256]");
  table.integer("test_batch_size", loop.test_batch_size, kBatchSizes,
                "The number of samples in a validation or test batch on each rank, up to 2^24 [the "
                "training batch size]");
  table.flag("drop_last_training_batch", loop.drop_last_training_batch,
             "Skip the last batch of each epoch if it is smaller than the others");
  table.integer(
      "limit_train_batches", loop.limit_train_batches, kStepCounts,
      "Train on only the first N batches of each epoch. 0 skips training [all; random data: 10]");
  table.integer(
      "limit_val_batches", loop.limit_val_batches, kStepCounts,
      "Use only the first N batches in each validation. 0 skips validation [all; random data: 10]");
  table.integer(
      "limit_test_batches", loop.limit_test_batches, kStepCounts,
      "Use only the first N batches of the test data. 0 skips the test [all; random data: 10]");
  table.integer("validation_freq_within_epoch", loop.validation_frequency, kStepCounts,
                "Also validate every N steps within an epoch. 0 means never [0]");
  table.real("validation_auroc", loop.validation_auroc, kShares,
             "Stop training at the first validation whose AUC reaches this value [none]");
  table.flag("evaluate_on_epoch_end", loop.evaluate_on_epoch_end, "Validate after each epoch [on]");
  table.flag("evaluate_on_training_end", loop.evaluate_on_training_end,
             "Evaluate on the test data when training ends [on]");
  table.add(
      "time_budget", "DURATION",
      "Spend this long, such as 90s or 10m, on trying other hyperparameters and on averaging the "
      "best models [none]",
      [&loop](const std::string& text) { loop.time_budget = parse_duration("time_budget", text); });
  add_ranking_option(table, loop.ranking_cutoff);
  table.integer("seed", loop.seed, {0, std::numeric_limits<int64_t>::max()},
                "The random seed for initial weights, shuffling and random data [0]");
}

void add_output_options(OptionTable& table, OutputOptions& output) {
  table.path("output_dir", output.directory,
             "The directory in which to save model/, metrics.jsonl, summary.json and checkpoints "
             "[nothing is saved]");
  table.flag(
      "overwrite", output.overwrite,
      "Replace earlier results in --output_dir. The old model stays until the new one is complete");
  table.flag("save_model", output.save_model, "Save the trained model in --output_dir [on]");
  table.integer(
      "checkpoint_every", output.checkpoint_every, kStepCounts,
      "Save a checkpoint every N steps. With 0, one is saved only when a signal stops the run [0]");
  table.integer("keep_checkpoints", output.checkpoints_kept, {1, 1'000'000},
                "How many of the latest checkpoints to keep [3]");
  table.flag("resume", output.resume,
             "Continue from the latest checkpoint in --output_dir, if there is one, after checking "
             "that it belongs to the same run");
  table.flag("tensorboard", output.tensorboard,
             "Also write the metrics to --output_dir as TensorBoard events");
  table.flag("print_progress", output.print_progress,
             "Show progress bars on standard error. A log file gets whole lines instead, up to 30 "
             "seconds apart [on]");
  table.flag("print_lr", output.print_lr,
             "Print the learning rate before each step, as lr: STEP GROUP RATE");
  table.flag("print_sharding_plan", output.print_sharding_plan,
             "Print the size of each embedding table, and where it is placed");
  table.integer("throughput_check_freq_within_epoch", output.throughput_frequency, kStepCounts,
                "Print the throughput every N steps. 0 means never [0]");
  table.flag("feature_worth", output.feature_worth,
             "Measure each feature's permutation importance: how much the validation score falls "
             "when that feature is shuffled [on]");
  table.flag("profile", output.profile,
             "Print how a training step's time divides among its operations, measured from the "
             "third step on");
  table.flag("log_params", output.log_params,
             "After the first step, print statistics of the dense weights and gradients, and save "
             "them as model_param_data.safetensors in --output_dir or else the working directory");
  table.flag("collect_multi_hot_freqs_stats", output.collect_multi_hot_stats,
             "Save how often each rank's samples looked up each embedding row, as "
             "stats_{pre,post}_hash_RANK_TYPE.npy in --output_dir or else the working directory");
}

void add_update_options(OptionTable& table, TrainOptions& options) {
  table.group("Updating a saved model");
  table.path("init_from", options.init_from,
             "Start from the weights in a run's directory, a model's directory or a .safetensors "
             "file. A directory also brings its model options and vocabularies, which training "
             "extends unless the model has --multi_hot_sizes. With the recipe, the run is then an "
             "update of that model [random weights]");
  table.add("forget_after", "DURATION",
            "In an update, free the embedding rows of ids that have not been seen for this long, "
            "such as 30d. Time is measured by --time_column [never]",
            [&options](const std::string& text) {
              options.data.forget_after = parse_duration("forget_after", text);
            });
  table.flag("accept_worse", options.accept_worse,
             "Save an update even if it does worse on the validation data than the model that it "
             "started from");
  table.flag("save_update_state", options.output.save_update_state,
             "Save what a later update needs with the model: the optimiser's state and the counts "
             "of ids [on; no recipe: off]");
}

void add_accepted_options(OptionTable& table, TrainOptions& options) {
  table.group("Accepted for TorchRec's command lines");
  table.choice<Preset>("preset", options.preset,
                       "Use the defaults and log lines of a reference script instead of hotrow's "
                       "own: mlperf for dlrm_main.py, or nvt for train_torchrec.py [none]");
  const auto note = [&options](const char* name, const char* reason) {
    options.without_effect.push_back(fmt::format("--{} changes nothing: {}.", name, reason));
  };
  for (const auto& entry :
       {std::pair{"mmap_mode", "data is always memory-mapped"},
        {"pin_memory", "batches for a GPU are always pinned"},
        {"shuffle_batches", "the order within a batch does not affect a step"}}) {
    table.add(entry.first, "", "Accepted so that TorchRec's command lines work, but has no effect",
              [=](const std::string& text) {
                parse_switch(entry.first, text);
                note(entry.first, entry.second);
              });
  }
  table.add(
      "profile_dir", "PATH", "Accepted so that TorchRec's command lines work, but has no effect",
      [note](const std::string& /*text*/) { note("profile_dir", "--profile prints a profile"); });
}

}  // namespace

void add_ranking_option(OptionTable& table, int64_t& cutoff) {
  table.integer("ranking_cutoff", cutoff, {1, 1'000'000},
                "The k of the ranking metrics NDCG@k and HR@k, which need --group_column or a "
                "next-item model [10]");
}

void add_spelling_options(OptionTable& table, SpellingOptions& options) {
  table.texts("time_format", "[COLUMN=]FORMAT", options.time_formats,
              "The format of dates, such as %d/%m/%Y, or the unit of times that are numbers: s, "
              "ms, us, ns, days or spreadsheet. COLUMN= limits it to one column [inferred]");
  table.texts("list_separator", "[COLUMN=]TEXT", options.list_separators,
              "The text between the items of a list that has no brackets. COLUMN= limits it to one "
              "column [|]");
}

void add_device_options(OptionTable& table, DeviceOptions& options) {
  table.group("Device");
  table.choice<DeviceKind>("device", options.kind,
                           "The device to compute on. auto takes a GPU if one can be used, and "
                           "otherwise the CPU [auto]");
  table.integer("threads", options.threads, {1, 1024},
                "The number of CPU threads [OMP_NUM_THREADS, or else this process's share of the "
                "cores, within a container's quota]");
  table.add("precision", "auto|fp32|tf32|bf16|fp16",
            "The number type of matmuls and activations. Dense weights, gradients, optimiser state "
            "and logits stay in fp32. Training in fp16 scales the loss as PyTorch's GradScaler "
            "does: the scale starts at 65536, halves on an overflow, which skips the step, and "
            "doubles after 2000 steps without one [auto: bf16 where the hardware has it, else "
            "fp32; a saved model is scored as it was trained]",
            [&options](const std::string& text) {
              options.precision.reset();
              if (text != "auto") options.precision = parse_choice<Precision>("precision", text);
            });
  table.flag("allow_tf32", options.allow_tf32,
             "Use TF32 matmuls on a GPU when --precision is auto or fp32. A CPU stays in fp32");
}

void add_launch_options(OptionTable& table, LaunchOptions& options) {
  table.group("Distributed training");
  table.integer("nproc_per_node", options.local_ranks, {1, 1024},
                "Start this many ranks (processes) on this machine, without a launcher such as "
                "torchrun [one process]");
  table.real("dist_timeout", options.timeout, {2, 1e6},
             "How many seconds to wait for a missing, silent or stuck rank before ending the job, "
             "at least 2 [300]");
}

void add_memory_options(OptionTable& table, RankOptions& options) {
  table.group("Memory");
  table.add("memory_budget", "SIZE",
            "The most memory that each process may use for embedding tables and their optimiser "
            "state, such as 16GiB or 24GB [all that is free]",
            [&options](const std::string& text) {
              options.memory_budget = parse_size("memory_budget", text);
            });
  table.path("spill_dir", options.spill_dir,
             "The directory for embedding rows that do not fit in memory during training [host "
             "memory when training on a GPU, else the directory for temporary files]");
}

void add_train_options(OptionTable& table, TrainOptions& options) {
  add_data_options(table, options.data);
  table.add(
      "undersampling_rate", "X",
      "The share of the negative rows to train on. Predictions are corrected for the rows that "
      "were dropped [1]",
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
  table.choice<Sharding>("sharding", options.ranks.sharding,
                         "How embedding tables are divided among ranks: table puts each one whole "
                         "on one rank, row splits each one by row, replicate copies them to every "
                         "rank, and auto chooses for each [auto]");
  table.flag(
      "fsdp", options.ranks.fsdp,
      "Also shard the dense weights, their gradients and their optimiser state across ranks");
  add_memory_options(table, options.ranks);
  table.choice<Fit>("fit", options.ranks.fit,
                    "What to do if the embedding tables do not fit in memory. auto and spill move "
                    "rows out to disk or host memory, which is slower but does not change the "
                    "result. shrink makes the tables smaller [auto]");
  add_update_options(table, options);
  table.group("Saving and output");
  add_output_options(table, options.output);
  add_accepted_options(table, options);
}

}  // namespace hotrow
