#pragma once

#include <atomic>
#include <condition_variable>
#include <ctime>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "dist/rendezvous.h"

namespace hotrow {

struct Failure {
  std::string message;
  int status = 1;  ///< For the process to exit with.
};

/// What a job needs from its front end. Both are called from any thread.
struct JobHooks {
  Notify notify;
  /// Must end the process at once: other threads may be blocked for good on a rank that is gone.
  /// Every rank gets the same failure, which one on each host has been notified of.
  std::function<void(const Failure& failure)> end;
};

/// What shows that a rank is getting on with an activity. A wait that ends always does.
enum class Progress {
  kComputing,  ///< Its main thread uses the processor.
  kWriting,    ///< The same, but a write may block for ten timeouts.
  kSteps,      ///< Only finished steps, since a thread that waits for a hung GPU may spin.
};

/// A thread on each rank that talks to rank 0's, so that the job ends with one clear error whatever
/// the other threads are blocked on. It carries the job's store too.
///
/// A rank is alive while its heartbeats come. The job fails when a rank's link closes, when a
/// rank is silent for the timeout, or when no rank has made progress for that long.
class Watchdog {
 public:
  /// The calling thread is the rank's main one.
  Watchdog(const Launch& launch, Meeting meeting, double timeout, JobHooks hooks);
  ~Watchdog();

  void set(const std::string& key, const std::string& value);
  /// Waits until some rank has set it.
  std::string get(const std::string& key);

  /// "parsing text".
  void set_activity(const std::string& activity, Progress progress);
  void note_progress();
  /// Has each heartbeat call `probe`, and end the job with the first message that it gives.
  void poll_for_failure(std::function<std::string()> probe);

  /// While it lives, a thread of this rank is waiting for other ranks.
  class Waiting {
   public:
    Waiting(Watchdog& watchdog, const char* what);
    Waiting(const Waiting&) = delete;
    ~Waiting();

   private:
    Watchdog& watchdog_;
    std::list<std::pair<const char*, double>>::iterator entry_;
  };

  /// Ends the job. The first failure that rank 0 hears of is the one that every rank reports.
  [[noreturn]] void fail(const Failure& failure);
  /// For a broken connection, which is usually the effect of a failure elsewhere: waits for that.
  [[noreturn]] void fail_unless_explained(const Failure& failure);
  /// Returns once every rank has called it. After that, a rank may exit.
  void finish();

 private:
  /// What is known of the rank at the other end of a link, or of this one.
  struct Health {
    double heard_at = 0;
    std::string progress;  ///< Changes when there is some.
    std::string activity = "starting";
    std::string long_wait;  ///< What it has been waiting on for a second or more.
    bool is_finished = false;
  };

  void watch();
  Message heartbeat();
  void take(int link, const Message& message);
  void check_links();
  void check_progress();
  void check_probe();
  /// To rank 0, which answers with the failure that ends the job.
  void report(const Failure& failure);
  void tell_all(const Message& message);
  [[noreturn]] void end_job(const Failure& failure, bool is_speaker);
  /// One rank on each host speaks. Where that would be rank 0 and it is gone, the next one does.
  bool speaks_of_a_loss() const { return launch_.local_rank == 0 || launch_.rank == 1; }

  Launch launch_;
  Meeting meeting_;
  double timeout_;
  JobHooks hooks_;
  clockid_t main_clock_{};

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Seconds for which this process has run. It stands still while the whole job is suspended.
  double now_ = 0;
  std::vector<Health> health_;
  std::map<std::string, std::string> store_;
  std::list<std::pair<const char*, double>> waits_;
  std::string activity_ = "starting";
  Progress measure_ = Progress::kComputing;
  std::function<std::string()> probe_;
  int64_t progress_ = 0;
  timespec main_time_{};
  double ran_at_ = 0;
  double progress_at_ = 0;
  double waiting_since_ = 0;
  double next_note_ = kQuietSeconds;
  bool is_over_ = false;
  std::thread thread_;
};

}  // namespace hotrow
