#include "data/folders/paths.h"

#include <absl/strings/match.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/folders/folder_listing.h"
#include "data/folders/path_names.h"
#include "data/folders/table_log.h"
#include "data/input_stream.h"

namespace hotrow {
namespace {

constexpr size_t kMostPathsNamed = 5;

bool is_folder(const Path& path) {
  std::error_code absent;
  return is_directory(path, absent);
}

/// From the root, with no dots and no slash at the end.
Path full_path(const Path& path) {
  const Path full = absolute(path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

Partition* partition_named(std::vector<Partition>& partitions, const std::string& column) {
  const auto found = std::ranges::find_if(partitions, [&](const Partition& partition) {
    return absl::EqualsIgnoreCase(partition.column, column);
  });
  return found == partitions.end() ? nullptr : &*found;
}

/// What one pattern stands for, before any folder is entered.
struct PatternMatches {
  std::string pattern;
  std::vector<Path> paths;
  bool is_glob = false;
  bool is_whole = false;
};

PatternMatches match_pattern(const std::string& pattern) {
  std::error_code error;
  if (std::filesystem::exists(pattern, error)) return {pattern, {pattern}};
  PatternMatches matches{pattern, glob_matches(pattern), true};
  if (!matches.paths.empty()) return matches;
  throw DataError("{}: {}. Give the path of a file or a directory, or a glob such as 'day_*'.",
                  quote(pattern), error ? error.message() : "no file has or matches this name");
}

class FileFinder {
 public:
  /// A shell turns `table/*` into many names, so given names are sifted as a folder's are, if
  /// `sifts_names`.
  FileFinder(const std::vector<PatternMatches>& patterns, bool sifts_names) {
    for (const PatternMatches& matches : patterns) add_pattern(matches, sifts_names);
    std::erase_if(found_.files, [&](FoundFile& file) { return !is_in_its_table(file); });
    keep_shared_partitions();
    add_notes();
  }

  FoundFiles& found() { return found_; }

 private:
  void add_pattern(const PatternMatches& matches, bool sifts_names) {
    if (matches.is_whole) return found_.files.push_back({matches.pattern});
    const std::string& pattern = matches.pattern;
    const Path fixed = matches.is_glob
                           ? Path(pattern.substr(0, pattern.find_first_of("*?["))).parent_path()
                           : Path(pattern);
    const Path top = full_path(fixed.empty() ? "." : fixed);
    std::vector<Path> files;
    for (const Path& path : matches.paths) {
      const Path name = (path.has_filename() ? path : path.parent_path()).filename();
      const bool is_meant = !sifts_names || (!matches.is_glob && name.native().starts_with('.'));
      if (!is_meant && (lies_in_bookkeeping(path) || !passes(path, name))) continue;
      if (!is_meant && !folders_pass(path, pattern)) continue;
      if (is_folder(path)) {
        add_folder(path, {}, files);
      } else {
        files.push_back(path);
      }
    }
    std::ranges::sort(files, is_naturally_before);
    std::set<Path> real_paths;
    for (const Path& file : files) {
      std::error_code absent;
      const Path folder = weakly_canonical(absolute(file).parent_path(), absent);
      if (!real_paths.insert((absent ? file.parent_path() : folder) / file.filename()).second)
        continue;
      // A shell's `**` gives both a folder and its files. A name that is given twice counts twice.
      if (tops_.try_emplace(full_path(file), top).first->second != top) continue;
      found_.files.push_back({file, partitions_above(full_path(file), top)});
    }
  }

  bool passes(const Path& path, const std::string& name) {
    const NameKind kind = kind_of_name(name, is_folder(path));
    if (kind == NameKind::kDoubtful) doubtful_.insert(path);
    return kind == NameKind::kData;
  }

  /// Those above a match that only a wildcard led to.
  bool folders_pass(const Path& match, const Path& pattern) {
    Path folder;
    for (const Path& name : match.parent_path()) {
      folder /= name;
      if (std::ranges::count(pattern, name) == 0 && !passes(folder, name)) return false;
    }
    return true;
  }

  /// `above` has the real paths of the folders that led here.
  void add_folder(const Path& folder, std::set<Path> above, std::vector<Path>& files) {
    const bool is_top = above.empty();
    if (!above.insert(canonical(folder)).second) return;
    const size_t before = files.size();
    std::vector<Path> plain_folders;
    for (const Path& entry : list_folder(folder)) {
      if (!passes(entry, entry.filename())) continue;
      std::error_code absent;
      if (is_folder(entry) && partition_of_folder(entry.filename().native())) {
        add_folder(entry, above, files);
      } else if (is_folder(entry)) {
        plain_folders.push_back(entry);
      } else if (is_other(entry, absent) || (!is_top && is_prepared_array(entry))) {
        doubtful_.insert(entry);
      } else {
        // A broken link is kept, so that the data that it stood for is missed aloud.
        files.push_back(entry);
      }
    }
    // Beside data, a folder may well be a test set or a run's output.
    const bool enters = !is_top || files.size() == before || log_of(full_path(folder));
    for (const Path& plain : plain_folders) {
      if (enters) {
        add_folder(plain, above, files);
      } else {
        folders_beside_.insert(plain);
      }
    }
  }

  /// Such files make sense only in their layout, which has options of its own.
  static bool is_prepared_array(const Path& path) {
    return path.extension() == ".bin" || path.extension() == ".npy" || path.extension() == ".npz";
  }

  /// `top` is the fixed part of the pattern that found the file.
  std::vector<Partition> partitions_above(const Path& file, const Path& top) {
    std::vector<Partition> partitions;
    bool is_near = true;
    for (Path folder = file.parent_path(); folder.has_filename(); folder = folder.parent_path()) {
      const auto partition = partition_of_folder(folder.filename().native());
      if (!partition && folder.native().size() <= top.native().size()) is_near = false;
      if (!partition || partition_named(partitions, partition->column)) continue;
      partitions.insert(partitions.begin(), *partition);
      if (is_near) near_columns_.insert(partition->column);
    }
    return partitions;
  }

  /// A column that only some files have is null in the others, unless it comes from a folder far
  /// above the data, whose name most likely has an equals sign by chance.
  void keep_shared_partitions() {
    std::map<std::string, size_t> counts;
    for (const FoundFile& file : found_.files) {
      for (const Partition& partition : file.partitions) ++counts[partition.column];
    }
    for (const auto& [column, count] : counts) {
      if (count == found_.files.size()) continue;
      for (FoundFile& file : found_.files) {
        const Partition* own = partition_named(file.partitions, column);
        if (near_columns_.contains(column)) {
          if (own == nullptr) file.partitions.push_back({column});
        } else if (own != nullptr) {
          std::erase(file.partitions, Partition(*own));
        }
      }
    }
  }

  std::shared_ptr<const TableLog> log_of(const Path& folder) {
    if (const auto known = logs_.find(folder); known != logs_.end()) return known->second;
    auto log = read_table_log(folder);
    if (!log && folder.has_filename()) log = log_of(folder.parent_path());
    return logs_[folder] = log;
  }

  /// Also gives the file what its table's log says of it.
  bool is_in_its_table(FoundFile& file) {
    // Such as an export that was saved in the table's folder.
    if (tops_.size() == 1 && tops_.begin()->first == tops_.begin()->second &&
        file.path.extension() != ".parquet")
      return true;
    Path path = full_path(file.path);
    std::error_code absent;
    if (!is_regular_file(path, absent)) return true;
    auto log = log_of(path.parent_path());
    if (!log) {
      path = canonical(path, absent);
      if (!absent) log = log_of(path.parent_path());
      if (!log) return true;
    }
    TableUse& use = tables_.try_emplace(log->folder, TableUse{log}).first->second;
    if (!log->flaw.empty()) return true;
    const auto entry = log->files.find(path.lexically_relative(log->folder));
    if (entry == log->files.end()) {
      ++use.left_out;
      return false;
    }
    file.log = log;
    for (const Partition& partition : entry->second) {
      if (Partition* own = partition_named(file.partitions, partition.column)) {
        *own = partition;
      } else {
        file.partitions.push_back(partition);
      }
      near_columns_.insert(partition.column);
    }
    return true;
  }

  void add_notes() {
    for (const auto& [folder, use] : tables_) {
      if (!use.log->flaw.empty()) {
        found_.notes.push_back(fmt::format(
            "Note: {}: {}, so unfinished files cannot be told from the others, and all are read.",
            folder.native(), use.log->flaw));
        continue;
      }
      for (const auto& [within, partitions] : use.log->files) {
        if (std::error_code absent; exists(folder / within, absent)) continue;
        throw DataError(
            "{}: it is a part of {} {}, but is not there. Copy the whole data set again.",
            (folder / within).native(), use.log->description, folder.native());
      }
      found_.notes.push_back(fmt::format(
          "Reading {} {}.{}", use.log->description, folder.native(),
          use.left_out == 0
              ? ""
              : fmt::format(" Files that are not a part of that are left out: {} of them.",
                            format_count(use.left_out))));
    }
    if (const std::string names = list_unread(doubtful_); !names.empty()) {
      found_.notes.push_back(
          fmt::format("Note: these do not look like data, and are not read: {}. Rename any that is "
                      "a part of it.",
                      names));
    }
    if (const std::string names = list_unread(folders_beside_); !names.empty()) {
      found_.notes.push_back(
          fmt::format("Note: these folders lie beside the data, and are not read: {}. To read them "
                      "too, give '{}'.",
                      names, (folders_beside_.begin()->parent_path() / "**").native()));
    }
  }

  /// Another pattern may have found what one passed over.
  std::string list_unread(const std::set<Path>& paths) const {
    std::vector<std::string> names;
    for (const Path& path : paths) {
      const Path full = full_path(path);
      const auto next = tops_.lower_bound(full);
      if (next == tops_.end() || std::ranges::mismatch(full, next->first).in1 != full.end())
        names.push_back(path);
    }
    return list_some(names, kMostPathsNamed);
  }

  struct TableUse {
    std::shared_ptr<const TableLog> log;
    int64_t left_out = 0;
  };

  FoundFiles found_;
  std::map<Path, Path> tops_;  ///< Of each file, the fixed part of the first pattern to find it.
  std::set<std::string> near_columns_;
  std::set<Path> doubtful_, folders_beside_;
  std::map<Path, std::shared_ptr<const TableLog>> logs_;
  std::map<Path, TableUse> tables_;
};

/// A file that is damaged is not empty: its reader will say what is wrong.
bool has_no_rows(const Path& path) {
  constexpr uintmax_t kLargestEmptyFile = 64 << 10;
  constexpr size_t kLongestBlankText = 64;
  std::error_code not_regular;
  if (file_size(path, not_regular) > kLargestEmptyFile) return false;
  try {
    InputStream input(path);
    const std::string_view head = input.peek(kLongestBlankText);
    if (head.starts_with("PAR1"))
      return parquet::ParquetFileReader::OpenFile(path)->metadata()->num_rows() == 0;
    // pandas writes two quotes for a frame with no columns, and perhaps a byte-order mark.
    return head.size() < kLongestBlankText &&
           head.find_first_not_of(" \r\n\"\xef\xbb\xbf") == std::string_view::npos;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

std::vector<Path> FoundFiles::paths() const {
  std::vector<Path> paths(files.size());
  std::ranges::transform(files, paths.begin(), &FoundFile::path);
  return paths;
}

void FoundFiles::drop_empty() {
  if (files.size() < 2) return;
  std::vector<FoundFile> kept;
  std::vector<std::string> empty;
  for (const FoundFile& file : files) {
    if (has_no_rows(file.path)) {
      empty.push_back(file.path);
    } else {
      kept.push_back(file);
    }
  }
  if (kept.empty() || empty.empty()) return;
  files = std::move(kept);
  notes.push_back(
      fmt::format("Note: these files have no rows: {}.", list_some(empty, kMostPathsNamed)));
}

FoundFiles find_files(const std::vector<std::string>& patterns,
                      const std::function<bool(const Path&)>& stays_whole) {
  std::vector<PatternMatches> matches;
  matches.reserve(patterns.size());
  for (const std::string& pattern : patterns) {
    matches.push_back(stays_whole && stays_whole(pattern)
                          ? PatternMatches{.pattern = pattern, .is_whole = true}
                          : match_pattern(pattern));
  }
  const bool are_all_meant = std::ranges::all_of(matches, [&](const PatternMatches& given) {
    const Path path = given.pattern;
    return !given.is_glob &&
           (matches.size() == 1 ||
            kind_of_name(path.filename(), is_folder(path)) == NameKind::kDoubtful);
  });
  FoundFiles found = std::move(FileFinder(matches, !are_all_meant).found());
  if (!found.files.empty() || patterns.empty()) return found;
  throw DataError("{}: it has no files of data. Give the directory that holds the data.{}{}",
                  list_some(patterns, kMostPathsNamed), found.notes.empty() ? "" : " ",
                  fmt::join(found.notes, " "));
}

std::vector<Path> files_in(const Path& directory) {
  std::vector<Path> files = list_folder(directory);
  std::erase_if(files, [](const Path& path) {
    return is_folder(path) || path.filename().native().starts_with('.') ||
           kind_of_name(path.filename(), false) == NameKind::kBookkeeping;
  });
  return files;
}

}  // namespace hotrow
