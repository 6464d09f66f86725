#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "base/console.h"
#include "data/bad_rows.h"
#include "dist/job.h"
#include "features/id_ranking.h"
#include "options/options.h"

// One rank on each host parses, and the others map its files.

namespace hotrow {

Path cache_directory(const DataOptions& options);

/// The memory, the directory and the pause for counting ids.
RankingOptions ranking_options(const DataOptions& data, const RankOptions& ranks,
                               const Console& console);

/// While it lives, this rank has the threads of those on its host, which are waiting for it.
class BorrowedThreads {
 public:
  explicit BorrowedThreads(const Job& job);
  BorrowedThreads(const BorrowedThreads&) = delete;
  ~BorrowedThreads();

 private:
  int own_;
};

struct Parsed {
  std::vector<File> files;
  std::vector<std::string> facts;
};

/// All ranks call it and get the result of their host's one call of `parse`.
Parsed parse_once_on_host(Job& job, absl::FunctionRef<Parsed()> parse);

/// Says how many rows of `what` were skipped, if any.
void report_skipped(const BadRows& bad_rows, const std::string& what, Console& console);

}  // namespace hotrow
