#pragma once

#include <vector>

#include "task/task.h"

// How a next-item model is judged. docs/guides/next-item.md defines the figures.

namespace hotrow {

class Console;

/// Collects the ranks of the items that users really chose next. A rank counts from 1, and is 0 for
/// an item that could not be ranked.
class NextItemTally {
 public:
  /// Items are numbered below `items`.
  NextItemTally(int64_t cutoff, int64_t items) : cutoff_(cutoff), is_shown_(items) {}

  /// `popular_rank` is that of the most-popular baseline.
  void add(int64_t rank, int64_t popular_rank, bool is_repeat);
  /// For each of the first `cutoff` items of each user.
  void show(int64_t item) { is_shown_[item] = 1; }
  /// Over all ranks. They all call it, once, and all get the result.
  Metrics metrics(Job& job) const;

 private:
  struct Sums {
    double hits = 0, gains = 0, reciprocals = 0;
  };
  struct Totals {
    int64_t users = 0, unknown = 0, repeats = 0;
    Sums model, popular;
  };

  int64_t cutoff_;
  Totals totals_;
  std::vector<char> is_shown_;
};

void print_next_item(const Metrics& metrics, const std::string& split, Console& console);
/// By NDCG.
Task::Standing next_item_standing(const Metrics& val);

Headline next_item_headline(const Metrics& metrics);

}  // namespace hotrow
