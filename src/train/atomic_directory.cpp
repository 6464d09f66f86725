#include "train/atomic_directory.h"

#include <fmt/core.h>
#include <unistd.h>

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
  static const std::regex leftover(R"((model|unfinished-model|step-\d+)\.(partial|removed)-\d+)");
  const Path parent = fs::absolute(path_).parent_path();
  fs::create_directories(parent);
  for (const Path& entry : fs::directory_iterator(parent)) {
    if (std::regex_match(entry.filename().native(), leftover)) fs::remove_all(entry);
  }
  fs::create_directory(partial_);
}

AtomicDirectory::~AtomicDirectory() {
  std::error_code ignored;
  fs::remove_all(partial_, ignored);
}

void AtomicDirectory::commit() {
  File::open(partial_).sync();
  const Path replaced = beside(path_, "removed");
  if (fs::exists(path_)) fs::rename(path_, replaced);
  fs::rename(partial_, path_);
  File::open(fs::absolute(path_).parent_path()).sync();
  fs::remove_all(replaced);
}

void remove_whole_directory(const Path& path) {
  fs::rename(path, beside(path, "removed"));
  fs::remove_all(beside(path, "removed"));
}

}  // namespace hotrow
