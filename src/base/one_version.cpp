#include "base/one_version.h"

#include <sys/stat.h>

#include <chrono>
#include <optional>
#include <thread>

#include "base/error.h"

namespace hotrow {

bool still_has_its_name(const File& file) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.descriptor(), &opened) == 0 && stat(file.name().c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void read_one_version(const std::function<Path()>& find,
                      const std::function<void(const Path&)>& read) {
  constexpr int kMostReadings = 1000;
  constexpr int kMostFailures = 5;
  Path path;
  for (int reading = 0, failures = 0; reading < kMostReadings; ++reading) {
    // While it is open, no later version can get its inode number.
    std::optional<File> version;
    try {
      path = find();
      version.emplace(File::open(path));
      read(path);
      if (still_has_its_name(*version)) return;
    } catch (const DataError&) {
      if (version && !still_has_its_name(*version)) continue;
      if (++failures == kMostFailures) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  throw DataError("{}: it is replaced faster than it can be opened. Replace it less often.",
                  path.native());
}

}  // namespace hotrow
