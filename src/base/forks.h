#pragma once

#include <cstdint>
#include <mutex>

// For programs that fork with the library inside, as servers and data loaders do.

namespace hotrow {

/// Grows with each fork, in the parent and in the child.
int64_t fork_count();

/// A child inherits no threads, and GNU OpenMP would wait for them forever. After this call a
/// thread that forks first ends its team, and each process starts a new one when it needs it.
void end_openmp_teams_at_forks();

/// A fork waits until it is free, so that the child finds it free and what it guards whole.
/// A thread that holds one may lock older ones, but may not make or destroy any, or wait for
/// a thread that can fork.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace hotrow
