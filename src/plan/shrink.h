#pragma once

#include <string>
#include <vector>

#include "features/id_ranking.h"
#include "plan/table_room.h"
#include "spec/settings.h"

// --fit shrink: the cheapest losses that make all rows resident.

namespace hotrow {

/// How each row is stored.
struct RowFormat {
  NumberType type;
  OptimizerKind optimizer;
};

class Shrinker {
 public:
  /// With `shares_memory`, vocabularies take their memory from the tables'.
  Shrinker(const Settings& settings, const TableRoom& room, bool shares_memory);

  /// Whether any format makes tables of these sizes fit.
  bool can_keep(const std::vector<int64_t>& rows) const;
  /// No more than this many rows can fit.
  int64_t most_rows() const;
  /// How many of the first of these ids can have rows, after the `rows` that there are.
  int64_t ids_that_fit(std::vector<int64_t> rows, std::span<const CountedId> ids) const;
  /// Cuts the largest of the tables down to one size that fits.
  std::vector<int64_t> capped(std::vector<int64_t> rows) const;
  /// Takes the first format in which the tables fit, or else the smallest. Returns what it changed,
  /// as options: "--embedding_dtype bf16".
  std::string choose_format(Settings& settings) const;
  int64_t bytes() const { return room_.bytes(); }

 private:
  bool holds(const std::vector<int64_t>& rows, const RowFormat& format) const;

  ModelConfig model_;
  TableRoom room_;
  bool shares_memory_;
  std::vector<RowFormat> formats_;  ///< From the one that was asked for to the smallest.
};

}  // namespace hotrow
