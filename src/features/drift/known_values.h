#pragma once

#include <mutex>
#include <optional>

#include "base/forks.h"
#include "features/id_map.h"

namespace hotrow {

/// Whether a float or a double holds this id exactly, though it is so long that most are rounded.
bool could_be_rounded(int64_t id);

/// As quote(), with escapes for all characters beyond ASCII, since they may look like others.
std::string quote_in_ascii(std::string_view text);

/// What a model's vocabularies say of values that are not in them. It indexes a feature's commonest
/// values when it is first asked of that feature. Any thread may call it.
class KnownValues {
 public:
  /// Only each table's first `known_rows` count, which are by default all.
  explicit KnownValues(const IdMap& ids, std::vector<int64_t> known_rows = {});

  /// A known value that differs from `text` only in letter case, spaces, Unicode form or leading
  /// zeros.
  std::optional<std::string> lookalike(int64_t feature, std::string_view text) const;
  /// The share of the known values that are lookalikes of other known ones, as short codes are.
  double lookalike_share(int64_t feature) const { return index(feature).lookalike_share; }
  /// Whether its ids are long, and mostly such that a float would change them.
  bool has_long_ids(int64_t feature) const { return index(feature).has_long_ids; }

 private:
  struct Index {
    absl::flat_hash_map<std::string, std::string_view> by_loose_form;
    double lookalike_share = 0;
    bool has_long_ids = false;
  };

  const Index& index(int64_t feature) const;

  const IdMap& ids_;
  std::vector<int64_t> known_rows_;
  mutable ForkSafeMutex lock_;
  mutable std::vector<std::optional<Index>> indexes_;
};

}  // namespace hotrow
