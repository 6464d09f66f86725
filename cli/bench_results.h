#pragma once

#include "base/console.h"
#include "base/file.h"

namespace hotrow {

/// The results.csv of AMD's DLRMBenchmark, with one more column.
class BenchResults {
 public:
  struct Row {
    std::string time_stamp;
    int64_t hosts = 1;
    int64_t batch_size = 0;  ///< Of one rank.
    double samples_per_second = 0;
  };

  /// Refuses at once a file that a row could not be added to.
  explicit BenchResults(Path path);

  /// The other figures come from the bars in `log`, as they do for that benchmark's scraper.
  void append(const Row& row, const Path& log, Console& console) const;

 private:
  Path path_;
};

}  // namespace hotrow
