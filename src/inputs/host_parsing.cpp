#include "inputs/host_parsing.h"

#include <omp.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"

namespace hotrow {
namespace {

/// The first rank whose open files this one can reach through /proc.
int parsing_rank(Job& job) {
  std::error_code ignored;
  const auto spaces =
      job.all_gather(std::filesystem::read_symlink("/proc/self/ns/pid", ignored), "the data");
  return *std::ranges::find(job.neighbours(), spaces[job.rank()],
                            [&](int rank) { return spaces[rank]; });
}

}  // namespace

Path cache_directory(const DataOptions& options) {
  if (options.cache_dir) {
    make_directory(*options.cache_dir);
    return *options.cache_dir;
  }
  std::error_code error;
  Path directory = std::filesystem::temp_directory_path(error);
  if (!error) return directory;
  throw DataError("$TMPDIR or /tmp cannot hold the parsed text: {}. Give --cache_dir.",
                  error.message());
}

BorrowedThreads::BorrowedThreads(const Job& job) : own_(omp_get_max_threads()) {
  omp_set_num_threads(std::max<int>(
      own_, std::min<int64_t>(own_ * std::ssize(job.neighbours()), omp_get_num_procs())));
}

BorrowedThreads::~BorrowedThreads() {
  omp_set_num_threads(own_);
}

Parsed parse_once_on_host(Job& job, absl::FunctionRef<Parsed()> parse) {
  constexpr const char* kAwaited = "the parsed text";
  const int parser = parsing_rank(job);
  Parsed parsed;
  std::vector<std::string> paths;
  if (job.rank() == parser) {
    job.now_doing("parsing text");
    const BorrowedThreads threads(job);
    parsed = parse();
    for (const File& file : parsed.files)
      paths.push_back(fmt::format("/proc/{}/fd/{}", getpid(), file.descriptor()));
  }
  paths = unpack_strings(job.all_gather(pack_strings(paths), kAwaited)[parser]);
  parsed.facts = unpack_strings(job.all_gather(pack_strings(parsed.facts), kAwaited)[parser]);
  if (job.rank() != parser) {
    for (const std::string& path : paths) parsed.files.push_back(File::open(path));
  }
  job.barrier(kAwaited);
  return parsed;
}

void report_skipped(const BadRows& bad_rows, const std::string& what, Console& console) {
  if (bad_rows.count == 0) return;
  console.say("Note: skipped {} bad row{} of {}. The first: {}", format_count(bad_rows.count),
              bad_rows.count == 1 ? "" : "s", what, bad_rows.first);
}

}  // namespace hotrow
