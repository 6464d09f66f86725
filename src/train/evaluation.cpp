#include "train/evaluation.h"

#include <algorithm>

namespace hotrow {
namespace {

std::string rounded_or_undefined(const std::optional<double>& figure) {
  return figure ? fmt::format("{:.6f}", *figure) : "undefined";
}

void print_metrics(const Metrics& metrics, const std::string& split, Console& console) {
  console.say("AUROC over {} set: {}.", split,
              metrics.auroc ? fmt::format("{:#}", *metrics.auroc) : "undefined");
  console.say("Number of {} samples: {}", split, metrics.samples);
  console.say("Log loss over {} set: {}; normalised entropy: {}; calibration: {}", split,
              rounded_or_undefined(metrics.logloss),
              rounded_or_undefined(metrics.normalized_entropy),
              rounded_or_undefined(metrics.calibration));
  // Far enough above 1 that chance, on a model with nothing to learn, does not get there.
  if (metrics.normalized_entropy > 1.5) {
    console.say(
        "Note: that is much worse than always predicting the click rate. If the model has been "
        "trained, the usual cause is too high a learning rate.");
  }
  if (!metrics.auroc) {
    console.say("Note: every {} label is {}. An AUROC needs rows of both labels.", split,
                metrics.positives > 0 ? 1 : 0);
  }
}

Evaluation score_batches(const Run& run, const Pass& pass, const std::string& split,
                         Loader& loader) {
  Model& model = run.work.model;
  Stream& stream = *run.work.stream;
  ProgressBar bar(run.console, fmt::format("Evaluating {} set", split));
  ScoreCollector scores;
  int64_t done = 0;
  while (const LoadedBatch* batch = loader.next()) {
    if (batch->stop_signal != 0) return {.stop_signal = batch->stop_signal};
    model.predict(stream, batch->device);
    const std::vector<float> logits = model.logits(stream, batch->host.rows);
    if (const auto bad = std::ranges::find_if_not(logits, is_finite); bad != logits.end()) {
      const Slice slice =
          Slice::of(batch->device.global_samples(), run.job.rank(), run.job.ranks());
      throw Error(
          "The model scores row {} of the {} set as {}. Its weights or that row's dense values are "
          "too large: lower --learning_rate, or check the row.",
          done * pass.batch_size + slice.first + (bad - logits.begin()) + 1, split, *bad);
    }
    scores.add(logits, batch->host.labels);
    ++done;
    if (bar.is_due()) bar.show(done, pass.batches());
  }
  for (const std::string& note : stream.take_notes()) run.console.say("Note: {}", note);
  const Metrics metrics = scores.metrics(run.job);
  print_metrics(metrics, split, run.console);
  return {metrics};
}

}  // namespace

Evaluation evaluate(const Run& run, const Pass& pass, const std::string& split) {
  run.job.now_doing("evaluating");
  Loader loader(run.job, run.work.evaluation_batches, *run.work.stream, run.ids, pass,
                RowOrder(pass.data->rows(), false, 0, 0), false);
  return run.job.guard([&] { return score_batches(run, pass, split, loader); });
}

}  // namespace hotrow
