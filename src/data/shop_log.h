#pragma once

#include "data/criteo/click_log.h"

namespace hotrow {

/// Writes the product views of an imaginary shop as CSV, in time order and spread evenly over
/// `days`.
///
/// The columns are time, user_id, item_id, category, price, device and bought. Users have favourite
/// categories, one item leads to another, and new items arrive each day and draw the most views. A
/// ranker, a next-item model and a daily update therefore each have something to learn.
ClickLogSummary write_shop_log(const Path& file, const ClickLogOptions& options, int64_t first_day,
                               int64_t days);

}  // namespace hotrow
