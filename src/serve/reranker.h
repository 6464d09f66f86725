#pragma once

#include "serve/recommender.h"

namespace hotrow {

/// A ranker that orders a Recommender's candidates by the prediction for its first label.
class Reranker {
 public:
  /// `later` are files of the users' events, which its histories get too. Of `options`, it takes
  /// the files that it has a use for.
  Reranker(const Path& model, ScorerOptions options, const std::vector<std::string>& later,
           const Recommender& recommender, Console& console);

  /// Replaces the scores, and keeps the `top` best.
  void rerank(int64_t user, int64_t top, std::vector<ScoredItem>& candidates);
  /// Says so if the ranker had nothing to go by for many of the candidates so far.
  void note_unknown_items(Console& console) const;

 private:
  const Recommender& recommender_;
  Scorer scorer_;
  ScoringSession session_{scorer_};
  Features features_;
  int64_t rows_scored_ = 0;
  int64_t unknown_items_ = 0;
};

}  // namespace hotrow
