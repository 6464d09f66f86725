#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <ostream>
#include <sstream>

#include "base/console.h"
#include "python/native/bindings.h"

namespace hotrow::python {

/// One long call into the engine. The work has a thread of its own, so that its OpenMP team and
/// settings end with it, and neither PyTorch nor a later fork() meets them. The calling thread
/// waits without the GIL, and takes it to print, to call back and to look for Ctrl-C.
class EngineCall {
 public:
  /// `screen` has `columns`, `write_line(text)`, `write_progress(text)` and `poll()`, which
  /// raises to end the work.
  explicit EngineCall(nb::handle screen);

  Console& console() { return console_; }
  /// Throws what Python raised meanwhile, once `work` has stopped, or else what `work` threw.
  void run(absl::FunctionRef<void()> work);
  /// For the work: has the calling thread do `task`, with the GIL. An exception interrupts the
  /// work.
  void ask(absl::FunctionRef<void()> task);

 private:
  class Forwarder final : public std::stringbuf {
   public:
    Forwarder(EngineCall& call, nb::object write) : call_(call), write_(std::move(write)) {}

   private:
    int sync() override;

    EngineCall& call_;
    nb::object write_;
  };

  /// Returns whether the work has ended.
  bool serve();

  Forwarder lines_, progress_;
  nb::object poll_;
  std::ostream out_{&lines_}, err_{&progress_};
  Console console_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const absl::FunctionRef<void()>* task_ = nullptr;
  bool has_ended_ = false;
  std::exception_ptr raised_;
  std::atomic<bool> is_interrupted_ = false;
};

}  // namespace hotrow::python
