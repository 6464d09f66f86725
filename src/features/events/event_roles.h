#pragma once

#include <absl/functional/function_ref.h>

#include "features/events/event_files.h"
#include "features/roles.h"

namespace hotrow {

/// The roles of a log's columns, which `choose_log` gives, with those of its histories and of its
/// side tables. Each table gets the options that name its columns.
ChosenRoles choose_event_roles(ColumnOptions options, const SideFiles& sides, bool skips_bad_rows,
                               absl::FunctionRef<ChosenRoles(const ColumnOptions&)> choose_log);

/// Throws if the options ask for other histories or keys than a saved model has.
void require_saved_event_roles(const Columns& saved, const ColumnOptions& options);

}  // namespace hotrow
