#pragma once

#include "data/table/table_file.h"
#include "features/column_options.h"
#include "features/columns.h"

namespace hotrow {

struct ChosenRoles {
  Columns columns;  ///< With no transforms fitted yet.
  /// For the user: the columns that are left out, and choices that could have gone another way.
  std::vector<std::string> remarks;
};

/// Gives each column of the training files the role that `options` or its values call for.
ChosenRoles choose_roles(const std::vector<TableSource>& files, ColumnOptions options,
                         bool skips_bad_rows);

/// A saved model's roles, with the weight, time and group of `options`. Throws if `options` asks
/// for other roles.
Columns keep_roles(Columns saved, const ColumnOptions& options);

/// A line for each role.
std::vector<std::string> describe_roles(const Columns& columns);

}  // namespace hotrow
