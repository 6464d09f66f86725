// The lines that an evaluation prints. Those of binary labels are dlrm_main.py's, which programs
// read.

#include "base/console.h"
#include "base/text.h"
#include "task/binary/auc.h"
#include "task/labels.h"
#include "task/next_item.h"
#include "task/ranking.h"

namespace hotrow {
namespace {

/// "NDCG@10 0.5; MRR 0.4", or "" without groups.
std::string ranking_phrase(const Metrics& metrics) {
  const auto ndcg = std::ranges::find_if(
      metrics.figures, [](const Figure& figure) { return figure.name.starts_with(kNdcgAt); });
  if (ndcg == metrics.figures.end()) return "";
  return fmt::format("NDCG{} {}; MRR {}", ndcg->name.substr(ndcg->name.find('@')),
                     rounded(ndcg->value), rounded(metrics[kMrr]));
}

void print_binary_means(const Metrics& metrics, const std::string& split, Console& console) {
  console.say("AUROC over {} set: {}.", split,
              metrics[kAuroc] ? fmt::format("{:#}", *metrics[kAuroc]) : "undefined");
  console.say("Number of {} samples: {}", split, metrics.samples);
  console.say("Log loss over {} set: {}; normalised entropy: {}; calibration: {}", split,
              rounded(metrics[kLogLoss]), rounded(metrics[kNormalizedEntropy]),
              rounded(metrics[kCalibration]));
  if (metrics[kWeightedLogLoss]) {
    console.say("With weights, over {} set: AUC {}; log loss {}", split,
                rounded(metrics[kWeightedAuroc]), rounded(metrics[kWeightedLogLoss]));
  }
  if (metrics[kGroups]) {
    console.say("Grouped AUC over {} set: {}, from {} groups with both labels", split,
                rounded(metrics[kGroupedAuroc]), format_count(std::llround(*metrics[kGroups])));
    console.say("Ranking within groups, over {} set: {}", split, ranking_phrase(metrics));
  }
  if (!metrics.labels.empty()) console.say("Those are the means over the labels:");
  if (!metrics[kAuroc] && metrics.labels.empty() && metrics.samples > 0) {
    console.say_once(fmt::format("Note: every {} label is {}. An AUROC needs rows of both labels.",
                                 split, metrics[kPositives] > 0 ? 1 : 0));
  }
}

}  // namespace

void Labels::print(const Metrics& metrics, const std::string& split, Console& console) const {
  if (tasks_.empty()) return print_next_item(metrics, split, console);
  if (are_all_binary()) {
    print_binary_means(metrics, split, console);
  } else {
    console.say("Number of {} samples: {}", split, metrics.samples);
  }
  for (int64_t i = 0; i < size() && (size() > 1 || !are_all_binary()); ++i) {
    const Metrics& own = metrics.each_label()[i];
    const std::string ranking = ranking_phrase(own);
    console.say("  {} in {} set: {}{}{}", quote(own.label), split, tasks_[i]->summarize(own),
                ranking.empty() ? "" : "; ", ranking);
  }
  for (const Metrics& own : metrics.each_label()) {
    if (own.samples == 0)
      console.say_once(fmt::format("Note: no {} row has the label {}.", split, quote(own.label)));
  }
  // Far enough above 1 that chance, on a model with nothing to learn, does not get there.
  if (metrics[kNormalizedEntropy] > 1.5) {
    console.say_once(
        "Note: that is much worse than always predicting the label rate. If the model has been "
        "trained, the usual cause is too high a learning rate, or too many epochs.");
  }
}

}  // namespace hotrow
