#pragma once

#include <absl/container/flat_hash_map.h>

#include "base/safetensors.h"
#include "data/criteo/criteo.h"

namespace hotrow {

/// TorchRec's numbering never uses 0.
constexpr uint32_t kRareId = 1;
constexpr uint32_t kFirstId = 2;

/// Which value of the logs `hotrow prepare` gave each id. docs/guides/prepare.md has the format.
class IdValues {
 public:
  static constexpr const char* kFileName = "id_values.safetensors";

  /// `values` are files of uint32, one for each feature, in the order of their ids. An id is taken
  /// modulo its feature's entry in `table_rows`.
  static void write(const Path& path, const std::vector<Path>& values,
                    const std::vector<int64_t>& table_rows, const std::string& id_numbering);
  /// The Dataset::id_numbering() of the data that the file belongs to.
  static std::string numbering_of(const SafetensorsReader& file);

  explicit IdValues(const SafetensorsReader& file);

  /// As `prepare` would have written it. A value that it never saw counts as a rare one, and adds 1
  /// to `unseen`.
  int64_t id_of(int64_t feature, int64_t value, int64_t& unseen) const {
    const auto found = ids_[feature].find(value == kMissingId ? 0 : static_cast<uint32_t>(value));
    unseen += found == ids_[feature].end() ? 1 : 0;
    return (found == ids_[feature].end() ? kRareId : found->second) % table_rows_[feature];
  }

 private:
  std::vector<int64_t> table_rows_;
  std::array<absl::flat_hash_map<uint32_t, uint32_t>, kCriteoSparse> ids_;
};

}  // namespace hotrow
