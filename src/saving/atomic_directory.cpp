#include "saving/atomic_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <regex>

namespace hotrow {
namespace {

namespace fs = std::filesystem;

Path beside(const Path& path, const char* role) {
  return fmt::format("{}.{}-{}", path.native(), role, getpid());
}

}  // namespace

AtomicDirectory::AtomicDirectory(Path path)
    : path_(std::move(path)), partial_(beside(path_, "partial")) {
  static const std::regex leftover(
      R"((model|unfinished-model|best|step-\d+)\.(partial|removed)-\d+)");
  const Path parent = fs::absolute(path_).parent_path();
  make_directory(parent);
  for (const Path& entry : fs::directory_iterator(parent)) {
    if (std::regex_match(entry.filename().native(), leftover)) fs::remove_all(entry);
  }
  make_directory(partial_);
}

AtomicDirectory::~AtomicDirectory() {
  std::error_code ignored;
  fs::remove_all(partial_, ignored);
}

void AtomicDirectory::commit() {
  File::open(partial_).sync();
  // A swap leaves no moment without the name. Where there is none, as on NFS, the old directory has
  // a name that no clean-up takes until the new one is in place.
  if (renameat2(AT_FDCWD, partial_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) != 0) {
    const Path replaced = beside(path_, "replaced");
    const bool replaces = fs::exists(path_);
    if (replaces) fs::rename(path_, replaced);
    fs::rename(partial_, path_);
    if (replaces) fs::rename(replaced, partial_);
  }
  File::open(fs::absolute(path_).parent_path()).sync();
}

void remove_whole_directory(const Path& path) {
  fs::rename(path, beside(path, "removed"));
  fs::remove_all(beside(path, "removed"));
}

}  // namespace hotrow
