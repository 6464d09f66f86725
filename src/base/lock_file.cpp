#include "base/lock_file.h"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <limits>
#include <utility>

#include "base/one_version.h"

namespace hotrow {

Locking try_lock(const File& file) {
  if (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0)
    return errno == EWOULDBLOCK ? Locking::kBusy : Locking::kUnsupported;
  return still_has_its_name(file) ? Locking::kTaken : Locking::kBusy;
}

std::unique_ptr<LockFile> LockFile::try_take(const Path& path) {
  while (true) {
    File file = File::extend(std::filesystem::absolute(path), std::numeric_limits<int64_t>::max());
    const Locking locking = try_lock(file);
    if (locking != Locking::kBusy)
      return std::make_unique<LockFile>(std::move(file), locking == Locking::kTaken);
    // Otherwise its holder has just let it go.
    if (still_has_its_name(file)) return nullptr;
  }
}

LockFile::LockFile(File file, bool is_enforced)
    : file_(std::move(file)), is_enforced_(is_enforced), holder_(getpid()) {}

LockFile::~LockFile() {
  if (is_ours() && still_has_its_name(file_)) unlink(file_.name().c_str());
}

bool LockFile::is_ours() const {
  return getpid() == holder_;
}

}  // namespace hotrow
