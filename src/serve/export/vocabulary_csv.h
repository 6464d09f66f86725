#pragma once

#include "serve/export/exported_model.h"

namespace hotrow {

/// Writes each value's row, as docs/guides/export.md describes. The model has vocabularies.
void write_vocabulary_csv(const Path& path, const ExportedModel& model);

}  // namespace hotrow
