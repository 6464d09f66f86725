#pragma once

#include <atomic>
#include <cstring>
#include <exception>
#include <memory>
#include <numeric>
#include <type_traits>

#include "backend/backend.h"
#include "dist/host_channel.h"

namespace hotrow {

/// The exit status and the message for an exception.
Failure failure_of(const std::exception_ptr& exception);

/// The ranks of one run. Alone, every method does the obvious thing with no thread or socket.
///
/// Methods that involve other ranks are for the main thread, and all ranks call them in one order.
class Job {
 public:
  Job() = default;
  /// Waits for all ranks.
  Job(const Launch& launch, double timeout, JobHooks hooks);

  const Launch& launch() const { return launch_; }
  int rank() const { return launch_.rank; }
  int ranks() const { return launch_.ranks; }
  bool is_alone() const { return ranks() == 1; }
  /// Rank 0 speaks for the job, and writes what only one rank should.
  bool is_leader() const { return rank() == 0; }
  /// The ranks on this rank's host, ascending.
  const std::vector<int>& neighbours() const { return neighbours_; }

  /// The host of each rank, numbered from 0. Ranks that can reach each other only through a network
  /// are on different ones, even if those share a machine.
  const std::vector<int>& hosts() const { return hosts_; }

  /// `what` follows "waiting for".
  std::vector<std::string> all_gather(const std::string& own, const char* what);
  std::string broadcast(const std::string& leaders, const char* what);
  bool leader_says(bool answer, const char* what) {
    return !broadcast(answer ? "yes" : "", what).empty();
  }
  /// Empty but on rank 0.
  std::vector<std::string> gather(std::string own, const char* what);
  void barrier(const char* what) { all_gather("", what); }

  /// Each rank's `own`, by rank.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> value_of_each(const T& own, const char* what) {
    std::vector<T> values;
    for (const std::string& bytes :
         all_gather({reinterpret_cast<const char*>(&own), sizeof own}, what)) {
      std::memcpy(&values.emplace_back(), bytes.data(), sizeof own);
    }
    return values;
  }
  /// All ranks' values, end to end.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> concatenate(std::vector<T> own, const char* what) {
    if (is_alone()) return own;
    const std::string bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T));
    own.clear();
    for (const std::string& part : all_gather(bytes, what)) {
      const size_t before = own.size();
      own.resize(before + part.size() / sizeof(T));
      part.copy(reinterpret_cast<char*>(own.data() + before), part.size());
    }
    return own;
  }
  /// Adds in the order of the ranks, so all get the same bits.
  template <class T>
  T sum(const T& own, const char* what) {
    const std::vector<T> values = value_of_each(own, what);
    return std::accumulate(values.begin(), values.end(), T{});
  }

  /// For the device's memory: the back end's own collectives, or else those over TCP. The former
  /// connect and take their memory at first use, so they are tried here with up to `most_bytes`.
  std::unique_ptr<Collectives> open_collectives(Backend& backend, int64_t most_bytes = 0);

  /// What to tell users of this rank while others wait for it: "parsing text".
  void now_doing(const std::string& activity, Progress progress = Progress::kComputing);
  /// From any thread, once the device has done a step.
  void note_finished_step();

  /// Runs `work`. Among several ranks an exception ends the job right here, since unwinding further
  /// could wait for ranks that are waiting for this one.
  template <class Work>
  auto guard(const Work& work) {
    try {
      return work();
    } catch (...) {
      if (watchdog_) watchdog_->fail(failure_of(std::current_exception()));
      throw;
    }
  }
  /// Returns once every rank has called it.
  void finish();

  /// A front end sets this to a signal's number, to have the run save its state and stop.
  static inline std::atomic<int> stop_signal = 0;
  /// Whether a run is there to act on it. Otherwise the signal should end the process.
  static inline std::atomic<bool> takes_signals = false;

 private:
  std::unique_ptr<HostChannel> open_channel();

  Launch launch_;
  std::vector<int> neighbours_ = {0};
  std::vector<int> hosts_ = {0};
  int channels_ = 0;
  std::unique_ptr<Watchdog> watchdog_;
  std::string address_;  ///< Where the other ranks reach this one.
  std::unique_ptr<HostChannel> control_;
};

}  // namespace hotrow
