#pragma once

#include "plan/table_sizes.h"

namespace hotrow {

// Which ids have rows after an update. docs/guides/updating.md has the rules.

/// A saved model's vocabularies for an update's columns. A new feature has no ids yet, and a number
/// whose buckets have changed has a row for each.
IdMap vocabularies_for(const IdMap& saved, const Columns& before, const Columns& now);

/// Adds the ids of `rows`, if there are any, to the ledger of `inputs`.
void count_into_ledger(const Dataset* rows, Inputs& inputs, const RankingOptions& limits);

/// Counts the update's rows into the ledger, and has that forget the ids that are too old.
void count_update(const TableSources& sources, const Settings& settings,
                  const RankingOptions& limits);

/// The ledger's ids that are in the update's rows, have no row, and have been seen `min_count`
/// times.
IdRanking waiting_ids(const IdLedger& ledger, const IdMap& known, int64_t min_count);

/// Those of `ids` that fit, the most used lately first.
IdMap ids_that_fit(const IdMap& ids, const IdLedger& ledger, const Shrinker& shrinker);

}  // namespace hotrow
