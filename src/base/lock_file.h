#pragma once

#include <sys/types.h>

#include <memory>

#include "base/file.h"

namespace hotrow {

enum class Locking {
  kTaken,
  kBusy,         ///< Another holder has it, or has removed the file.
  kUnsupported,  ///< The file system has no locks.
};

/// Tries to lock the file that `file` has open for writing and that its name still leads to. The
/// lock keeps out other threads, processes and NFS hosts, and ends when the file is closed.
Locking try_lock(const File& file);

/// An empty file that is locked while this lives, and is then removed. A lock on a directory would
/// hold on one NFS host only.
class LockFile {
 public:
  /// Null if another holder has it. It takes over a file that a killed holder left.
  static std::unique_ptr<LockFile> try_take(const Path& path);

  LockFile(File file, bool is_enforced);
  LockFile(const LockFile&) = delete;
  ~LockFile();

  /// False on a file system without locks, where taking one always succeeds.
  bool is_enforced() const { return is_enforced_; }
  /// False in a child that was forked since.
  bool is_ours() const;

 private:
  File file_;
  bool is_enforced_;
  pid_t holder_;
};

}  // namespace hotrow
