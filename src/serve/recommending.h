#pragma once

#include "serve/recommender.h"
#include "serve/scoring.h"

// `hotrow recommend`. docs/guides/next-item.md describes its options.

namespace hotrow {

struct RecommendOptions {
  ScoringOptions scoring;
  int64_t top = 10;
  bool similar_items = false;
  std::optional<bool> exclude_seen;
  std::vector<std::string> allowed_items;
  std::optional<Path> ranker;
  std::optional<int64_t> candidates;
};

void add_recommend_options(OptionTable& table, RecommendOptions& options);

void recommend_to_file(const RecommendOptions& options, Console& console);

/// The names of the columns of the results.
std::vector<std::string> recommendation_columns(const Recommender& recommender,
                                                const RecommendOptions& options);

/// The same for a model that is already loaded. `sink` gets those columns in pieces, and at least
/// one.
void recommend_rows(Recommender& recommender, const RecommendOptions& options, Console& console,
                    absl::FunctionRef<void(const ScoreFile::Keys&)> sink);

}  // namespace hotrow
