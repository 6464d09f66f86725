#pragma once

#include <omp.h>

#include <cstdint>
#include <exception>

namespace hotrow {

/// Runs task(0) to task(count - 1) on all threads. An exception must not leave an OpenMP region,
/// so one that a task throws is carried out of it.
template <class Task>
void run_parallel_tasks(int64_t count, const Task& task, int threads = omp_get_max_threads()) {
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int64_t i = 0; i < count; ++i) {
    try {
      task(i);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hotrow
