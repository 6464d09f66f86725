#include "train/search.h"

#include <ostream>

#include "base/text.h"
#include "saved/atomic_directory.h"
#include "train/evaluation.h"
#include "train/training_loop.h"

namespace hotrow {
namespace {

/// Each member adds its time and memory to scoring.
constexpr size_t kMostMembers = 8;
constexpr size_t kMostTrials = 500;
constexpr int64_t kMostComparedOutputs = 1 << 20;
/// The rest is for averaging, testing and saving.
constexpr double kShareForTraining = 0.95;

struct Change {
  const char* option;
  double factor;
};
constexpr std::array kChanges = {
    Change{"embedding_regularizer", 4},    Change{"learning_rate", 0.5}, Change{"dropout", 1.75},
    Change{"embedding_regularizer", 0.25}, Change{"learning_rate", 2},   Change{"dropout", 0.5}};

std::map<std::string, double> searched_values(const Settings& settings) {
  // A float's shortest digits, and not those of the double that it would become.
  const auto shortest = [](float value) { return std::stod(fmt::to_string(value)); };
  return {{"learning_rate", settings.schedule.rate},
          {"dropout", shortest(settings.dropout)},
          {"embedding_regularizer", shortest(settings.embedding_regularizer)},
          {"seed", settings.loop.seed}};
}

/// Whether it stays near the first settings, where no run diverges. A higher rate may make SGD do
/// so.
bool apply(const Change& change, const Settings& first, Settings& settings) {
  if (first.given.contains(change.option)) return false;
  const std::string_view option = change.option;
  if (option == "learning_rate") {
    const double times = (settings.schedule.rate *= change.factor) / first.schedule.rate;
    return times > 0.1 && times < (first.optimizer.kind == OptimizerKind::kSgd ? 1.1 : 4.1);
  }
  float& value = option == "dropout" ? settings.dropout : settings.embedding_regularizer;
  value *= static_cast<float>(change.factor);
  return value > 0 && value < 0.65;
}

}  // namespace

std::optional<double> Search::first_deadline(const Settings& settings) {
  if (!settings.loop.time_budget) return std::nullopt;
  // It has its features to measure as well.
  return *settings.loop.time_budget * (2 * kShareForTraining - 1);
}

Search::Search(const Run& run, const TrainSummary& summary, double seconds_training)
    : base_(run), scratch_(run.settings, run.job) {
  keep(run, summary, seconds_training);
}

bool Search::keep(const Run& run, const TrainSummary& summary, double seconds) {
  const Stopwatch keeping;
  Pass pass = run.inputs.val;
  pass.rows =
      std::min(pass.rows, std::max(kMostComparedOutputs / run.labels().outputs(), pass.batch_size));
  int signal = 0;
  std::optional<ScoredRows> rows = score_rows(run, pass, signal);
  // The first model is kept whatever happens.
  if (!rows && !tried_.empty()) return signal == 0;
  save_weights(run, directory_of(tried_.size()), describe_training(run, summary), false);
  const double epochs = summary.best_epoch ? *summary.best_epoch + 1
                                           : 1.0 * summary.steps / run.inputs.train.batches();
  const double score = rows ? run.labels().score(*rows).value_or(0) : 0;
  tried_.push_back({{searched_values(run.settings), epochs, seconds, score},
                    run.settings,
                    summary.val,
                    rows ? std::move(rows->outputs) : std::vector<float>{0}});
  if (rows) labels_ = std::move(rows->labels);
  run.job.barrier("a trial's weights");
  if (const std::vector<size_t> order = ranking(); order.size() > kMostMembers) {
    tried_[order.back()].outputs = {};
    if (run.job.is_leader()) remove_whole_directory(directory_of(order.back()));
  }
  seconds_to_keep_ = keeping.seconds();
  return signal == 0;
}

std::vector<size_t> Search::ranking() const {
  std::vector<size_t> order;
  for (size_t i = 0; i < tried_.size(); ++i) {
    if (!tried_[i].outputs.empty()) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return tried_[i].trial.score; });
  return order;
}

Settings Search::next_settings() {
  Settings settings = tried_[ranking().front()].settings;
  for (size_t attempt = 0; attempt < kChanges.size(); ++attempt) {
    Settings changed = settings;
    if (!apply(kChanges[changes_++ % kChanges.size()], base_.settings, changed)) continue;
    settings = std::move(changed);
    break;
  }
  settings.loop.seed = base_.settings.loop.seed % (int64_t{1} << 52) + std::ssize(tried_);
  return settings;
}

