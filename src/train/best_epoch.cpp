#include "train/best_epoch.h"

#include <fmt/format.h>

#include "saved/atomic_directory.h"
#include "train/evaluation.h"

namespace hotrow {

BestEpoch::BestEpoch(const Run& run, const Path& start) : run_(run) {
  if (!run.settings.output.directory) {
    const Path& scratch = temporary_.emplace(run.settings, run.job).path();
    if (!scratch.empty()) directory_ = scratch / Checkpoints::kBestName;
    return;
  }
  directory_ = run.output.path_of(Checkpoints::kDirectoryName) / Checkpoints::kBestName;
  if (run.resumed != nullptr) resume_from(start);
}

void BestEpoch::resume_from(const Path& checkpoint) {
  Job& job = run_.job;
  const TrainingState& state = *run_.resumed;
  std::optional<StartingPoint> best;
  if (!state.best_epoch.empty()) {
    best.emplace(checkpoint / Checkpoints::kBestName, job.rank(), job.ranks());
  } else if (!state.options) {
    // The first release kept it only beside the checkpoints. It may be later than this one, but
    // this run repeats the steps to it.
    try {
      best.emplace(directory_, job.rank(), job.ranks());
      if (!best->manifest() || !best->manifest()->training.contains("best_epoch")) best.reset();
    } catch (const DataError& error) {
      if (std::filesystem::exists(directory_)) run_.console.say("Note: {}", error.what());
    }
    if (job.sum(best ? 0 : 1, "the best epoch's checksums") > 0) best.reset();
  }
  if (!best) {
    if (state.epoch == 0) return;
    return run_.console.warn(fmt::format(
        "The checkpoint comes without the best of its earlier epochs, so the best is chosen from "
        "epoch {} on, and may be worse than an unbroken run's. Start afresh to choose among all.",
        state.epoch));
  }
  const auto& training = best->manifest()->training;
  if (training.at("val_samples") != fmt::to_string(run_.inputs.val.rows)) {
    throw OptionError(
        "--resume cannot go on: the best epoch so far was chosen on {} validation rows, and there "
        "are now {}. "
        "Restore that data, or start a new run with --init_from.",
        training.at("val_samples"), run_.inputs.val.rows);
  }
  epochs_ = std::stoll(training.at("best_epoch"));
  if (training.contains("rate_halvings")) halvings_ = std::stoi(training.at("rate_halvings"));
  standing_ = {std::stod(training.at("best_score")), std::stod(training.at("best_loss"))};
  if (!state.best_epoch.empty()) copy_model(*best, directory_, job);
}

void BestEpoch::offer(int64_t epochs, const TrainSummary& summary) {
  const Metrics& val = *summary.val;
  const Labels::Standing standing = run_.labels().standing(val);
  if (epochs_ > 0 && (epochs <= epochs_ || !Labels::is_better(standing, standing_))) return;
  halvings_ = halvings(epochs - 1);
  epochs_ = epochs;
  standing_ = standing;
  metrics_ = summary.val;
  if (directory_.empty()) return;
  Manifest manifest = describe_training(run_, summary);
  manifest.training.insert({{"best_epoch", fmt::to_string(epochs)},
                            {"best_score", fmt::to_string(standing.score)},
                            {"best_loss", fmt::to_string(standing.loss)},
                            {"val_samples", fmt::to_string(val.samples)}});
  if (halvings_ > 0) manifest.training["rate_halvings"] = fmt::to_string(halvings_);
  save_weights(run_, directory_, std::move(manifest), false);
  run_.job.barrier("the best epoch's weights");
}

bool BestEpoch::is_out_of_patience(int64_t epochs, const Metrics& val) const {
  // Results that get worse show overfitting, which will not pass. Flat ones may improve again, once
  // the embeddings have grown enough to interact.
  constexpr double kRisenLoss = 1.01;
  constexpr double kFallenScore = 0.005;
  const Settings& settings = run_.settings;
  const auto [score, loss] = run_.labels().standing(val);
  const bool is_flat = loss < kRisenLoss * standing_.loss || score > standing_.score - kFallenScore;
  return epochs - epochs_ >= std::max(settings.patience, is_flat ? settings.plateau_patience : 0);
}

int BestEpoch::halvings(int64_t epochs) const {
  if (!run_.settings.halves_rate || epochs_ == 0) return 0;
  return halvings_ + static_cast<int>((epochs - epochs_) / 2);
}

void BestEpoch::restore(int64_t epochs, TrainSummary& summary) {
  if (epochs_ == 0) return;
  if (directory_.empty()) {
    return run_.console.say(
        "Note: epoch {} was the best, but it was not kept. On several hosts, keeping it needs "
        "--output_dir.",
        epochs_ - 1);
  }
  summary.best_epoch = epochs_ - 1;
  run_.console.say(
      "Keeping epoch {}, the best of {}. Give --epochs to train for a fixed number instead.",
      epochs_ - 1, epochs);
  if (epochs_ == epochs) return;
  Model& model = run_.work.model;
  model.initialize(*run_.work.stream, model.seed());
  const StartingPoint best(directory_, run_.job.rank(), run_.job.ranks());
  best.load_into(model, *run_.work.stream);
  best.load_optimizer_into(model, *run_.work.stream);
  run_.job.barrier("the best epoch's weights");
  if (metrics_) {
    summary.val = metrics_;
    return run_.labels().print(*metrics_, "val", run_.console);
  }
  const Evaluation result = evaluate(run_, run_.inputs.val, "val");
  summary.val = result.metrics;
  summary.stop_signal = result.stop_signal;
}

void BestEpoch::remove() const {
  if (temporary_ || !run_.job.is_leader()) return;
  remove_whole_directory(directory_);
  std::error_code not_empty;
  std::filesystem::remove(directory_.parent_path(), not_empty);
}

}  // namespace hotrow
