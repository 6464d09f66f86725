#pragma once

#include "features/columns.h"
#include "features/survey.h"

namespace hotrow {

/// Appends the labels to `columns`, each with the task that `options` or its values call for.
/// `remarks` gets the choices that could have gone another way.
void add_label_columns(const Survey& survey, const ColumnOptions& options, Columns& columns,
                       std::vector<std::string>& remarks);

/// Gives a saved model's labels the weights of `options`. Throws if that asks for other tasks.
void keep_label_columns(Columns& saved, const ColumnOptions& options);

}  // namespace hotrow
