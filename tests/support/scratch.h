#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "base/error.h"
#include "base/file.h"

namespace hotrow {

/// A directory that lasts for one test.
class ScratchDir {
 public:
  ScratchDir() {
    std::string name = std::filesystem::temp_directory_path() / "hotrow-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw Error("cannot create {}", name);
    path_ = name;
  }
  ScratchDir(const ScratchDir&) = delete;
  ~ScratchDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }

  Path write(const std::string& name, std::string_view contents) const {
    Path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << contents;
    return file;
  }

 private:
  Path path_;
};

/// Matches a callable that throws `Kind` with all of `parts` in its message.
template <class Kind, class... Parts>
auto throws_with(const Parts&... parts) {
  return testing::ThrowsMessage<Kind>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace hotrow
