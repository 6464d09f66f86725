#include "saved/atomic_directory.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <list>
#include <system_error>

#include "base/error.h"

namespace hotrow {
namespace {

[[noreturn]] void throw_rename_error(const Path& path, const char* action, int code = errno) {
  throw DataError("{}: cannot {} the directory: {}. Check the path and its permissions.",
                  path.native(), action, std::generic_category().message(code));
}

}  // namespace

AtomicDirectory::AtomicDirectory(const Path& path)
    : path_(std::filesystem::absolute(path)), partial_(path) {
  make_directory(partial());
}

bool AtomicDirectory::commit_if_free() {
  File::open(partial()).sync();
  if (rename(partial().c_str(), path_.c_str()) != 0) {
    const int code = errno;
    if (code == ENOTEMPTY || code == EEXIST || std::filesystem::exists(path_)) return false;
    throw_rename_error(path_, "write", code);
  }
  File::open(path_.parent_path()).sync();
  return true;
}

void AtomicDirectory::commit() {
  std::list<PartialDirectory> old;
  while (!commit_if_free()) {
    // A swap leaves no moment without the name.
    if (renameat2(AT_FDCWD, partial().c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) == 0)
      return File::open(path_.parent_path()).sync();
    // Where there is none, as on NFS, readers find the old directory under its other name.
    if (rename(path_.c_str(), old.emplace_back(path_).replaced().c_str()) != 0 && errno != ENOENT)
      throw_rename_error(path_, "replace");
  }
}

void remove_whole_directory(const Path& path) {
  if (!std::filesystem::exists(path)) return;
  const PartialDirectory removed(path);
  if (rename(path.c_str(), removed.path().c_str()) != 0) throw_rename_error(path, "remove");
}

}  // namespace hotrow
