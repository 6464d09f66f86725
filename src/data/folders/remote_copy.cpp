#include "data/folders/remote_copy.h"

#include <absl/strings/match.h>
#include <fnmatch.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "base/text.h"
#include "data/criteo/prepared_record.h"
#include "data/folders/path_names.h"
#include "data/folders/paths.h"
#include "data/folders/s3_bucket.h"

namespace hotrow {
namespace {

/// The copies' folder, which printable() knows.
constexpr std::string_view kSchemeFolder = "s3:";
/// One connection gives under 100 MB/s, so several each take a part.
constexpr int kConnections = 16;
constexpr int64_t kPartBytes = 8 << 20;

using Objects = std::map<Path, S3Bucket::Entry>;  ///< By the paths of their copies.

bool is_log_folder(const Path& name) {
  return name == "_delta_log" || name == "_spark_metadata";
}

bool is_there(const S3Bucket& bucket, const Path& path) {
  try {
    return bucket.find(path).has_value();
  } catch (const DataError&) {
    // Access is often given to one prefix only. The data's own requests report other faults.
    return false;
  }
}

/// The nearest folder from `folder` up whose log says which of its files count. It looks past
/// partition folders, and past the `data` folder of an Iceberg table.
std::optional<Path> enclosing_table(const S3Bucket& bucket, Path folder) {
  for (; !folder.empty(); folder = folder.parent_path()) {
    for (const char* log : {"_delta_log", "_spark_metadata", ".hoodie", "metadata"}) {
      if (is_there(bucket, folder / log)) return folder;
    }
    if (!partition_of_folder(folder.filename().native()) && folder.filename() != "data") break;
  }
  return std::nullopt;
}

/// The files of prepared Criteo data depend on others beside and above them. Gives the folder that
/// has them all, if `pattern` is a part of such data.
std::optional<Path> prepared_folder(const S3Bucket& bucket, const std::string& pattern,
                                    RemoteCopy::Extent extent) {
  constexpr int kDeepestSplit = 3;
  Path path = pattern;
  Path folder = path;
  for (int depth = 0; depth <= kDeepestSplit && !folder.empty();
       ++depth, folder = folder.parent_path()) {
    if (is_there(bucket, folder / kPreparedRecordName)) return folder;
  }
  const bool is_part = path.extension() == ".npy" || path.extension() == ".npz" ||
                       path.extension() == ".bin" ||
                       (extent == RemoteCopy::kWholeFolder && path.filename() == "train");
  if (is_part && path.has_parent_path()) return path.parent_path();
  if (extent == RemoteCopy::kWholeFolder || is_there(bucket, path / "label.bin")) return path;
  return std::nullopt;
}

/// All that reading `pattern`, which is "bucket/key", would look at.
std::vector<S3Bucket::Entry> list_around(const S3Bucket& bucket, const std::string& pattern,
                                         const std::optional<S3Bucket::Entry>& exact) {
  const size_t wildcard = pattern.find_first_of("*?[");
  if (!exact && wildcard == std::string::npos) return {};
  const bool is_object = exact && !exact->is_folder;
  const Path folder = !exact      ? Path(pattern.substr(0, wildcard)).parent_path()
                      : is_object ? Path(pattern).parent_path()
                                  : Path(pattern);
  if (const std::optional<Path> table = enclosing_table(bucket, folder))
    return bucket.list(*table, true);
  if (exact) return is_object ? std::vector{*exact} : bucket.list(folder, true);

  const Path first = *Path(pattern).lexically_relative(folder).begin();
  if (absl::StrContains(first.native(), "**")) return bucket.list(folder, true);
  std::vector<S3Bucket::Entry> entries;
  for (const S3Bucket::Entry& entry : bucket.list(folder, false)) {
    if (fnmatch(first.c_str(), Path(entry.path).filename().c_str(), 0) != 0) continue;
    entries.push_back(entry);
    if (entry.is_folder)
      std::ranges::move(bucket.list(entry.path, true), std::back_inserter(entries));
  }
  return entries;
}

/// Makes an empty file for each object, so that the rules for local folders can choose among them.
Objects lay_out(const std::vector<S3Bucket::Entry>& entries, const Path& root) {
  Objects objects;
  for (const S3Bucket::Entry& entry : entries) {
    if (entry.is_folder) continue;
    if (Path(entry.path).is_absolute() || std::ranges::count(Path(entry.path), "..") > 0)
      throw DataError("s3://{}: a key with .. in it cannot be read. Rename it.", entry.path);
    const Path path = (root / entry.path).lexically_normal();
    make_directory(path.parent_path());
    if (!exists(path)) File::create(path);
    objects[path] = entry;
  }
  return objects;
}

/// After one has failed no more begin, since each might take all of its retries to fail too.
void run_requests(int64_t count, const std::function<void(int64_t)>& request) {
  std::atomic<bool> has_failed = false;
  const auto run = [&](int64_t i) {
    try {
      if (!has_failed) request(i);
    } catch (...) {
      has_failed = true;
      throw;
    }
  };
  run_parallel_tasks(count, run, kConnections);
}

void download(const S3Bucket& bucket, const Objects& objects,
              const RemoteCopy::Progress& progress) {
  std::vector<std::pair<Objects::const_pointer, int64_t>> parts;
  int64_t total = 0;
  for (const auto& object : objects) {
    total += object.second.bytes;
    for (int64_t at = 0; at < object.second.bytes; at += kPartBytes)
      parts.emplace_back(&object, at);
  }
  if (parts.empty()) return;
  if (const double room = free_disk_bytes(objects.begin()->first); room < total) {
    throw DataError(
        "The data in S3 takes {}, but its local copy has room for {}. Choose a larger disk with "
        "--cache_dir, with --temp_dir in `prepare`, or with TMPDIR.",
        format_bytes(total), format_bytes(room));
  }
  std::atomic<int64_t> done = 0;
  const auto copy_part = [&](int64_t i) {
    const auto& [path, object] = *parts[i].first;
    const std::vector<std::byte> bytes = bucket.read(object, parts[i].second, kPartBytes);
    File::update(path).write_at(parts[i].second, bytes);
    done += std::ssize(bytes);
    if (progress && omp_get_thread_num() == 0) progress(done, total);
  };
  run_requests(std::ssize(parts), copy_part);
  const auto finish_object = [&](int64_t i) {
    const auto& [path, object] = *parts[i].first;
    if (parts[i].second > 0) return;
    if (bucket.find(object.path) != object || static_cast<int64_t>(file_size(path)) != object.bytes)
      throw DataError("s3://{}: it was replaced while it was read. Run again.", object.path);
    // By this `prepare` knows an input that it has already done.
    last_write_time(path, std::chrono::file_clock::from_sys(
                              std::chrono::sys_seconds(std::chrono::seconds(object.changed_at))));
  };
  run_requests(std::ssize(parts), finish_object);
}

}  // namespace

bool is_remote(std::string_view path) {
  const std::string scheme(path.substr(0, path.find("://")));
  if (scheme.size() == path.size() || scheme.empty() ||
      scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") !=
          std::string::npos)
    return false;
  // Hadoop and Spark write s3a.
  if (absl::EqualsIgnoreCase(scheme, "s3") || scheme == "s3a") return true;
  throw OptionError(
      "{}: hotrow reads local files and s3:// addresses only. Copy the data, or mount its store.",
      quote(path));
}

RemoteCopy::RemoteCopy(const Path& parent) : directory_(PartialDirectory::temporary(parent)) {}

std::string RemoteCopy::fetch(const std::string& address, Extent extent, const Progress& progress) {
  std::string pattern = address.substr(address.find("://") + 3);
  pattern.erase(pattern.find_last_not_of('/') + 1);
  const std::string name = pattern.substr(0, pattern.find('/'));
  if (name.empty() || name.find_first_of("*?[@: ") != std::string::npos || name.starts_with('.')) {
    throw OptionError(
        "{}: that is no bucket's name. Write s3://BUCKET/KEY, with no wildcard or "
        "credentials before the key.",
        quote("s3://" + name.substr(name.rfind('@') + 1)));
  }
  const S3Bucket bucket(name);
  const Path root = absolute(directory_->path()).lexically_normal() / kSchemeFolder;
  const std::string local = root / pattern;
  const std::optional<S3Bucket::Entry> exact = bucket.find(pattern);
  const std::optional<Path> whole = exact ? prepared_folder(bucket, pattern, extent) : std::nullopt;
  const Objects objects =
      lay_out(whole ? bucket.list(*whole, true) : list_around(bucket, pattern, exact), root);
  if (objects.empty()) {
    throw DataError("{}: no object has or matches this name. Check the bucket and the key.",
                    quote(address));
  }
  const auto copy = [&](const auto& is_wanted) {
    Objects wanted;
    for (const auto& [path, object] : objects) {
      if (!is_wanted(path) || !copied_.insert(path).second) continue;
      wanted[path] = object;
      bytes_ += object.bytes;
    }
    download(bucket, wanted, progress);
  };
  copy([&](const Path& path) { return whole || is_log_folder(path.parent_path().filename()); });
  if (whole) return local;
  std::set<Path> chosen;
  for (const Path& path : find_files({local}).paths()) chosen.insert(path.lexically_normal());
  copy([&](const Path& path) { return chosen.contains(path); });
  return local;
}

std::string RemoteCopy::describe() const {
  return fmt::format("Copied {} file{} of {} from S3 to {}, until this run ends.",
                     format_count(std::ssize(copied_)), copied_.size() == 1 ? "" : "s",
                     format_bytes(bytes_), directory_->path().native());
}

}  // namespace hotrow
