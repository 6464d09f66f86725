#include "train/evaluation.h"

#include "model/next_item_judge.h"

namespace hotrow {
namespace {

Evaluation score_batches(const Run& run, const Pass& pass, const std::string& split,
                         Loader& loader) {
  Model& model = run.work.model;
  Stream& stream = *run.work.stream;
  ProgressBar bar(run.console, fmt::format("Evaluating {} set", split));
  LabelTallies scores(run.labels(), run.settings.loop.ranking_cutoff);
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
          done * pass.batch_size + slice.first + (bad - logits.begin()) / run.labels().outputs() +
              1,
          split, *bad);
    }
    scores.add(logits, batch->host);
    ++done;
    if (bar.is_due()) bar.show(done, pass.batches());
  }
  for (const std::string& note : stream.take_notes()) run.console.say("Note: {}", note);
  run.job.now_doing("evaluating");
  const Metrics metrics = scores.metrics(run.job);
  run.labels().print(metrics, split, run.console);
  return {metrics};
}

/// [items, dim], on every rank. They go through a loader, since other ranks may hold their rows.
std::vector<float> item_vectors(const Run& run, const Windows& like) {
  const Catalogue& catalogue = *run.inputs.catalogue;
  const int64_t count = run.settings.model.candidates, ranks = run.job.ranks();
  const Windows nobody(like.features(), std::vector<Window>(catalogue.blocks(count) * ranks));
  Pass pass{&nobody, ranks, nobody.rows()};
  pass.add_choice = [&](int64_t block, Batch& batch) {
    catalogue.offer_block(block, count, batch);
  };
  Loader loader = evaluation_loader(run, pass);
  Model& model = run.work.model;
  std::vector<float> vectors;
  run.job.guard([&] {
    while (const LoadedBatch* batch = loader.next()) {
      model.predict(*run.work.stream, batch->device);
      std::ranges::copy(
          model.network().values(*run.work.stream, model.graph().next_item()->item_vectors),
          std::back_inserter(vectors));
    }
  });
  return vectors;
}

Evaluation rank_next_items(const Run& run, const Pass& pass, const std::string& split) {
  const auto& windows = dynamic_cast<const Windows&>(*pass.data);
  Model& model = run.work.model;
  NextItemJudge judge(run.work.pool.backend(), item_vectors(run, windows), *run.inputs.catalogue,
                      run.ids, run.settings.loop.ranking_cutoff, run.settings.excludes_seen);
  Loader loader = evaluation_loader(run, pass);
  return run.job.guard([&]() -> Evaluation {
    const int64_t dim = model.config().embedding.dim;
    ProgressBar bar(run.console, fmt::format("Evaluating {} set", split));
    for (int64_t done = 0; const LoadedBatch* batch = loader.next(); ++done) {
      if (const int signal = run.console.stop_signal(batch->stop_signal))
        return {.stop_signal = signal};
      model.predict(*run.work.stream, batch->device);
      const std::vector<float> users = model.logits(*run.work.stream, batch->host.rows);
      const int64_t first = done * pass.batch_size + batch->host.share_of(-1).before;
      for (int64_t row = 0; row < batch->host.rows; ++row)
        judge.add(windows[first + row], std::span(users).subspan(row * dim, dim));
      if (bar.is_due()) bar.show(done, pass.batches());
    }
    run.job.now_doing("evaluating");
    const Metrics metrics = judge.metrics(run.job);
    run.labels().print(metrics, split, run.console);
    return {metrics};
  });
}

}  // namespace

std::optional<ScoredRows> score_rows(const Run& run, const Pass& pass, int& stop_signal) {
  Model& model = run.work.model;
  Stream& stream = *run.work.stream;
  Loader loader = evaluation_loader(run, pass);
  ScoredRows rows;
  run.job.guard([&] {
    while (const LoadedBatch* batch = loader.next()) {
      stop_signal = run.console.stop_signal(batch->stop_signal);
      if (stop_signal != 0) break;
      model.predict(stream, batch->device);
      const std::vector<float> logits = model.logits(stream, batch->host.rows);
      rows.outputs.insert(rows.outputs.end(), logits.begin(), logits.end());
      rows.labels.insert(rows.labels.end(), batch->host.labels.begin(), batch->host.labels.end());
    }
  });
  for (const std::string& note : stream.take_notes()) run.console.say("Note: {}", note);
  if (stop_signal != 0) return std::nullopt;
  rows.outputs = run.job.concatenate(std::move(rows.outputs), "the ranks' scores");
  rows.labels = run.job.concatenate(std::move(rows.labels), "the ranks' scores");
  if (first_not_finite(rows.outputs) != rows.outputs.end()) return std::nullopt;
  return rows;
}

Evaluation evaluate(const Run& run, const Pass& pass, const std::string& split) {
  run.job.now_doing("evaluating", Progress::kSteps);
  if (run.settings.model.predicts_next_item()) return rank_next_items(run, pass, split);
  Loader loader = evaluation_loader(run, pass);
  return run.job.guard([&] { return score_batches(run, pass, split, loader); });
}

}  // namespace hotrow
