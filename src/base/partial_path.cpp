#include "base/partial_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>
#include <fstream>
#include <limits>
#include <random>
#include <regex>
#include <vector>

#include "base/error.h"

namespace hotrow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartialRole = ".partial-";
constexpr std::string_view kReplacedRole = ".replaced-";
constexpr const char* kLockSuffix = ".lock";
constexpr size_t kTokenDigits = 16;
/// After this long without a change, a writer that no lock can vouch for counts as gone.
constexpr time_t kSecondsUntilAbandoned = time_t{7} * 24 * 3600;

/// The first half of a token. Containers share it with their host, as they share its locks.
std::string host_digits() {
  std::string id;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), id);
  id.resize(kTokenDigits / 2, '0');
  return id;
}

/// The parts of NAME.ROLE-TOKEN. Earlier releases had a process id for the token.
struct PartialName {
  Path target;
  std::string token;

  static PartialName fresh(const Path& target) {
    return {target, fmt::format("{}{:08x}", host_digits(), std::random_device()())};
  }
  static std::optional<PartialName> of(const Path& entry) {
    const std::string name = entry.filename();
    const size_t dash = name.rfind('-');
    const size_t dot = name.rfind('.', dash);
    if (dash == std::string::npos || dot == std::string::npos || dot == 0) return std::nullopt;
    const std::string role = name.substr(dot, dash + 1 - dot);
    std::string token = name.substr(dash + 1);
    if (token.ends_with(kLockSuffix)) token.resize(token.rfind('.'));
    const auto is_made_of = [&](const char* digits) {
      return !token.empty() && token.find_first_not_of(digits) == std::string::npos;
    };
    if ((role != kPartialRole && role != kReplacedRole && role != ".removed-") ||
        !(token.size() == kTokenDigits ? is_made_of("0123456789abcdef")
                                       : token.size() <= 9 && is_made_of("0123456789")))
      return std::nullopt;
    return PartialName{entry.parent_path() / name.substr(0, dot), token};
  }

  Path in_role(std::string_view role) const {
    return fmt::format("{}{}{}", target.native(), role, token);
  }
  Path lock() const { return in_role(kPartialRole).native() + kLockSuffix; }

  /// On NFS, a file that is open somewhere outlasts this. It goes with a later sweep.
  void clear() const {
    std::error_code ignored;
    if (fs::exists(in_role(kReplacedRole), ignored)) {
      fs::remove_all(in_role(kPartialRole), ignored);
      fs::rename(in_role(kReplacedRole),
                 fs::exists(target, ignored) ? in_role(kPartialRole) : target, ignored);
    }
    fs::remove_all(in_role(kPartialRole), ignored);
  }
};

std::vector<Path> partial_entries(const Path& directory) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator next(directory, error), end; !error && next != end;
       next.increment(error)) {
    if (PartialName::of(next->path())) entries.push_back(next->path());
  }
  return entries;
}

/// `is_own` says that nobody else writes that name, and `is_target` that the caller is about to.
void remove_if_abandoned(const Path& entry, const PartialName& name, bool is_own, bool is_target) {
  struct stat status{};
  struct stat parent{};
  if (lstat(entry.c_str(), &status) != 0 || stat(entry.parent_path().c_str(), &parent) != 0) return;
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return;
  if ((parent.st_mode & S_ISVTX) != 0 && status.st_uid != geteuid()) return;
  if (name.token.size() != kTokenDigits) {
    if (!is_own && !(is_target && kill(std::stoi(name.token), 0) != 0 && errno == ESRCH)) return;
    if (entry == name.in_role(".removed-")) fs::remove_all(entry);
    return name.clear();
  }
  const bool is_surely_gone = is_own || time(nullptr) - status.st_mtime > kSecondsUntilAbandoned;
  // Some clusters mount with locks that hold on one host only.
  if (!is_surely_gone && !is_target && !name.token.starts_with(host_digits())) return;
  const bool is_partial_file = S_ISREG(status.st_mode) && entry != name.lock();
  const Path locked = is_partial_file ? entry : name.lock();
  if (!fs::exists(locked)) {
    // A lock comes before its directory and goes after it.
    if (!is_partial_file) name.clear();
    return;
  }
  const File file = File::extend(locked, std::numeric_limits<int64_t>::max());
  const Locking locking = try_lock(file);
  if (locking == Locking::kBusy || (locking == Locking::kUnsupported && !is_surely_gone)) return;
  name.clear();
  fs::remove(locked);
}

void sweep(const Path& directory, const std::string& own_names, const Path& target) {
  for (const Path& entry : partial_entries(fs::absolute(directory))) {
    const PartialName name = *PartialName::of(entry);
    const std::string stem = name.target.filename();
    try {
      remove_if_abandoned(entry, name,
                          !own_names.empty() && std::regex_match(stem, std::regex(own_names)),
                          stem == target.filename());
    } catch (const std::runtime_error&) {
      continue;  // It may be another user's, and it is in nobody's way.
    }
  }
}

}  // namespace

File create_partial_file(const Path& path) {
  sweep(fs::absolute(path).parent_path(), "", path);
  while (true) {
    File file = File::create(PartialName::fresh(path).in_role(kPartialRole));
    // Another writer's sweep may have come between the creation and the lock.
    if (try_lock(file) != Locking::kBusy) return file;
  }
}

PartialDirectory::PartialDirectory(const Path& path) {
  const Path parent = fs::absolute(path).parent_path();
  make_directory(parent);
  sweep(parent, "", path);
  while (!lock_) {
    const PartialName name = PartialName::fresh(parent / path.filename());
    lock_ = LockFile::try_take(name.lock());
    path_ = name.in_role(kPartialRole);
  }
}

std::unique_ptr<PartialDirectory> PartialDirectory::temporary(const Path& parent) {
  // Hosts that share `parent` must not take each other for writers of one target.
  auto directory = std::make_unique<PartialDirectory>(parent / ("hotrow-" + host_digits()));
  make_directory(directory->path());
  std::error_code unsupported;
  fs::permissions(directory->path(), fs::perms::owner_all, unsupported);
  return directory;
}

PartialDirectory::~PartialDirectory() {
  if (lock_->is_ours()) PartialName::of(path_)->clear();
}

Path PartialDirectory::replaced() const {
  return PartialName::of(path_)->in_role(kReplacedRole);
}

std::optional<Path> find_replaced(const Path& directory) {
  Path target = fs::absolute(directory);
  if (!target.has_filename()) target = target.parent_path();
  std::error_code ignored;
  if (fs::exists(target, ignored)) return std::nullopt;
  for (const Path& entry : partial_entries(target.parent_path())) {
    if (entry == PartialName{target, PartialName::of(entry)->token}.in_role(kReplacedRole))
      return entry;
  }
  return std::nullopt;
}

void remove_leftovers(const Path& directory, const std::string& own_names) {
  sweep(directory, own_names, "");
}

}  // namespace hotrow
