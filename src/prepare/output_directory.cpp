#include "prepare/output_directory.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

std::vector<std::string> files_below(const Path& directory) {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(directory));
  }
  std::ranges::sort(files);
  return files;
}

/// A record that cannot be read is only a file in the way.
std::optional<PreparedRecord> readable_record(const Path& directory) {
  try {
    return read_prepared_record(directory);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

}  // namespace

OutputDirectory::OutputDirectory(const PrepareOptions& options, std::vector<std::string> recipe)
    : options_(options),
      path_(*options.output_dir),
      recipe_(std::move(recipe)),
      unfinished_(path_ / kUnfinishedName, /*durable=*/true),
      files_(unfinished_.step("files", recipe_)),
      marks_(unfinished_.step("marks", recipe_)),
      sealed_(unfinished_.step("sealed", recipe_)) {
  unfinished_.drop_other_steps();
}

std::optional<PreparedRecord> OutputDirectory::finished_record() const {
  auto record = readable_record(path_);
  if (!record || record->recipe != recipe_ || options_.overwrite) return std::nullopt;
  for (size_t i = 0; i < record->files.size(); ++i) {
    const Path file = path_ / record->files[i];
    std::error_code absent;
    const auto bytes = static_cast<int64_t>(std::filesystem::file_size(file, absent));
    if (!absent && (record->file_bytes.empty() || bytes == record->file_bytes[i])) continue;
    throw DataError("{}: {}. Add --overwrite to prepare the data again.", file.native(),
                    absent ? "the file is missing"
                           : fmt::format("it has {} bytes, but was written with {}",
                                         format_count(bytes), format_count(record->file_bytes[i])));
  }
  refuse_strays([](const Path&) { return false; });
  return record;
}

std::vector<Path> OutputDirectory::recorded_files() const {
  std::vector<Path> files;
  if (const auto record = readable_record(path_)) {
    for (const std::string& file : record->files) files.push_back(path_ / file);
  }
  if (exists(path_ / kPreparedRecordName)) files.push_back(path_ / kPreparedRecordName);
  return files;
}

void OutputDirectory::refuse_strays(const std::function<bool(const Path&)>& is_written) const {
  const std::vector<Path> recorded = recorded_files();
  for (const Path& file : files_of_layout(options_.layout, path_)) {
    if (std::ranges::count(recorded, file) > 0 || is_written(file.lexically_relative(path_)))
      continue;
    throw OptionError(
        "{} already exists, and would be taken for part of the prepared data. It was not written "
        "by an earlier run, so even --overwrite leaves it. Move it, or choose another "
        "--output_dir.",
        file.native());
  }
}

void OutputDirectory::check_is_free(const std::function<bool(const Path&)>& is_written) const {
  refuse_strays(is_written);
  std::vector<Path> files = files_of_layout(options_.layout, path_);
  if (exists(path_ / kPreparedRecordName)) files.push_back(path_ / kPreparedRecordName);
  if (options_.overwrite || files.empty()) return;
  throw OptionError(
      "{} already exists, and is not a complete result of these inputs and options. Choose "
      "another --output_dir, or add --overwrite to replace the prepared data there.",
      files.front().native());
}

Step OutputDirectory::step_of(const std::string& name) const {
  return {marks_.file(digest_of({name})), /*durable=*/true};
}

void OutputDirectory::seal(PreparedRecord record) const {
  record.files = files_below(staging());
  record.recipe = recipe_;
  for (const std::string& file : record.files) {
    record.file_bytes.push_back(static_cast<int64_t>(file_size(staging() / file)));
  }
  // Again, since hours may have passed.
  check_is_free([&](const Path& file) { return exists(staging() / file); });
  for (const Path& file : recorded_files()) std::filesystem::remove(file);
  sealed_.finish(record.to_json());
}

void OutputDirectory::publish() const {
  for (const std::string& file : files_below(staging())) {
    make_directory((path_ / file).parent_path());
    std::filesystem::rename(staging() / file, path_ / file);
  }
  write_file_atomically(path_ / kPreparedRecordName, *sealed_.result());
  File::open(path_).sync();
  // First, since they would vouch for staged files that have gone.
  std::filesystem::remove_all(marks_.directory());
  unfinished_.clear();
}

}  // namespace hotrow
