#pragma once

#include "quality/row_sample.h"

namespace hotrow {

/// The training loss of always predicting each label's rate.
double base_loss(const RowSample& train);

/// A warning if a label's rate in the `split` set is far from that in training, or else "".
/// `train` has only the share `undersampling_rate` of the rows whose first label is 0.
std::string check_label_rates(const RowSample& train, double undersampling_rate,
                              const RowSample& other, const std::string& split,
                              const Schema& schema);

}  // namespace hotrow
