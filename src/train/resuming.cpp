#include "train/resuming.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/text.h"

namespace hotrow {
namespace {

constexpr int64_t kDigestRows = int64_t{1} << 21;
constexpr int64_t kHurriedDigestRows = int64_t{1} << 19;
constexpr const char* kTrainingSplit = "training";
constexpr const char* kValidationSplit = "validation";

/// A new option is named when it changes, unless it is listed here.
std::map<std::string, std::string> options_that_matter(const GivenOptions& given) {
  static const std::set<std::string> others = {
      // The data is compared by its contents.
      "train_data", "val_data", "test_data", "in_memory_binary_criteo_path",
      "synthetic_multi_hot_criteo_path", "binary_path", "dataset_name", "skip_bad_rows",
      "user_data", "item_data",
      // These are compared by the values in effect.
      "batch_size", "seed", "shuffle_training_set", "optimizer", "adagrad", "learning_rate", "eps",
      "clip_grad_norm", "dropout", "embedding_regularizer", "lr_warmup_steps", "lr_decay_start",
      "lr_decay_steps", "change_lr", "lr_change_point", "lr_after_change_point", "precision",
      "allow_tf32", "embedding_dtype", "undersampling_rate", "average_weights",
      // Where the run is placed changes only rounding.
      "device", "threads", "nproc_per_node", "dist_timeout", "sharding", "fsdp", "memory_budget",
      "fit", "spill_dir", "cache_dir",
      // What it reads at its start, prints and saves.
      "config", "init_from", "output_dir", "overwrite", "save_model", "checkpoint_every",
      "keep_checkpoints", "resume", "tensorboard", "print_progress", "print_lr",
      "print_sharding_plan", "throughput_check_freq_within_epoch", "feature_worth", "profile",
      "profile_dir", "log_params", "collect_multi_hot_freqs_stats", "mmap_mode", "pin_memory",
      "shuffle_batches", "ranking_cutoff", "save_update_state", "accept_worse"};
  std::map<std::string, std::string> options;
  for (const auto& [name, values] : given) {
    if (!others.contains(name)) options[name] = fmt::format("{}", fmt::join(values, " "));
  }
  return options;
}

TrainingState describe_settings(const Run& run) {
  const RateSchedule& rate = run.settings.schedule;
  const Pass& train = run.inputs.train;
  const Settings& settings = run.settings;
  std::string schedule =
      fmt::format("{} with {} steps of warm-up and {} of decay from step {}", rate.rate,
                  rate.warmup_steps, rate.decay_steps, rate.decay_start);
  if (settings.rate_change_point)
    schedule += fmt::format(", changing to {} at step {}", rate.changed_rate, rate.change_step);
  if (settings.given_epsilon) schedule += fmt::format(", --eps {}", *settings.given_epsilon);
  if (settings.clip_grad_norm > 0)
    schedule += fmt::format(", --clip_grad_norm {}", settings.clip_grad_norm);
  if (run.settings.dropout > 0) schedule += fmt::format(", --dropout {}", run.settings.dropout);
  if (run.settings.embedding_regularizer > 0)
    schedule += fmt::format(", --embedding_regularizer {}", run.settings.embedding_regularizer);
  return {.global_batch = run.settings.global_batch,
          .fixed = {{"the optimiser", name_of(run.settings.optimizer.kind)},
                    {"--undersampling_rate", fmt::to_string(run.settings.data.undersampling_rate)},
                    {TrainingState::kAveraging, fmt::to_string(settings.averages_weights)},
                    {"--seed", fmt::to_string(run.settings.loop.seed)},
                    {"--shuffle_training_set", fmt::to_string(run.settings.shuffle)},
                    {"the number of training rows",
                     format_count(train.data == nullptr ? 0 : train.data->rows())},
                    {"the number of rows in an epoch", format_count(train.rows)}},
          .schedule = schedule,
          .options = options_that_matter(run.settings.given)};
}

/// Random data follows from the seed.
std::map<std::string, const Dataset*> splits_to_compare(const Run& run) {
  if (run.settings.data.is_random()) return {};
  return {{kTrainingSplit, run.inputs.train.data},
          {kValidationSplit, run.inputs.val.data},
          {"test", run.inputs.test.data}};
}

std::optional<DataDigest> digest_of_split(const Run& run, const Dataset* data, int64_t most_rows) {
  if (data == nullptr) return DataDigest{.most_rows = most_rows};
  return DataDigest::of(*data, most_rows, run.job);
}

/// Such as: --min_count was "1" and is now not given. Empty if there are none.
std::string changed_options(const Run& run, const TrainingState& now, bool with_epochs) {
  std::map<std::string, std::pair<std::string, std::string>> values;
  if (run.resumed->options) {
    for (const auto& [name, value] : *run.resumed->options) values[name].first = quote(value);
    for (const auto& [name, value] : *now.options) values[name].second = quote(value);
  } else if (run.saved->columns && run.inputs.columns) {
    const Columns& before = *run.saved->columns;
    const Columns& after = *run.inputs.columns;
    const auto words = [](const Columns& columns) {
      return quote(fmt::format("{}", fmt::join(columns.missing_values, " ")));
    };
    values = {{"weight_column", {quote(before.weight), quote(after.weight)}},
              {"time_column", {quote(before.time), quote(after.time)}},
              {"group_column", {quote(before.group), quote(after.group)}},
              {"missing_values", {words(before), words(after)}}};
  }
  std::vector<std::string> changes;
  for (const auto& [name, pair] : values) {
    if (pair.first == pair.second || (name == "epochs" && !with_epochs)) continue;
    changes.push_back(fmt::format("--{} was {} and is now {}", name,
                                  pair.first.empty() ? "not given" : pair.first,
                                  pair.second.empty() ? "not given" : pair.second));
  }
  return fmt::format("{}", fmt::join(changes, "; "));
}

[[noreturn]] void refuse_to_resume(const std::string& cause, const std::string& options) {
  throw OptionError(
      "--resume cannot go on: {}.{} Restore that, or start a new run from the checkpoint's weights "
      "with --init_from.",
      cause, options.empty() ? "" : fmt::format(" Among the options, {}.", options));
}

/// Empty if the rows are the same.
std::string describe_other_rows(const Run& run, const DataDigest& saved, const Dataset* data) {
  const int64_t rows = data == nullptr ? 0 : data->rows();
  if (rows != saved.rows)
    return fmt::format("it had {} rows and now has {}", format_count(saved.rows),
                       format_count(rows));
  const std::optional<DataDigest> now = digest_of_split(run, data, saved.most_rows);
  if (!now) return fmt::format("{} now has a row that cannot be read", data->describe());
  std::vector<std::string> names = saved.other_columns(*now);
  if (names.empty()) return "";
  for (std::string& name : names) name = name.empty() ? "the rows' weights" : quote(name);
  return fmt::format("{} has other values, or another order of rows, in {}", data->describe(),
                     list_some(names, 5));
}

void check_resumed_data(const Run& run, const std::string& options) {
  run.job.now_doing("comparing the data with the checkpoint's");
  const auto splits = splits_to_compare(run);
  if (!splits.empty() && !run.resumed->data.contains(kTrainingSplit)) {
    run.console.say(
        "Note: the checkpoint has no digest of its training data, so only the number of rows was "
        "compared.");
  }
  for (const auto& [split, saved] : run.resumed->data) {
    const auto found = splits.find(split);
    const std::string difference =
        describe_other_rows(run, saved, found == splits.end() ? nullptr : found->second);
    if (difference.empty()) continue;
    const std::string cause =
        fmt::format("the {} data is not the checkpoint's: {}", split, difference);
    const bool chose_an_epoch = !run.resumed->best_epoch.empty() && run.settings.patience > 0;
    if (split == kTrainingSplit || (split == kValidationSplit && chose_an_epoch))
      refuse_to_resume(cause, options);
    run.console.say("Note: {}.", cause);
  }
}

/// A schedule is the learning rate's, then options such as ", --dropout 0.1".
void note_other_schedule(const Run& run, const std::string& schedule) {
  std::map<std::string, std::array<std::string, 2>> settings;
  for (size_t when = 0; const std::string& text : {run.resumed->schedule, schedule}) {
    const std::vector<std::string> parts = absl::StrSplit(text, ", --");
    settings["the learning rate"][when] = parts[0];
    for (const std::string& option : std::span(parts).subspan(1)) {
      const size_t gap = option.find(' ');
      settings["--" + option.substr(0, gap)][when] = option.substr(gap + 1);
    }
    ++when;
  }
  for (const auto& [name, values] : settings) {
    const auto shown = [](const std::string& value) { return value.empty() ? "not set" : value; };
    if (values[0] != values[1])
      run.console.say("Note: {} was {}, and is now {}.", name, shown(values[0]), shown(values[1]));
  }
}

void note_shorter_log(const Run& run) {
  const Path log = run.output.path_of(RunOutput::kMetricsFile);
  std::error_code missing;
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(log, missing));
  if ((missing ? 0 : bytes) >= run.resumed->metrics_bytes) return;
  run.console.say("Note: {} lacks lines of the steps before the checkpoint. Its curves have a gap.",
                  log.native());
}

}  // namespace

