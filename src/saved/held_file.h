#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <string>

#include "base/file_watch.h"
#include "base/safetensors.h"

namespace hotrow {

/// A file of a saved model, mapped once, so that its bytes stay the same if its name is given to
/// another file. Copies share the mapping.
class HeldFile {
 public:
  explicit HeldFile(const Path& path);

  const Path& path() const { return path_; }
  std::string_view text() const { return mapped_->text(); }
  SafetensorsReader tensors() const { return {path_, mapped_}; }
  std::string checksum() const;

  /// Throws a DataError unless it has this size and, if it `is_read` here, this checksum.
  void expect(int64_t bytes, const std::string& xxh3, bool is_read);
  /// Throws a DataError if a program such as cp has written into the file since it was opened. It
  /// comes after reading, or before it where the file has been held for long.
  void require_unchanged() const;
  /// Whole or not at all.
  void copy_to(const Path& path) const;
  /// Lets the file itself go, and keeps a copy in `copy`, which must be empty.
  void move_to(File copy);

  /// On a network file system, a mapping does not outlast the removal of its file by another host.
  /// Removed on this one, the file keeps its directory from being removed.
  bool is_remote() const { return is_remote_; }

 private:
  Path path_;
  Path original_;  ///< Absolute, and empty for a copy.
  struct stat opened_{};
  bool is_remote_ = false;
  std::string expected_;
  std::shared_ptr<const MappedFile> mapped_;
  std::shared_ptr<const FileWatch> watch_;  ///< So that a cut is an error, and no signal.
};

/// By name.
using HeldFiles = std::map<std::string, HeldFile>;

void require_unchanged(const HeldFiles& files);

/// For a model that stays open. Small files are copied into memory, and large remote ones into
/// the directory for temporary files if that has room.
HeldFiles detached(HeldFiles files);

}  // namespace hotrow
