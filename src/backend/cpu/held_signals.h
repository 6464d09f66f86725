#pragma once

#include <pthread.h>

#include <csignal>

namespace hotrow::cpu {

/// While it lives, no signal handler runs on this thread or on its OpenMP team.
///
/// oneDNN's fp32 GEMM, up to 3.11 at least, points the stack register at a heap buffer. A handler
/// that ran then would write over whatever lies before that buffer.
class HeldSignals {
 public:
  explicit HeldSignals(int threads) {
    sigset_t held;
    sigfillset(&held);
    // Holding a fault does not stop it, and would only lose its report.
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&held, fault);
    pthread_sigmask(SIG_BLOCK, &held, &saved_);
    if (threads == 1) return;
    // The team's other threads hold them for good. The process's signals go to one that does not.
#pragma omp parallel num_threads(threads)
    pthread_sigmask(SIG_BLOCK, &held, nullptr);
  }
  HeldSignals(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_;
};

}  // namespace hotrow::cpu
