#pragma once

#include "data/row_sample.h"
#include "features/id_map.h"

// What samples of rows say about a run's ids. Each check gives one warning for all tables, or "".

namespace hotrow {

/// Whether a modulo puts many ids that recur on the same rows.
std::string check_folding(const RowSample& train, int64_t data_rows, const Schema& schema,
                          const IdMap& ids);

/// These learn from one half of the training sample, and compare the validation rows with the
/// other half. So a column whose ids seldom recur, or say nothing, is no fault.
struct SplitAgreement {
  std::string unseen;      ///< Validation ids that training does not have.
  std::string renumbered;  ///< Ids that both have, with other meanings.
};
SplitAgreement check_split_agreement(const RowSample& train, const RowSample& val,
                                     const std::string& split, const Schema& schema,
                                     const IdMap& ids);

}  // namespace hotrow
