#pragma once

#include "features/id_map.h"
#include "saved/held_file.h"
#include "saved/manifest.h"

namespace hotrow {

/// Writes the vocabularies and their texts, enters the files' names in `manifest`, and returns
/// them.
std::vector<std::string> write_vocabularies(const Path& directory, const IdMap& ids,
                                            Manifest& manifest);

IdMap read_vocabularies(const HeldFiles& files, const Manifest& manifest);

}  // namespace hotrow
