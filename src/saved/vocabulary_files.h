#pragma once

#include "features/id_map.h"
#include "saved/held_file.h"
#include "saved/manifest.h"

namespace hotrow {

/// Texts as two tensors: NAME.bytes has them end to end, and NAME.ends says where each ends.
struct PackedTexts {
  explicit PackedTexts(const std::vector<std::string>& texts);
  /// Throws a DataError unless there are `count`.
  static std::vector<std::string> read(const SafetensorsReader& file, const std::string& name,
                                       int64_t count);

  std::vector<int64_t> ends;
  std::vector<char> bytes;
};

/// Writes the vocabularies and their texts, enters the files' names in `manifest`, and returns
/// them.
std::vector<std::string> write_vocabularies(const Path& directory, const IdMap& ids,
                                            Manifest& manifest);

IdMap read_vocabularies(const HeldFiles& files, const Manifest& manifest);

}  // namespace hotrow
