#pragma once

#include <omp.h>

#include <fstream>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "base/file.h"
#include "data/dataset.h"

namespace hotrow {

inline Batch read_rows(const Dataset& data, const std::vector<int64_t>& rows) {
  Batch batch;
  data.read(rows, batch);
  return batch;
}

inline std::vector<int64_t> row_range(int64_t first, int64_t end) {
  std::vector<int64_t> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

inline Batch read_all_rows(const Dataset& data) {
  return read_rows(data, row_range(0, data.rows()));
}

inline bool same_rows(const Batch& a, const Batch& b) {
  return a.rows == b.rows && a.dense == b.dense && a.labels == b.labels && a.offsets == b.offsets &&
         a.ids == b.ids;
}

inline std::string contents_of(const Path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

/// Sets OpenMP's thread count while it lasts.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) { omp_set_num_threads(threads); }
  ThreadCount(const ThreadCount&) = delete;
  ~ThreadCount() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

}  // namespace hotrow
