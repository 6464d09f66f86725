#include "data/folders/folder_listing.h"

#include <glob.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/error.h"

namespace hotrow {
namespace {

std::vector<Path> plain_glob(const std::string& pattern) {
  glob_t found{};
  std::vector<Path> matches;
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
    matches.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return matches;
}

std::string literal_in_glob(const Path& path) {
  std::string pattern;
  for (const char letter : path.native()) {
    if (std::strchr("*?[\\", letter) != nullptr) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

void add_matches_below(const Path& folder, const std::string& rest, std::set<Path>& entered,
                       std::vector<Path>& matches) {
  const Path place = folder.empty() ? "." : folder;
  if (!entered.insert(canonical(place)).second) return;
  std::ranges::move(glob_matches(literal_in_glob(folder / "") + rest), std::back_inserter(matches));
  for (const Path& entry : list_folder(place)) {
    std::error_code absent;
    if (!entry.filename().native().starts_with('.') && is_directory(entry, absent))
      add_matches_below(folder / entry.filename(), rest, entered, matches);
  }
}

}  // namespace

bool is_naturally_before(const Path& a, const Path& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

std::vector<Path> list_folder(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    entries.push_back(entry.path());
  if (error) {
    throw DataError("{}: cannot list the directory: {}. Check its permissions.", folder.native(),
                    error.message());
  }
  std::ranges::sort(entries, is_naturally_before);
  return entries;
}

std::vector<Path> glob_matches(const std::string& pattern) {
  const size_t stars = ("/" + pattern).find("/**");
  if (stars == std::string::npos) return plain_glob(pattern);
  // "**.csv" is taken for "**/*.csv".
  std::string rest = pattern.substr(stars + 1);
  if (rest.starts_with("*/") && rest.size() > 2) rest.erase(0, 2);
  if (rest.starts_with("**")) rest.erase(1, rest.find_first_not_of('*') - 1);
  std::vector<Path> matches;
  std::set<Path> entered;
  for (const Path& top : stars == 0 ? std::vector<Path>(1) : plain_glob(pattern.substr(0, stars)))
    add_matches_below(top, rest, entered, matches);
  return matches;
}

}  // namespace hotrow
