#include "prepare/work_directory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "base/random.h"

namespace hotrow {
namespace {

constexpr const char* kFinishedMark = "finished";
constexpr const char* kWorkLock = ".lock";
constexpr std::string_view kOnDisk = "on disk";

std::string boot_id() {
  std::string id;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), id);
  return "boot " + id;
}

/// Listed in full first, since the callers remove some.
std::vector<Path> entries_of(const Path& directory) {
  std::error_code absent;
  std::vector<Path> entries{std::filesystem::directory_iterator(directory, absent), {}};
  std::erase(entries, directory / kWorkLock);
  return entries;
}

std::unique_ptr<LockFile> lock_directory(const Path& path) {
  make_directory(path);
  if (auto lock = LockFile::try_take(path / kWorkLock)) return lock;
  throw Error("{}: another `hotrow prepare` is working there. Wait for it, or end it.",
              path.parent_path().native());
}

}  // namespace

std::optional<std::string> Step::result() const {
  std::ifstream mark(file(kFinishedMark));
  std::string validity;
  if (!std::getline(mark, validity) || (validity != kOnDisk && validity != boot_id())) return {};
  return std::string(std::istreambuf_iterator(mark), {});
}

void Step::begin() const {
  std::filesystem::remove(file(kFinishedMark));
  std::filesystem::remove_all(directory_);
  make_directory(directory_);
}

void Step::finish(const std::string& result) const {
  make_directory(directory_);
  if (durable_) {
    for (const Path& entry : entries_of(directory_)) File::open(entry).sync();
    return write_file_atomically(file(kFinishedMark), fmt::format("{}\n{}", kOnDisk, result));
  }
  File::create(file("finishing")).append(fmt::format("{}\n{}", boot_id(), result));
  std::filesystem::rename(file("finishing"), file(kFinishedMark));
}

void Step::drop_files() const {
  for (const Path& entry : entries_of(directory_)) {
    if (entry.filename() != kFinishedMark) std::filesystem::remove(entry);
  }
}

WorkDirectory::WorkDirectory(Path path, bool durable)
    : path_(std::move(path)), durable_(durable), lock_(lock_directory(path_)) {}

WorkDirectory::~WorkDirectory() {
  lock_.reset();
  rmdir(path_.c_str());
}

Step WorkDirectory::step(const std::string& name, const std::vector<std::string>& recipe) {
  return {steps_.emplace_back(path_ / fmt::format("{}-{}", name, digest_of(recipe))), durable_};
}

void WorkDirectory::drop_other_steps() const {
  for (const Path& entry : entries_of(path_)) {
    if (std::ranges::count(steps_, entry) > 0) continue;
    std::filesystem::remove(entry / kFinishedMark);
    std::filesystem::remove_all(entry);
  }
}

int64_t WorkDirectory::bytes() const {
  int64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path_)) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

void WorkDirectory::clear() const {
  const std::vector<Path> steps = entries_of(path_);
  // A kill must not leave a step that is marked as finished and has lost files.
  for (const Path& step : steps) std::filesystem::remove(step / kFinishedMark);
  // Freeing gigabytes of cached pages takes seconds.
  run_parallel_tasks(std::ssize(steps), [&](int64_t i) { std::filesystem::remove_all(steps[i]); });
}

std::string digest_of(const std::vector<std::string>& recipe) {
  RandomKey key;
  for (const std::string& line : recipe) {
    for (const unsigned char letter : line) key = key.at(letter);
    key = key.at(line.size() << 8);
  }
  return fmt::format("{:016x}", key.value);
}

}  // namespace hotrow
