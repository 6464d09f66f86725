#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

namespace hotrow {

enum class TaskKind { kBinary, kMulticlass, kRegression, kHuber, kPoisson, kTweedie };

/// As --task and saved models spell them.
constexpr auto names_of(TaskKind /*any*/) {
  return std::array{"binary", "multiclass", "regression", "huber", "poisson", "tweedie"};
}

/// The words that stand for a label's values 0, 1 and so on. Letter case does not count.
using LabelWords = std::vector<std::string>;

/// What a model knows of one label. It is saved with the model.
struct Label {
  static constexpr int64_t kMostClasses = 1000;

  TaskKind kind = TaskKind::kBinary;
  LabelWords words;            ///< Empty for a label that is written as numbers.
  bool is_soft = false;        ///< A binary label that may be anything from 0 to 1.
  bool is_conversion = false;  ///< It counts as 0 in rows whose first label is 0.
  double weight = 1;           ///< Of its loss, among the labels.

  // These are fitted on the training rows.
  double center = 0, scale = 1;
  /// In the loss, a target beyond these counts as the nearer of them.
  double lowest = -HUGE_VAL, highest = HUGE_VAL;
  /// Makes up for rows without it, and for the size of a regression's loss.
  double loss_factor = 1;
  /// Those of the best constant, which a new model starts from. They are not saved.
  std::vector<float> first_outputs;

  /// As a batch has it.
  float scaled(double value) const {
    return static_cast<float>(std::clamp((value - center) / scale, -1e30, 1e30));
  }
  double unscaled(float value) const { return value == scaled(0) ? 0 : center + scale * value; }
  bool operator==(const Label&) const = default;
};

}  // namespace hotrow
