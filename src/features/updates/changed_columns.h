#pragma once

#include <absl/functional/function_ref.h>
#include "features/roles.h"

namespace hotrow {

/// A saved model's columns, without those that `options` leave out, and with those that they name
/// for the first time. `choose` gives the latter their roles.
ChosenRoles change_columns(Columns saved, const ColumnOptions& options,
                           absl::FunctionRef<ChosenRoles(const ColumnOptions&)> choose);

}  // namespace hotrow
