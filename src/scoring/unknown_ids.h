#pragma once

#include "scoring/score_stream.h"

namespace hotrow {

/// Finds the columns of scored data whose ids a model should know, and does not.
class UnknownIds {
 public:
  explicit UnknownIds(const Manifest& model);

  void add(const ScoringBlock& block);
  void report(Console& console) const;

 private:
  struct Tally {
    int64_t feature = 0;
    int64_t lookups = 0;
    int64_t unknown = 0;
    int64_t common_unknown = 0;
  };

  const Schema& schema_;
  std::vector<Tally> tallies_;
  int64_t blocks_ = 0;
};

}  // namespace hotrow
