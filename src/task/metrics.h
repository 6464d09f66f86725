#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotrow {

// Figures that several tasks have.
/// The mean of the task's training loss, with the rows' weights.
constexpr const char* kLoss = "loss";
/// The same for the best constant prediction.
constexpr const char* kConstantLoss = "constant_loss";
constexpr const char* kLogLoss = "logloss";
constexpr const char* kWeightedLogLoss = "weighted_logloss";
/// Log loss over that of predicting the label's rates.
constexpr const char* kNormalizedEntropy = "normalized_entropy";
/// The sum of the predictions over that of the labels.
constexpr const char* kCalibration = "calibration";
constexpr const char* kAccuracy = "accuracy";

/// Rows whose predictions lie close together.
struct ScoreBand {
  int64_t rows = 0;
  double label_sum = 0;
  double prediction_sum = 0;

  void operator+=(const ScoreBand& other) {
    rows += other.rows;
    label_sum += other.label_sum;
    prediction_sum += other.prediction_sum;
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
  /// Those of each label, even if there is only one.
  std::span<const Metrics> each_label() const {
    return labels.empty() ? std::span(this, 1) : labels;
  }
};

/// Empty unless the denominator is above 0.
inline std::optional<double> ratio(double numerator, double denominator) {
  return denominator > 0 ? std::optional(numerator / denominator) : std::nullopt;
}

/// Of a[i] - b[i].
double variance_of_mean_difference(const std::vector<double>& a, const std::vector<double>& b);

}  // namespace hotrow
