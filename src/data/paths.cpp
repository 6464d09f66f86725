#include "data/paths.h"

#include <glob.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

std::vector<Path> glob_matches(const std::string& pattern) {
  glob_t found{};
  std::vector<Path> matches;
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
    matches.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return matches;
}

/// Hidden files, and those that Spark, Dask and NVTabular leave beside their parts.
bool is_bookkeeping(const std::string& name) {
  return std::ranges::any_of(
      std::array{".", "_SUCCESS", "_metadata", "_common_metadata", "_committed_", "_started_",
                 "_file_list.txt", "schema.pbtxt"},
      [&](const char* start) { return name.starts_with(start); });
}

void add_files_in(const Path& directory, std::vector<Path>& files) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    if (is_bookkeeping(entry.path().filename())) continue;
    // A broken link is kept, so that the data that it stood for is missed aloud.
    std::error_code ignored;
    if (entry.is_regular_file(ignored) || !entry.exists(ignored)) files.push_back(entry.path());
  }
  if (error) {
    throw DataError("{}: cannot list the directory: {}. Check its permissions.", directory.native(),
                    error.message());
  }
}

std::vector<Path> expand_pattern(const std::string& pattern) {
  std::error_code error;
  const std::vector<Path> matches =
      std::filesystem::exists(pattern, error) ? std::vector<Path>{pattern} : glob_matches(pattern);
  if (matches.empty()) {
    throw DataError("{}: {}. Give the path of a file or a directory, or a glob such as 'day_*'.",
                    quote(pattern), error ? error.message() : "no file has or matches this name");
  }
  std::vector<Path> files;
  for (const Path& match : matches) {
    if (std::filesystem::is_directory(match, error)) {
      add_files_in(match, files);
    } else if (matches.size() == 1 || !is_bookkeeping(match.filename())) {
      files.push_back(match);
    }
  }
  if (files.empty()) {
    throw DataError(
        "{}: the directory has no files (hidden files and subdirectories do not count). Give the "
        "directory that holds the data.",
        pattern);
  }
  std::ranges::sort(
      files, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

}  // namespace

std::vector<Path> expand_paths(const std::vector<std::string>& patterns) {
  std::vector<Path> files;
  for (const std::string& pattern : patterns) {
    for (Path& file : expand_pattern(pattern)) files.push_back(std::move(file));
  }
  return files;
}

}  // namespace hotrow
