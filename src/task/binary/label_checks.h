#pragma once

#include "data/row_sample.h"
#include "task/binary/auc.h"

namespace hotrow {

/// The training loss of always predicting each label's rate.
double base_loss(const RowSample& train);

/// A warning if a label's rate in the `split` set is far from that in training, or else "".
/// `train` has only the share `undersampling_rate` of the rows whose first label is 0.
std::string check_label_rates(const RowSample& train, double undersampling_rate,
                              const RowSample& other, const std::string& split,
                              const Schema& schema);

// These judge a validation, and give a warning or "".

/// Whether predicting the label rate would have had a lower loss. `weighted_base_loss` is that
/// loss over all labels, where the rows have weights.
std::string check_against_constant(const Metrics& val, std::optional<double> weighted_base_loss);
/// Whether the probabilities add up to far more or fewer positive rows than there are.
std::string check_calibration(const Metrics& val);
/// Whether a label is predicted too well to be true. `best_feature`, which may be empty, is the
/// one whose shuffling loses the most AUC, `best_worth`.
std::string check_perfection(const Metrics& val, const std::string& best_feature,
                             double best_worth);

}  // namespace hotrow
