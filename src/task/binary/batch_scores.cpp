#include "task/binary/batch_scores.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.h"
#include "dist/job.h"

namespace hotrow {
namespace {

using Score = BatchScores::Score;

void sort_by_group_and_logit(std::vector<Score>& scores) {
  // By every field, so that sums do not depend on the ranks' order.
  std::ranges::sort(scores, {}, [](const Score& score) {
    return std::tie(score.group, score.logit, score.label, score.weight);
  });
}

/// A pair counts as the product of its weights, and a tie as half of that.
std::optional<double> auroc_of_sorted(std::span<const Score> scores) {
  double positives = 0;
  double negatives = 0;
  double wins = 0;
  for (size_t i = 0; i < scores.size();) {
    double tied[2] = {0, 0};
    for (const float logit = scores[i].logit; i < scores.size() && scores[i].logit == logit; ++i)
      tied[scores[i].label > 0 ? 1 : 0] += scores[i].weight;
    wins += tied[1] * (negatives + tied[0] / 2);
    negatives += tied[0];
    positives += tied[1];
  }
  if (positives == 0 || negatives == 0) return std::nullopt;
  return wins / (positives * negatives);
}

void add_weighted(std::vector<Score> scores, Metrics& metrics) {
  sort_by_group_and_logit(scores);
  double loss = 0;
  double weight = 0;
  for (const Score& score : scores) {
    loss += score.weight * loss_of(score.logit, score.label);
    weight += score.weight;
  }
  if (weight == 0) return;
  metrics.figures.push_back({kWeightedAuroc, auroc_of_sorted(scores)});
  metrics.figures.push_back({kWeightedLogLoss, loss / weight});
}

void add_grouped(std::vector<Score> scores, Metrics& metrics) {
  if (scores.empty()) return;
  sort_by_group_and_logit(scores);
  int64_t groups = 0;
  double sum = 0;
  int64_t rows = 0;
  for (auto first = scores.begin(), end = first; first != scores.end(); first = end) {
    end = std::find_if(first, scores.end(),
                       [&](const Score& score) { return score.group != first->group; });
    const auto auroc = auroc_of_sorted({first, end});
    if (!auroc || first->group == kMissingId) continue;
    sum += *auroc * (end - first);
    rows += end - first;
    ++groups;
  }
  metrics.figures.push_back({kGroupedAuroc, rows > 0 ? std::optional(sum / rows) : std::nullopt});
  metrics.figures.push_back({.name = kGroups, .value = groups, .is_count = true});
}

std::string rounded_or_undefined(const std::optional<double>& figure) {
  return figure ? fmt::format("{:.6f}", *figure) : "undefined";
}

}  // namespace

void BatchScores::add(std::span<const float> logits, const Batch& batch) {
  for (size_t i = 0; i < logits.size(); ++i) {
    const size_t row = i / labels_.size();
    const size_t label = i % labels_.size();
    plain_[label].add(logits.subspan(i, 1), std::span(batch.labels).subspan(i, 1));
    histograms_[label].add(logits[i], batch.labels[i]);
    if (!batch.weights.empty())
      weighted_[label].push_back({0, logits[i], batch.labels[i], batch.weights[row]});
    if (!batch.groups.empty())
      grouped_[label].push_back({batch.groups[row], logits[i], batch.labels[i], 1});
  }
}

Metrics BatchScores::metrics(Job& job) {
  std::vector<Metrics> all;
  for (size_t label = 0; label < labels_.size(); ++label) {
    Metrics& metrics = all.emplace_back(plain_[label].metrics(job));
    metrics.label = labels_[label];
    histograms_[label].describe(job, metrics);
    add_weighted(job.concatenate(std::move(weighted_[label]), "the ranks' weighted scores"),
                 metrics);
    add_grouped(job.concatenate(std::move(grouped_[label]), "the ranks' grouped scores"), metrics);
  }
  return Metrics::of_labels(std::move(all));
}

void print_metrics(const Metrics& metrics, const std::string& split, Console& console) {
  console.say("AUROC over {} set: {}.", split,
              metrics[kAuroc] ? fmt::format("{:#}", *metrics[kAuroc]) : "undefined");
  console.say("Number of {} samples: {}", split, metrics.samples);
  console.say("Log loss over {} set: {}; normalised entropy: {}; calibration: {}", split,
              rounded_or_undefined(metrics[kLogLoss]),
              rounded_or_undefined(metrics[kNormalizedEntropy]),
              rounded_or_undefined(metrics[kCalibration]));
  if (metrics[kWeightedLogLoss]) {
    console.say("With weights, over {} set: AUC {}; log loss {}", split,
                rounded_or_undefined(metrics[kWeightedAuroc]),
                rounded_or_undefined(metrics[kWeightedLogLoss]));
  }
  if (metrics[kGroups]) {
    console.say("Grouped AUC over {} set: {}, from {} groups with both labels", split,
                rounded_or_undefined(metrics[kGroupedAuroc]),
                format_count(std::llround(*metrics[kGroups])));
  }
  if (!metrics.labels.empty()) console.say("Those are the means over the labels:");
  for (const Metrics& one : metrics.labels) {
    console.say("  {} in {} set: AUC {}; log loss {}; calibration {}", quote(one.label), split,
                rounded_or_undefined(one[kAuroc]), rounded_or_undefined(one[kLogLoss]),
                rounded_or_undefined(one[kCalibration]));
  }
  // Far enough above 1 that chance, on a model with nothing to learn, does not get there.
  if (metrics[kNormalizedEntropy] > 1.5) {
    console.say_once(
        "Note: that is much worse than always predicting the click rate. If the model has been "
        "trained, the usual cause is too high a learning rate, or too many epochs.");
  }
  if (!metrics[kAuroc] && metrics.labels.empty()) {
    console.say_once(fmt::format("Note: every {} label is {}. An AUROC needs rows of both labels.",
                                 split, metrics[kPositives] > 0 ? 1 : 0));
  }
}

}  // namespace hotrow
