#include "backend/cpu/parallel.h"

#include <omp.h>

#include <algorithm>

namespace hotrow::cpu {

void Threads::split(int64_t size, int64_t piece, Body body) const {
  // Even a team of one allocates.
  if (count_ == 1 || size <= piece) return share(size, piece, body);
#pragma omp parallel for num_threads(count_) schedule(static)
  for (int64_t begin = 0; begin < size; begin += piece) body(begin, std::min(size, begin + piece));
}

void Threads::share(int64_t size, int64_t piece, Body body) const {
  if (count_ == 1 || size <= piece) {
    for (int64_t at = 0; at < size; at += piece) body(at, std::min(size, at + piece));
    return;
  }
#pragma omp parallel for num_threads(count_) schedule(dynamic)
  for (int64_t begin = 0; begin < size; begin += piece) body(begin, std::min(size, begin + piece));
}

void Threads::share_tasks(int64_t tasks,
                          absl::FunctionRef<void(int64_t task, int thread)> body) const {
  const bool has_team = count_ > 1 && tasks > 1;
  share(tasks, 1,
        [&](int64_t task, int64_t /*end*/) { body(task, has_team ? omp_get_thread_num() : 0); });
}

}  // namespace hotrow::cpu
