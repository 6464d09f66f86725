#pragma once

#include <omp.h>

#include <exception>
#include <optional>

#include "base/parallel_tasks.h"
#include "data/table/table_file.h"

namespace hotrow {

/// Calls `convert` on the file's blocks, on all threads, and gives the results to `consume` in
/// order, on this thread, until it returns false.
template <class Convert, class Consume>
void scan_blocks(TableFile& file, const Convert& convert, const Consume& consume) {
  struct Piece {
    TableFile::Decoder decode;
    std::optional<std::invoke_result_t<Convert, RowBlock>> result;
    std::exception_ptr failure;
  };
  const auto read_ahead = [&file, count = 8 * omp_get_max_threads()] {
    std::vector<Piece> tasks;
    while (std::ssize(tasks) < count) {
      try {
        TableFile::Decoder decode = file.next();
        if (!decode) break;
        tasks.push_back({std::move(decode)});
      } catch (...) {
        tasks.push_back({.failure = std::current_exception()});
        break;
      }
    }
    return tasks;
  };
  for (std::vector<Piece> tasks = read_ahead(), next; !tasks.empty();
       tasks = std::exchange(next, {})) {
    // One thread reads and unpacks the next blocks while the others convert these.
    run_parallel_tasks(1 + std::ssize(tasks), [&](int64_t i) {
      if (i == 0) {
        if (tasks.back().decode) next = read_ahead();
        return;
      }
      Piece& task = tasks[i - 1];
      try {
        if (task.decode) {
          RowBlock block = task.decode();
          block.file = &file;
          task.result.emplace(convert(std::move(block)));
        }
      } catch (...) {
        task.failure = std::current_exception();
      }
    });
    for (Piece& task : tasks) {
      // In its turn, so that the error is the file's first.
      if (task.failure) std::rethrow_exception(task.failure);
      if (!consume(*task.result)) return;
    }
  }
}

}  // namespace hotrow
