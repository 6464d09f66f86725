#pragma once

#include <cstdint>

#include "prepare/options.h"

namespace hotrow {

/// How the memory budget is spent. It is for the whole process, as resident memory.
struct Resources {
  int64_t budget = 0;
  int threads = 1;
  bool limits_threads = false;
  /// What the program and its threads leave. Stages run one after another, and each may take it
  /// all.
  int64_t memory = 0;

  /// Throws an OptionError if the budget is too small. Sets OpenMP's thread count.
  static Resources claim(const PrepareOptions& options);
};

/// Bytes that a run will hold at its peak, and holds already.
struct DiskNeeds {
  double work_before_writing = 0;
  double work_while_writing = 0;
  double output = 0;
  double work_present = 0;
  double output_present = 0;
};

/// Throws a DataError if either disk has too little free. Returns a sentence that says what is
/// needed otherwise.
std::string check_disks(const Path& work, const Path& output, const DiskNeeds& needs);

}  // namespace hotrow
