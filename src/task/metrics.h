#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotrow {

/// Rows whose scores lie close together.
struct ScoreBand {
  int64_t rows = 0;
  int64_t positives = 0;
  double probability_sum = 0;

  void operator+=(const ScoreBand& other) {
    rows += other.rows;
    positives += other.positives;
    probability_sum += other.probability_sum;
  }
};

/// One number of an evaluation. Its name is its key in the files of a run.
struct Figure {
  std::string name;
  std::optional<double> value;  ///< Empty where the labels do not define it.
  bool is_count = false;
  bool is_written = true;
};

/// What a task makes of a model's outputs on some rows.
struct Metrics {
  std::string label;
  int64_t samples = 0;
  std::vector<Figure> figures;
  /// With several labels, each one's metrics. `figures` are then their means.
  std::vector<Metrics> labels;
  std::vector<ScoreBand> bands;  ///< Ascending, and of about equal size. Empty for the means.

  /// Empty for a figure that it lacks, too.
  std::optional<double> operator[](std::string_view name) const;

  /// Each figure is the mean over the labels that define it, or the largest of their counts.
  static Metrics of_labels(std::vector<Metrics> labels);
  void add_to(nlohmann::ordered_json& record, const std::string& prefix = "") const;
  /// As a JSON object.
  std::string to_text() const;
};

}  // namespace hotrow