TrainingState describe_run(const Run& run, bool is_hurried) {
  TrainingState state = describe_settings(run);
  for (const auto& [split, data] : splits_to_compare(run)) {
    if (auto digest = digest_of_split(run, data, is_hurried ? kHurriedDigestRows : kDigestRows))
      state.data[split] = std::move(*digest);
  }
  return state;
}

void check_resumed(const Run& run, const std::string& precision) {
  const TrainingState now = describe_settings(run);
  const std::string causes = changed_options(run, now, false);
  for (const auto& [name, value] : run.resumed->fixed) {
    const auto found = now.fixed.find(name);
    if (found == now.fixed.end() || found->second == value) continue;
    refuse_to_resume(fmt::format("{} was {} and is now {}", name, value, found->second), causes);
  }
  check_resumed_data(run, causes);
  if (const std::string options = changed_options(run, now, true); !options.empty()) {
    run.console.say(
        "Note: {}. The checkpoint's features, vocabularies and layers stay as they were.", options);
  }
  if (run.resumed->epoch >= run.settings.epochs) {
    run.console.say("Note: the checkpoint is beyond --epochs {}, so no step is left.",
                    run.settings.epochs);
  }
  note_other_schedule(run, now.schedule);
  const auto trained = run.saved->training.find("precision");
  if (trained != run.saved->training.end() && trained->second != precision) {
    run.console.say("Note: --precision was {}, and is now {}.", quote(trained->second), precision);
  }
  note_shorter_log(run);
}

}  // namespace hotrow
