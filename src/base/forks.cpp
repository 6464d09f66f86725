#include "base/forks.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <list>

namespace hotrow {
namespace {

struct ForkWatch {
  ForkWatch() { pthread_atfork(before, after, after); }

  /// It is never destroyed, since a program may fork while it exits.
  static ForkWatch& get() {
    static auto* const watch = new ForkWatch;
    return *watch;
  }

  static void before() {
    ForkWatch& watch = get();
    watch.list_mutex.lock();
    for (std::mutex* mutex : watch.newest_first) mutex->lock();
    ++watch.count;
    if (watch.ends_teams) omp_pause_resource_all(omp_pause_soft);
  }

  static void after() {
    ForkWatch& watch = get();
    for (std::mutex* mutex : watch.newest_first) mutex->unlock();
    watch.list_mutex.unlock();
  }

  std::atomic<int64_t> count = 0;
  std::atomic<bool> ends_teams = false;
  std::mutex list_mutex;
  std::list<std::mutex*> newest_first;
};

}  // namespace

int64_t fork_count() {
  return ForkWatch::get().count;
}

void end_openmp_teams_at_forks() {
  ForkWatch::get().ends_teams = true;
}

ForkSafeMutex::ForkSafeMutex() {
  ForkWatch& watch = ForkWatch::get();
  const std::lock_guard listing(watch.list_mutex);
  watch.newest_first.push_front(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  ForkWatch& watch = ForkWatch::get();
  const std::lock_guard listing(watch.list_mutex);
  watch.newest_first.remove(this);
}

}  // namespace hotrow
