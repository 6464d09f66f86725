#pragma once

#include <string>
#include <vector>

#include "serve/export/exported_model.h"

namespace hotrow {

/// Writes the state_dict of TorchRec's model class, with its arguments in the metadata.
void write_torchrec_file(const Path& path, const ExportedModel& model);

/// Writes the bag that each row is expanded to, for the features that have such.
void write_bag_file(const Path& path, const ExportedModel& model);

/// What someone who loads the file must know: the class, and where the model departs from it.
std::vector<std::string> torchrec_notes(const ExportedModel& model);

}  // namespace hotrow
