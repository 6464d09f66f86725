#pragma once

#include "task/task.h"

namespace hotrow {

/// The mean over the labels that have rows of both kinds. Empty if none has.
std::optional<double> mean_auc(const ScoredRows& rows);

/// DeLong's standard error of the difference between the mean_auc() of two scorings of the same
/// rows. With several labels it is the mean of theirs, which errs on the high side.
double auc_drop_error(const ScoredRows& before, const ScoredRows& after);

}  // namespace hotrow
