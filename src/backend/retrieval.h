#pragma once

#include "backend/sequences.h"
#include "backend/step_state.h"

// The operations on blocks of scores of queries against items: a softmax to train, and a running
// top k to search.

namespace hotrow {

/// The loss of some steps that each choose their next item among it and shared candidates.
/// docs/guides/next-item.md has the formula. It gives gradients by the scores and next items,
/// and starts those by the queries, to which `score_gradient` times the candidates must be added.
struct CandidateSoftmax {
  static constexpr const char* kName = "loss";
  static constexpr uint32_t kNoColumn = ~0U;

  Jagged jagged;
  int64_t first_step = 0;  ///< Of `scores` and its gradient. The other matrices have all steps.
  Matrix scores;           ///< fp32: the queries times the candidates. They are overwritten.
  Matrix score_gradient;   ///< It may be `scores` itself.
  Matrix queries, next_items, query_gradient, next_item_gradient;
  float sharpness = 1;  ///< One over the temperature.
  /// For each candidate, what is added to its logit: the logQ correction.
  const float* corrections = nullptr;
  /// For each step, where its next item and its own item are among the candidates. The former is
  /// left out of the step's softmax, and the latter, unless it is null, from that step on.
  const uint32_t* next_columns = nullptr;
  const uint32_t* seen_columns = nullptr;
  const StepState* state = nullptr;
  int64_t global_steps = 1;  ///< That the mean is over.
  Matrix losses;             ///< fp32, one column.

  HOTROW_PORTABLE int64_t teams() const { return scores.rows; }
  NumberType type() const { return queries.type; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t row, const Team& team) const {
    const int64_t step = first_step + row;
    const bool is_spare = step >= jagged.steps;
    const T* query = queries.row<T>(step);
    const T* next = next_items.row<T>(step);
    float* score = scores.row<float>(row);
    if (!is_spare) hide_columns(step, score, team);

    // Scores are cosines, so this bounds the logits well enough to need no pass for their maximum.
    const float top = sharpness / 2;
    const float logit = sharpness * team.sum(queries.cols, [=](int32_t i) {
      return to_float(query[i]) * to_float(next[i]);
    });
    const float others =
        team.sum(scores.cols, [score, top, by = sharpness, added = corrections](int32_t i) {
          return score[i] = quick_exp(by * score[i] + (added[i] - top));
        });
    const float total = others + expf(logit - top);
    const float scale =
        is_spare ? 0 : state->loss_scale * sharpness / static_cast<float>(global_steps) / total;
    team.once([&] { *losses.row<float>(step) = is_spare ? 0 : logf(total) + top - logit; });
    write_row(team, score_gradient.row<T>(row), scores.cols, false,
              [=](int32_t i) { return scale * score[i]; });
    const float slope = -scale * others;
    write_row(team, query_gradient.row<T>(step), queries.cols, false,
              [=](int32_t i) { return slope * to_float(next[i]); });
    write_row(team, next_item_gradient.row<T>(step), queries.cols, false,
              [=](int32_t i) { return slope * to_float(query[i]); });
  }

 private:
  template <class Team>
  HOTROW_PORTABLE void hide_columns(int64_t step, float* score, const Team& team) const {
    const auto hide = [=](uint32_t column) {
      if (column != kNoColumn) score[column] = -INFINITY;
    };
    team.once([&] { hide(next_columns[step]); });
    if (seen_columns == nullptr) return;
    const int64_t start = jagged.start_of(step);
    team.each(step + 1 - start, [=, seen = seen_columns + start](int32_t k) { hide(seen[k]); });
  }
};

/// Sets state->batch_loss, which counts samples, from a sum over steps.
struct RecordStepLoss {
  static constexpr const char* kName = CandidateSoftmax::kName;
  StepState* state = nullptr;
  const float* sum = nullptr;
  double samples_per_step = 1;

  HOTROW_PORTABLE void operator()() const { state->batch_loss = *sum * samples_per_step; }
};

struct ScoredItem {
  float score = -INFINITY;
  uint32_t item = CandidateSoftmax::kNoColumn;

  /// Of equal scores, the earlier item wins.
  HOTROW_PORTABLE bool beats(const ScoredItem& other) const {
    return score > other.score || (score == other.score && item < other.item);
  }
};

/// Takes a block of scores into each query's running results. Blocks come in the items' order.
struct RankItems {
  static constexpr const char* kName = "search";

  Matrix scores;  ///< fp32 [queries, items of the block]
  uint32_t first_item = 0;
  /// Query q leaves out hidden[hidden_offsets[q], hidden_offsets[q + 1]), which ascend.
  const uint32_t* hidden_offsets = nullptr;
  const uint32_t* hidden = nullptr;
  /// [queries, count]. Each row is a heap with its worst item first.
  ScoredItem* best = nullptr;
  int64_t count = 0;
  /// If not null, each query's `reached` gains the items that score at least its bar.
  const float* bars = nullptr;
  uint32_t* reached = nullptr;

  HOTROW_PORTABLE int64_t teams() const { return scores.rows; }
  NumberType type() const { return NumberType::kFloat32; }

  template <class T, class Team>
  HOTROW_PORTABLE void run(int64_t query, const Team& team) const {
    float* score = scores.row<float>(query);
    const uint32_t* from = first_hidden_from(query, first_item);
    team.each(first_hidden_from(query, first_item + scores.cols) - from,
              [=, first = first_item](int32_t k) { score[from[k] - first] = -INFINITY; });
    if (bars != nullptr) {
      const float items = team.sum(
          scores.cols, [=, bar = bars[query]](int32_t i) { return score[i] >= bar ? 1.0F : 0.0F; });
      team.once([&] { reached[query] += static_cast<uint32_t>(items); });
    }
    ScoredItem* heap = best + query * count;
    const auto has_entrant = [&](int64_t first, int64_t items) {
      return team.sum(items, [bar = heap->score, own = score + first](int32_t i) {
        return own[i] > bar ? 1.0F : 0.0F;
      }) > 0;
    };
    // After the first blocks, hardly any stretch has an item that gets in.
    if (!has_entrant(0, scores.cols)) return;
    constexpr int64_t kStretch = 64;
    for (int64_t first = 0; first < scores.cols; first += kStretch) {
      const int64_t end = least(first + kStretch, scores.cols);
      if (!has_entrant(first, end - first)) continue;
      team.once([&] {
        for (int64_t i = first; i < end; ++i) {
          if (score[i] > heap->score)
            replace_worst(heap, {score[i], static_cast<uint32_t>(first_item + i)});
        }
      });
    }
  }

 private:
  HOTROW_PORTABLE const uint32_t* first_hidden_from(int64_t query, int64_t item) const {
    uint32_t low = hidden_offsets[query], high = hidden_offsets[query + 1];
    while (low < high) {
      const uint32_t middle = low + (high - low) / 2;
      hidden[middle] < item ? low = middle + 1 : high = middle;
    }
    return hidden + low;
  }

  HOTROW_PORTABLE void replace_worst(ScoredItem* heap, ScoredItem entrant) const {
    int64_t place = 0;
    for (int64_t child = 1; child < count; child = 2 * place + 1) {
      if (child + 1 < count && heap[child].beats(heap[child + 1])) ++child;
      if (!entrant.beats(heap[child])) break;
      heap[place] = heap[child];
      place = child;
    }
    heap[place] = entrant;
  }
};

}  // namespace hotrow
