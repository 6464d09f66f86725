#pragma once

#include "base/console.h"
#include "data/dataset.h"
#include "data/folders/paths.h"
#include "dist/job.h"
#include "spec/settings.h"

namespace hotrow {

/// As find_files, but a split-binary directory stays whole, as does one that has a record.
FoundFiles find_data(const std::vector<std::string>& patterns);
std::vector<Path> expand_criteo_paths(const std::vector<std::string>& patterns);

/// Whether the data is prepared Criteo data, in any of the binary layouts. Throws an OptionError
/// if a whole prepared directory is named as one split.
bool is_prepared_criteo(const DataOptions& data);

/// Whether the data's bags are expanded already. --multi_hot_sizes then describes the data, and the
/// model must not expand them again.
bool has_expanded_bags(const DataOptions& data, const std::optional<LayerSizes>& bag_sizes);

/// The file of IdValues that `hotrow prepare` left with this data, if there is one.
std::optional<Path> find_id_values(const DataOptions& data);

/// Says so if a sample of its dense values cannot be logarithms of counts.
void note_untransformed(const Dataset& data, Console& console);

/// Opens data in Criteo's schema: text, or one of the binary layouts.
Splits open_criteo_splits(const Settings& settings, Job& job, Console& console);

}  // namespace hotrow
