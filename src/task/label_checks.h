#pragma once

#include "data/row_sample.h"
#include "task/labels.h"

// What can be wrong with labels and their results. docs/guides/warnings.md has the rules.

namespace hotrow {

using Warnings = std::vector<std::string>;

/// Training losses that a model should soon be below.
struct BaseLosses {
  double constant = 0;   ///< Of the best constant prediction.
  double untrained = 0;  ///< At most, of outputs of 0.
};

/// `train` has only the share `undersampling_rate` of the rows whose first label is 0.
BaseLosses base_losses(const Labels& labels, const RowSample& train, double undersampling_rate);
/// Names each feature that alone all but decides a label.
Warnings check_leaks(const Labels& labels, const RowSample& train, const Schema& schema);
/// Whether the labels of the `split` set are unlike those of training.
Warnings compare_labels(const Labels& labels, const RowSample& train, double undersampling_rate,
                        const RowSample& other, const std::string& split);
/// Whether a validation is too good to be true. `best_feature`, which may be empty, is the one that
/// is worth most, `best_worth`.
Warnings check_perfection(const Labels& labels, const Metrics& val, const std::string& best_feature,
                          double best_worth);
/// Whether a constant would have been better, or else the predictions are of the wrong size.
Warnings check_fit(const Labels& labels, const Metrics& val);

}  // namespace hotrow
