#include "inputs/host_parsing.h"

#include <omp.h>

#include <algorithm>

#include "base/host_memory.h"
#include "base/text.h"
#include "dist/file_handover.h"

namespace hotrow {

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

RankingOptions ranking_options(const DataOptions& data, const RankOptions& ranks,
                               const Console& console) {
  RankingOptions limits{.directory = cache_directory(data),
                        .pause = [&console] { console.stop_if_interrupted(); }};
  limits.counting_bytes = std::clamp(
      std::min(available_host_memory() / 4, ranks.memory_budget.value_or(limits.counting_bytes)),
      int64_t{64} << 20, limits.counting_bytes);
  return limits;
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
  const int parser = first_rank_of_host(job);
  Parsed parsed;
  if (job.rank() == parser) {
    job.now_doing("parsing text");
    const BorrowedThreads threads(job);
    parsed = parse();
  }
  return {share_files_on_host(job, std::move(parsed.files), kAwaited),
          unpack_strings(job.all_gather(pack_strings(parsed.facts), kAwaited)[parser])};
}

void report_skipped(const BadRows& bad_rows, const std::string& what, Console& console) {
  if (bad_rows.count == 0) return;
  console.say("Note: skipped {} bad row{} of {}. The first: {}", format_count(bad_rows.count),
              bad_rows.count == 1 ? "" : "s", what, bad_rows.first);
}

}  // namespace hotrow
