#include "train/evaluation.h"

namespace hotrow {
namespace {

Evaluation score_batches(const Run& run, const Pass& pass, const std::string& split,
                         Loader& loader) {
  Model& model = run.work.model;
  Stream& stream = *run.work.stream;
  ProgressBar bar(run.console, fmt::format("Evaluating {} set", split));
  const auto scores = run.task().tally(pass.data->schema().labels);
  int64_t done = 0;
  while (const LoadedBatch* batch = loader.next()) {
    if (const int signal = run.console.stop_signal(batch->stop_signal))
      return {.stop_signal = signal};
    model.predict(stream, batch->device);
    const std::vector<float> logits = model.logits(stream, batch->host.rows);
    if (const auto bad = first_not_finite(logits); bad != logits.end()) {
      const Slice slice =
          Slice::of(batch->device.global_samples(), run.job.rank(), run.job.ranks());
      throw Error(
          "The model scores row {} of the {} set as {}. Its weights or that row's dense values are "
          "too large: lower --learning_rate, or check the row.",
          done * pass.batch_size + slice.first + (bad - logits.begin()) / model.config().labels + 1,
          split, *bad);
    }
    scores->add(logits, batch->host);
    ++done;
    if (bar.is_due()) bar.show(done, pass.batches());
  }
  for (const std::string& note : stream.take_notes()) run.console.say("Note: {}", note);
  run.job.now_doing("evaluating");
  const Metrics metrics = scores->metrics(run.job);
  run.task().print(metrics, split, run.console);
  return {metrics};
}

}  // namespace

Evaluation evaluate(const Run& run, const Pass& pass, const std::string& split) {
  run.job.now_doing("evaluating", Progress::kSteps);
  Loader loader = evaluation_loader(run, pass);
  return run.job.guard([&] { return score_batches(run, pass, split, loader); });
}

}  // namespace hotrow
