#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "base/partial_path.h"

namespace hotrow {

/// Whether a user's path is an s3:// address. Throws an OptionError for any other scheme.
bool is_remote(std::string_view path);

/// Local copies of data in S3, which go with this object.
///
/// Every reader then works on them as on any file: several passes, memory maps, a table's log. Only
/// the objects that a reader would take from a local folder are copied. Messages show their
/// addresses, by way of printable().
class RemoteCopy {
 public:
  /// Is told how many of a pattern's bytes have come, from the thread that called fetch().
  using Progress = std::function<void(int64_t bytes, int64_t total)>;
  enum Extent { kDataFiles, kWholeFolder };

  /// The copies lie in a new directory within `parent`.
  explicit RemoteCopy(const Path& parent);

  /// Copies what an address names: an object, a folder or a glob. Returns the local pattern for it.
  std::string fetch(const std::string& address, Extent extent = kDataFiles,
                    const Progress& progress = nullptr);
  /// A line for the user on all that was copied.
  std::string describe() const;

 private:
  std::unique_ptr<PartialDirectory> directory_;

  std::set<Path> copied_;
  int64_t bytes_ = 0;
};

}  // namespace hotrow