bool Search::try_settings(const Settings& settings, double deadline,
                          const MakeWorkspace& make_workspace) {
  const Stopwatch training;
  std::ostream nowhere(nullptr);
  Console console(nowhere, nowhere, 0);
  const std::unique_ptr<Workspace> work = make_workspace(settings, console);
  const QuietRun trial(base_, settings, base_.inputs, *work, deadline);
  const Run& run = *trial;
  work->model.initialize(*work->stream, settings.loop.seed);
  std::optional<BestEpoch> best;
  if (settings.patience > 0) best.emplace(scratch_.path() / Checkpoints::kBestName, run);
  TrainSummary summary{.precision = name_of(work->model.training().precision)};
  run_epochs(run, best ? &*best : nullptr, summary);
  return summary.stop_signal == 0 && keep(run, summary, training.seconds());
}

std::vector<size_t> Search::choose_members(const TrainSummary& summary) const {
  std::vector<size_t> order = ranking();
  const int64_t budget =
      base_.job.sum(base_.settings.ranks.memory_budget.value_or(0), "the ranks' memory");
  if (budget > 0)
    order.resize(std::clamp<size_t>(budget / std::max<int64_t>(summary.memory.tables(), 1), 1,
                                    order.size()));
  // Of the averages of the best few, the best. Any other subset would fit the validation rows'
  // noise.
  ScoredRows mean{tried_[order[0]].outputs, labels_};
  double best = tried_[order[0]].trial.score;
  size_t count = 1;
  for (size_t members = 2; members <= order.size(); ++members) {
    const std::vector<float>& next = tried_[order[members - 1]].outputs;
    for (size_t i = 0; i < next.size(); ++i)
      mean.outputs[i] += (next[i] - mean.outputs[i]) / static_cast<float>(members);
    if (const std::optional<double> score = base_.labels().score(mean); score > best)
      std::tie(best, count) = std::pair(*score, members);
  }
  order.resize(count);
  return order;
}

void Search::print_trials() const {
  Console& console = base_.console;
  constexpr const char* kRow = "{:>5}  {:>13}  {:>7}  {:>11}  {:>6}  {:>7}  {:>14}  {}";
  console.say(kRow, "Trial", "Learning rate", "Dropout", "Regulariser", "Epochs", "Seconds",
              base_.labels().score_name(), "Averaged");
  const auto brief = [](double value) { return fmt::format("{:.3g}", value); };
  for (size_t number = 0; const Tried& one : tried_) {
    const Trial& trial = one.trial;
    console.say(kRow, number++, brief(trial.settings.at("learning_rate")),
                brief(trial.settings.at("dropout")),
                brief(trial.settings.at("embedding_regularizer")), brief(trial.epochs),
                fmt::format("{:.1f}", trial.seconds), fmt::format("{:.4f}", trial.score),
                trial.is_member ? "yes" : "no");
  }
}

Run Search::finish(const MakeWorkspace& make_workspace, TrainSummary& summary) {
  const double budget = *base_.settings.loop.time_budget;
  base_.console.say("--time_budget has {:.0f} s left for trying other settings.",
                    std::max(budget - base_.since_start.seconds(), 0.0));
  for (ProgressBar bar(base_.console, "Searching", "s");
       tried_.size() < kMostTrials && !labels_.empty();) {
    const double deadline =
        budget * kShareForTraining - seconds_to_keep_ * (1 + std::min(tried_.size(), kMostMembers));
    const double now = base_.since_start.seconds();
    if (bar.is_due()) bar.show(std::llround(now), std::llround(budget));
    // A trial that is cut much shorter than the first would be of no use.
    const bool has_time = deadline - now > tried_.front().trial.seconds / 3;
    if (!base_.job.leader_says(has_time, "the time budget") ||
        !try_settings(next_settings(), deadline, make_workspace))
      break;
  }

  const std::vector<size_t> members = choose_members(summary);
  const Tried& best = tried_[members.front()];
  final_settings_ = best.settings;
  final_settings_.output = base_.settings.output;
  final_settings_.model.members = std::ssize(members);
  final_work_ = make_workspace(final_settings_, base_.console);
  Model& model = final_work_->model;
  model.initialize(*final_work_->stream, best.settings.loop.seed);
  for (int64_t member = 0; const size_t trial : members) {
    tried_[trial].trial.is_member = true;
    StartingPoint(directory_of(trial), base_.job.rank(), base_.job.ranks())
        .load_into_member(model, *final_work_->stream, member++);
  }
  base_.job.barrier("the members' weights");
  print_trials();
  base_.console.say("The model is the average of {} of those {}.", members.size(), tried_.size());
  for (const Tried& one : tried_) summary.trials.push_back(one.trial);

  Run run{final_settings_, base_.inputs,  base_.ids,     base_.job,         *final_work_,
          base_.output,    base_.console, base_.profile, base_.since_start, nullptr,
          nullptr,         base_.script,  base_.details, base_.usual_values};
  // After a signal, the best member's figures stand in.
  summary.val = evaluate(run, run.inputs.val, "val").metrics;
  if (!summary.val) summary.val = best.val;
  return run;
}

}  // namespace hotrow
