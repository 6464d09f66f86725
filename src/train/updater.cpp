#include "train/updater.h"

#include <absl/strings/numbers.h>
#include <cmath>
#include "base/text.h"
#include "inputs/statistics_inputs.h"
#include "saved/atomic_directory.h"
#include "saved/carried_weights.h"
#include "train/evaluation.h"
#include "train/one_pass.h"

namespace hotrow {
namespace {

bool has_state_for(const StartingPoint& start, OptimizerKind kind) {
  const auto& training = start.manifest()->training;
  const auto saved = training.find("optimizer");
  return start.has_optimizer_state() && saved != training.end() && saved->second == name_of(kind) &&
         kind != OptimizerKind::kSgd;
}

void scale_sums(Model& model, Stream& stream, float factor) {
  const auto scaled = [&](std::vector<float> sums) {
    for (float& sum : sums) sum *= factor;
    return sums;
  };
  DenseParameters& dense = model.dense();
  for (const Parameter& tensor : dense.tensors()) {
    const TensorPart part = dense.moments().front();
    dense.write(stream, tensor, scaled(dense.read(stream, tensor, part)), part);
  }
  constexpr size_t kBlockRows = 1 << 16;
  for (GroupTables& group : model.groups()) {
    for (int64_t table = 0; table < std::ssize(group.group().tables); ++table) {
      EmbeddingTables& tables = group.holder_of(table);
      if (tables.share_of(table) == nullptr) continue;
      const std::vector<int64_t> all = tables.touched_rows(stream, table);
      for (size_t first = 0; first < all.size(); first += kBlockRows) {
        const auto rows = std::span(all).subspan(first, std::min(kBlockRows, all.size() - first));
        std::vector<float> sums;
        tables.read_rows(
            stream, table, rows,
            [&](const std::vector<float>& some) {
              sums.insert(sums.end(), some.begin(), some.end());
            },
            RowPart::kMoments);
        tables.write_rows(stream, table, rows, scaled(std::move(sums)), RowPart::kMoments);
      }
    }
  }
}

/// The AUC that the starting model had on its own validation rows, if `metrics` have lost most of
/// its lead over chance.
std::optional<double> lost_auc(const Metrics& metrics, const Manifest& start, const Run& run) {
  constexpr int64_t kFewestRows = 200;
  constexpr double kClearScore = 0.65, kLeastLeadLeft = 0.25;
  const auto saved = start.training.find(Update::kScore);
  double before = 0;
  if (saved == start.training.end() || !absl::SimpleAtod(saved->second, &before) ||
      run.labels().score_name() != "AUC" || start.schema != run.inputs.splits.first().schema())
    return std::nullopt;
  const double now = run.labels().standing(metrics).score;
  if (metrics.samples < kFewestRows || before < kClearScore || now == 0 ||
      now - 0.5 > kLeastLeadLeft * (before - 0.5))
    return std::nullopt;
  return before;
}

/// A label that has one value in all validation rows, which the starting model takes for next to
/// impossible.
const Task* stuck_label(const Metrics& metrics, const Labels& labels) {
  constexpr double kMostSurprise = 20;
  for (int64_t i = 0; i < labels.size(); ++i) {
    const Metrics& own = metrics.each_label()[i];
    if (labels[i].predicts_probabilities() && own[kConstantLoss].value_or(1) < 1e-9 &&
        own[kLoss].value_or(0) * own.samples > kMostSurprise)
      return &labels[i];
  }
  return nullptr;
}

int64_t earlier_steps(const Run& run) {
  return run.settings.update->earlier_rows / run.settings.global_batch + 1;
}

}  // namespace

Updater::Updater(const Run& run, const StartingPoint& start)
    : run_(run),
      start_(start),
      has_optimizer_state_(has_state_for(start, run.settings.optimizer.kind)) {
  carry();
  if (run.inputs.val.rows == 0 || !run.settings.loop.evaluate_on_epoch_end) return;
  Pass pass = run.inputs.val;
  // Statistics that have counted the held-out rows would give their labels away.
  if (run.inputs.statistics) {
    statistics_ = std::make_shared<IdStatistics>(saved_statistics(start, run.inputs).value());
    if (!run.inputs.repeats_counted_rows || !run.settings.holds_out)
      pass.add_inputs = inputs_from(statistics_);
  }
  metrics_ = evaluate(*QuietRun(run, run.settings, run.inputs, run.work), pass, "val").metrics;
  if (metrics_) rows_ = scored_rows(pass);
  if (!metrics_ || run.resumed != nullptr) return;
  if (const std::optional<double> before = lost_auc(*metrics_, *start.manifest(), run)) {
    run.console.warn(
        fmt::format("the starting model has an AUC of {:.3f} on the new validation rows, where it "
                    "had {:.3f} on its own validation rows. If the new training labels are wrong, "
                    "the new validation labels are too, and a bad update may be accepted. Check "
                    "them, or give --val_data that you trust.",
                    run.labels().standing(*metrics_).score, *before));
  }
}

void Updater::carry() {
  const Inputs& inputs = run_.inputs;
  Model& model = run_.work.model;
  model.initialize(*run_.work.stream, start_.manifest()->seed);
  const UpdatedModel updated{
      inputs.splits.first().schema(), inputs.columns ? &*inputs.columns : nullptr, run_.ids,
      inputs.statistics.get(),
      has_optimizer_state_ ? std::optional(run_.settings.optimizer) : std::nullopt};
  const int64_t fresh = carry_weights(start_, updated, model, *run_.work.stream);
  model.set_state(*run_.work.stream, state_after(earlier_steps(run_)));
  if (fresh > 0) {
    run_.console.say_once(fmt::format(
        "Note: {} of the {} dense tensors are new with these columns, and start at random.", fresh,
        model.dense().tensors().size()));
  }
}

std::optional<ScoredRows> Updater::scored_rows(Pass pass) const {
  constexpr int64_t kMostOutputs = 1 << 20;
  if (run_.settings.model.predicts_next_item()) return std::nullopt;
  pass.rows =
      std::min(pass.rows, std::max(kMostOutputs / run_.labels().outputs(), pass.batch_size));
  int signal = 0;
  return score_rows(run_, pass, signal);
}

void Updater::estimate_optimizer_state() {
  const OptimizerKind kind = run_.settings.optimizer.kind;
  run_.console.say("Updating the model in {}, which has learned from {} rows.",
                   start_.path().native(), format_count(run_.settings.update->earlier_rows));
  if (has_optimizer_state_ || kind == OptimizerKind::kSgd) return;
  run_.console.say(
      "Note: it was saved without the state of {}, so a first pass at learning rate 0 estimates "
      "that state.",
      name_of(kind));
  const Pass& pass = run_.inputs.train;
  train_one_pass(run_, pass, 0, 0);
  // Adagrad sums over all the steps so far, which went over each row about twice.
  const double times = 2.0 * run_.settings.update->earlier_rows / pass.rows;
  if (kind != OptimizerKind::kAdam)
    scale_sums(run_.work.model, *run_.work.stream, static_cast<float>(times));
  run_.work.model.set_state(*run_.work.stream, state_after(pass.batches()));
}

std::string Updater::doubt(const Metrics& of_update) const {
  if (!run_.settings.holds_out) return "";
  if (const Task* label = stuck_label(*metrics_, run_.labels())) {
    return fmt::format(
        "the label {} has one value in all validation rows, which is unlike the earlier data. "
        "Check how the new labels were made.",
        quote(label->name));
  }
  if (lost_auc(*metrics_, *start_.manifest(), run_) &&
      lost_auc(of_update, *start_.manifest(), run_))
    return "neither the starting model nor the update can predict the new labels. Check that they "
           "belong to their rows.";
  if (run_.inputs.repeats_counted_rows &&
      2 * run_.inputs.train.rows <= run_.settings.update->earlier_rows)
    return "the model has learned from many of these rows already, and the update would lose the "
           "id statistics of all earlier rows. Give only new rows.";
  return "";
}

bool Updater::judge(TrainSummary& summary) {
  if (!metrics_ || !summary.val) {
    run_.console.say(
        "Note: with no validation, the update is not compared with the starting model.");
    return true;
  }
  const Labels& labels = run_.labels();
  const Labels::Standing before = labels.standing(*metrics_), after = labels.standing(*summary.val);
  const std::optional<ScoredRows> rows = rows_ ? scored_rows(run_.inputs.val) : std::nullopt;
  // A user's NDCG is from 0 to 1, so it varies no more than a coin with the same mean.
  const bool is_worse =
      rows ? labels.is_clearly_worse(*rows_, *rows)
           : labels.size() == 0 &&
                 before.score - after.score >
                     2 * std::sqrt(before.score * (1 - before.score) / metrics_->samples);
  const std::string figures = labels.compare(*metrics_, *summary.val);
  summary.start_val = metrics_;
  const char* advice =
      run_.inputs.repeats_counted_rows
          ? "The model has learned from many of these rows already. Give only new rows."
          : "Check the new data, its labels above all, and any --learning_rate.";
  const std::string fault =
      is_worse ? fmt::format("the update validates worse than the starting model: {}. {}", figures,
                             advice)
               : doubt(*summary.val);
  if (fault.empty()) {
    run_.console.say("On the validation rows, the update {} the starting model: {}.",
                     after.score > before.score ? "beats" : "is within the noise of", figures);
    return true;
  }
  const bool is_saved = run_.settings.accepts_worse;
  run_.console.warn(fault + (is_saved ? " The update is saved, as --accept_worse asks."
                                      : " The starting model is kept unchanged. Add --accept_worse "
                                        "to save the update anyway."));
  std::ranges::move(run_.console.take_warnings(), std::back_inserter(summary.warnings));
  if (is_saved) return true;
  carry();
  summary.kept_start = true;
  summary.val = metrics_;
  summary.best_epoch.reset();
  summary.worth = {};
  return false;
}

}  // namespace hotrow
