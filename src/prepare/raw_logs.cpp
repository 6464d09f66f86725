#include "prepare/raw_logs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "data/folders/paths.h"
#include "data/input_stream.h"

namespace hotrow {
namespace {

std::string unpacked_name(const Path& path) {
  const bool is_packed = path.extension() == ".gz" || path.extension() == ".zst";
  return is_packed ? path.stem() : path.filename();
}

bool is_day_name(std::string_view name) {
  constexpr std::string_view kPrefix = "day_";
  return name.starts_with(kPrefix) && name.size() > kPrefix.size() &&
         name.find_first_not_of("0123456789", kPrefix.size()) == name.npos;
}

RawLog examine_log(const Path& path, std::string stem, bool has_labels) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    throw DataError(
        "{}: this is not a regular file, so a rerun could not tell whether it has changed. Give "
        "the file itself: gzip and zstd need no unpacking.",
        path.native());
  }
  RawLog log{path, std::move(stem), has_labels, status.st_size};
  log.identity = fmt::format("{}: {} bytes, modified at {}.{:09}", path.filename().native(),
                             log.bytes, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  try {
    InputStream input(path);
    std::string sample(2 << 20, '\0');
    sample.resize(input.read(sample));
    const auto lines = std::max(std::ranges::count(sample, '\n'), std::ranges::count(sample, '\r'));
    log.line_bytes = std::max<int64_t>(std::ssize(sample) / (lines + 1), 1);
    log.estimated_rows = std::llround(static_cast<double>(lines) * log.bytes /
                                      std::max<int64_t>(input.stored_bytes_read(), 1));
  } catch (const DataError&) {
    log.estimated_rows = 0;  // Parsing will say why, once the files before it are done.
  }
  return log;
}

/// A gzip file ends with its unpacked size, modulo 2^32.
bool has_unpacked_size(const Path& gzip, int64_t bytes) {
  const File file = File::open(gzip);
  uint32_t size = 0;
  if (file.size() < int64_t{sizeof size}) return false;
  file.read_at(file.size() - int64_t{sizeof size}, std::as_writable_bytes(std::span(&size, 1)));
  return size == static_cast<uint32_t>(bytes);
}

/// Of two forms of one log, the unpacked one may have been cut off by a full disk or a kill.
void check_is_whole(const RawLog& log, const Path& packed) {
  const bool can_tell = packed.extension() == ".gz" && log.path.filename() == unpacked_name(packed);
  if (can_tell && has_unpacked_size(packed, log.bytes)) return;
  throw DataError("{} and {} are forms of one log, {}. Move away the one that should not be read.",
                  log.path.native(), packed.native(),
                  can_tell ? "but differ in unpacked size, as if one were cut off"
                           : "and only unpacking could tell whether both are whole");
}

std::vector<RawLog> logs_in_directory(const PrepareOptions& options, PrepareObserver& observer) {
  const Path& directory = *options.input_dir;
  if (!std::filesystem::is_directory(directory)) {
    throw DataError("{}: there is no such directory. Check the path; --input_files takes files.",
                    directory.native());
  }
  const std::vector<Path> files = files_in(directory);
  const bool is_kaggle = options.is_kaggle.value_or(std::ranges::none_of(
      files, [](const Path& file) { return is_day_name(unpacked_name(file)); }));

  std::vector<RawLog> logs;
  std::vector<std::string> left_out;
  for (const Path& file : files) {
    const std::string name = unpacked_name(file);
    const std::string stem = Path(name).stem();
    const bool is_test = name == "test.txt" && options.writes_days();
    const bool is_wanted = is_kaggle ? name == "train.txt" || is_test : is_day_name(name);
    // An unpacked file sorts before the packed one that it came from.
    const auto twin = std::ranges::find(logs, stem, &RawLog::stem);
    if (is_wanted && twin == logs.end()) {
      logs.push_back(examine_log(file, stem, !is_test));
    } else {
      if (is_wanted) check_is_whole(*twin, file);
      left_out.push_back(file.filename());
    }
  }
  std::ranges::stable_partition(logs, &RawLog::has_labels);
  if (logs.empty() || !logs.front().has_labels) {
    throw DataError("{}: it has no {}, plain or as .gz or .zst. --input_files takes other names.",
                    directory.native(),
                    !options.is_kaggle ? "day_N and no train.txt"
                    : is_kaggle        ? "train.txt"
                                       : "day_N");
  }
  if (!left_out.empty()) {
    constexpr size_t kMostNamed = 5;
    const size_t named = std::min(left_out.size(), kMostNamed);
    observer.say(fmt::format(
        "Note: not read from {}: {}{}.", directory.native(),
        fmt::join(left_out.begin(), left_out.begin() + named, ", "),
        named < left_out.size() ? fmt::format(" and {} more", left_out.size() - named) : ""));
  }
  return logs;
}

}  // namespace

std::vector<RawLog> find_raw_logs(const PrepareOptions& options, PrepareObserver& observer) {
  if (options.input_dir) return logs_in_directory(options, observer);
  std::vector<RawLog> logs;
  std::map<Path, Path> given;
  const FoundFiles found = find_files(options.input_files);
  for (const std::string& note : found.notes) observer.say(note);
  for (const Path& file : found.paths()) {
    logs.push_back(examine_log(file, fmt::format("day_{}", logs.size()), true));
    const Path real = canonical(file);
    const auto [earlier, is_new] = given.emplace(real.parent_path() / unpacked_name(real), file);
    if (is_new) continue;
    throw OptionError("--input_files names one log twice, as {} and as {}. Give it once.",
                      earlier->second.native(), file.native());
  }
  return logs;
}

}  // namespace hotrow
