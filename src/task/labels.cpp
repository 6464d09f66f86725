#include "task/labels.h"

#include <fmt/ranges.h>
#include "base/onnx_graph.h"
#include "base/text.h"
#include "data/batch.h"
#include "dist/job.h"
#include "task/next_item.h"
#include "task/ranking.h"

namespace hotrow {

Labels::Labels(const std::vector<std::string>& names) {
  for (const std::string& name : names) add(name, {});
}

void Labels::add(std::string name, Label label) {
  tasks_.push_back(Task::of(std::move(name), std::move(label)));
  first_outputs_.push_back(outputs() + tasks_.back()->outputs());
}

bool Labels::are_all_binary() const {
  return std::ranges::all_of(
      tasks_, [](const auto& task) { return task->label.kind == TaskKind::kBinary; });
}

std::vector<LossTerm> Labels::loss_terms() const {
  std::vector<LossTerm> terms(size());
  for (int64_t i = 0; i < size(); ++i) {
    terms[i] = tasks_[i]->loss();
    terms[i].first_output = static_cast<int32_t>(first_output(i));
    terms[i].weight = static_cast<float>(tasks_[i]->label.weight * tasks_[i]->label.loss_factor);
  }
  return terms;
}

std::vector<std::string> Labels::prediction_names() const {
  std::vector<std::string> names;
  for (const auto& task : tasks_) std::ranges::copy(task->prediction_names(), back_inserter(names));
  return names;
}

void Labels::predict(const float* outputs, std::vector<double>& predictions) const {
  const size_t first = predictions.size();
  predictions.resize(first + this->outputs());
  for (int64_t i = 0; i < size(); ++i)
    tasks_[i]->predict(outputs + first_output(i), &predictions[first + first_output(i)]);
}

void Labels::add_onnx_outputs(OnnxGraph& graph, const std::string& outputs) const {
  for (int64_t i = 0; i < size(); ++i) {
    tasks_[i]->add_onnx_outputs(
        graph, graph.op("Slice", {outputs, graph.integers({first_output(i)}),
                                  graph.integers({first_output(i + 1)}), graph.integers({1})}));
  }
  graph.add_late_outputs();
}

Labels::Standing Labels::standing(const Metrics& val) const {
  if (tasks_.empty()) return next_item_standing(val);
  Standing sum;
  double weights = 0;
  for (int64_t i = 0; i < size(); ++i) {
    const Metrics& own = val.each_label()[i];
    if (own.samples == 0) continue;
    const Standing one = tasks_[i]->standing(own);
    const double weight = tasks_[i]->label.weight;
    sum = {sum.score + weight * one.score, sum.loss + weight * one.loss};
    weights += weight;
  }
  return weights > 0 ? Standing{sum.score / weights, sum.loss / weights} : sum;
}

bool Labels::is_better(const Standing& epoch, const Standing& best) {
  // An AUC can rise by chance while the probabilities go wrong. This much more loss rules it out.
  constexpr double kMostLossGrowth = 1.02;
  // Between equal scores, a loss must fall at least to this share.
  constexpr double kLeastLossGain = 0.995;
  return epoch.score >= best.score &&
         epoch.loss < best.loss * (epoch.score > best.score ? kMostLossGrowth : kLeastLossGain);
}

std::string Labels::score_name() const {
  if (tasks_.empty()) return "NDCG";
  const std::string first = tasks_.front()->score_name();
  const auto has_it = [&](const auto& task) { return task->score_name() == first; };
  return std::ranges::all_of(tasks_, has_it) ? first : "mean score";
}

ScoredLabel Labels::part_of(const ScoredRows& rows, int64_t label) const {
  ScoredLabel part;
  for (int64_t row = 0; row < std::ssize(rows.labels) / size(); ++row) {
    const float value = rows.labels[row * size() + label];
    if (std::isnan(value)) continue;
    part.values.push_back(value);
    const auto own = rows.outputs.begin() + row * outputs();
    part.outputs.insert(part.outputs.end(), own + first_output(label),
                        own + first_output(label + 1));
  }
  return part;
}

std::optional<double> Labels::score(const ScoredRows& rows) const {
  double sum = 0, weights = 0;
  for (int64_t i = 0; i < size(); ++i) {
    const std::optional<double> one = tasks_[i]->score(part_of(rows, i));
    sum += tasks_[i]->label.weight * one.value_or(0);
    weights += one ? tasks_[i]->label.weight : 0;
  }
  return ratio(sum, weights);
}

double Labels::drop_error(const ScoredRows& before, const ScoredRows& after) const {
  double sum = 0, weights = 0;
  for (int64_t i = 0; i < size(); ++i) {
    const ScoredLabel first = part_of(before, i);
    if (!tasks_[i]->score(first)) continue;
    sum += tasks_[i]->label.weight * tasks_[i]->drop_error(first, part_of(after, i));
    weights += tasks_[i]->label.weight;
  }
  return ratio(sum, weights).value_or(0);
}

bool Labels::is_clearly_worse(const ScoredRows& before, const ScoredRows& after) const {
  if (score(before).value_or(0) - score(after).value_or(0) > 2 * drop_error(before, after))
    return true;
  // An AUC does not show probabilities that are all too high. A Task's own score goes by the loss.
  constexpr double kLeastLossGrowth = 0.01;
  double margin = 0;
  for (int64_t i = 0; i < size(); ++i) {
    const Task& task = *tasks_[i];
    const ScoredLabel first = part_of(before, i), second = part_of(after, i);
    if (const std::optional<double> was = task.Task::score(first)) {
      margin += task.label.weight *
                (*was - task.Task::score(second).value_or(*was) -
                 std::max(2 * task.Task::drop_error(first, second), kLeastLossGrowth));
    }
  }
  return margin > 0;
}

std::vector<Headline> Labels::headlines(const Metrics& metrics) const {
  if (tasks_.empty()) return {next_item_headline(metrics)};
  std::vector<Headline> all(size());
  for (int64_t i = 0; i < size(); ++i) {
    all[i] = tasks_[i]->headline(metrics.each_label()[i]);
    if (size() > 1) all[i].name += " of " + quote(tasks_[i]->name);
  }
  return all;
}

std::string Labels::compare(const Metrics& before, const Metrics& after) const {
  const auto shown = [](const std::optional<double>& figure) {
    return figure ? fmt::format("{:#.4g}", *figure) : "undefined";
  };
  std::vector<std::string> parts;
  const std::vector<Headline> earlier = headlines(before);
  for (const Headline& now : headlines(after)) {
    parts.push_back(fmt::format("{} {} against {}", now.name, shown(now.value),
                                shown(earlier[parts.size()].value)));
  }
  if (size() == 1 && earlier[0].is_more_better)
    parts.push_back(fmt::format("loss {} against {}", shown(after[kLoss]), shown(before[kLoss])));
  return fmt::to_string(fmt::join(parts, ", "));
}

struct LabelTallies::OfLabel {
  std::unique_ptr<Tally> tally;
  std::vector<RankedRow> ranked;
};

LabelTallies::LabelTallies(const Labels& labels, int64_t cutoff)
    : labels_(labels), cutoff_(cutoff), tallies_(labels.size()) {
  for (int64_t i = 0; i < labels.size(); ++i) tallies_[i].tally = labels[i].tally();
}

LabelTallies::~LabelTallies() = default;

void LabelTallies::add(std::span<const float> outputs, const Batch& batch) {
  for (int64_t label = 0; label < labels_.size(); ++label) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      ScoredRow scored{&outputs[row * labels_.outputs() + labels_.first_output(label)],
                       batch.labels[row * labels_.size() + label]};
      if (std::isnan(scored.value)) continue;
      if (!batch.weights.empty()) scored.weight = batch.weights[row];
      tallies_[label].tally->add(scored);
      if (batch.groups.empty()) continue;
      if (const std::optional<double> gain = labels_[label].gain(scored.value)) {
        tallies_[label].ranked.push_back(
            {batch.groups[row], *scored.outputs, static_cast<float>(*gain)});
      }
    }
  }
}

Metrics LabelTallies::metrics(Job& job) {
  if (labels_.size() == 0) return NextItemTally(cutoff_, 0).metrics(job);
  std::vector<Metrics> each(labels_.size());
  double loss = 0;
  for (int64_t i = 0; i < labels_.size(); ++i) {
    each[i] = tallies_[i].tally->metrics(job);
    each[i].label = labels_[i].name;
    add_ranking_figures(job.concatenate(std::move(tallies_[i].ranked), "the ranks' grouped scores"),
                        cutoff_, labels_[i].label.kind == TaskKind::kBinary, each[i]);
  }
  const int64_t samples = std::ranges::max(each, {}, &Metrics::samples).samples;
  for (int64_t i = 0; const LossTerm& term : labels_.loss_terms()) {
    loss += term.weight * each[i][kLoss].value_or(0) * each[i].samples / labels_.size();
    ++i;
  }
  Metrics all = Metrics::of_labels(std::move(each));
  // Binary labels have their log loss to compare with the training loss.
  if (!labels_.are_all_binary()) all.figures.push_back({"objective", ratio(loss, samples)});
  return all;
}

}  // namespace hotrow
