#include "python/native/engine_call.h"

#include <absl/cleanup/cleanup.h>

#include <future>

#include "python/native/without_gil.h"

namespace hotrow::python {

EngineCall::EngineCall(nb::handle screen)
    : lines_(*this, screen.attr("write_line")),
      progress_(*this, screen.attr("write_progress")),
      poll_(screen.attr("poll")),
      console_(out_, err_, nb::cast<int>(screen.attr("columns"))) {
  console_.is_interrupted = [this] { return is_interrupted_.load(); };
}

int EngineCall::Forwarder::sync() {
  call_.ask([&] { write_(in_python_terms(str())); });
  str("");
  return 0;
}

void EngineCall::ask(absl::FunctionRef<void()> task) {
  std::unique_lock lock(mutex_);
  task_ = &task;
  changed_.notify_all();
  changed_.wait(lock, [&] { return task_ == nullptr; });
}

bool EngineCall::serve() {
  const absl::FunctionRef<void()>* task = nullptr;
  {
    const WithoutGil others_may_run;
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::milliseconds(50),
                      [&] { return task_ != nullptr || has_ended_; });
    if (has_ended_) return true;
    task = task_;
  }
  try {
    sleep_if_python_exits([&] {
      if (task != nullptr) (*task)();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      poll_();
    });
  } catch (...) {
    if (!raised_) raised_ = std::current_exception();
    is_interrupted_ = true;
  }
  if (task == nullptr) return false;
  const std::lock_guard lock(mutex_);
  task_ = nullptr;
  changed_.notify_all();
  return false;
}

void EngineCall::run(absl::FunctionRef<void()> work) {
  auto outcome = std::async(std::launch::async, [&] {
    const absl::Cleanup end = [&] {
      const std::lock_guard lock(mutex_);
      has_ended_ = true;
      changed_.notify_all();
    };
    work();
  });
  while (!serve()) {
  }
  if (raised_) std::rethrow_exception(raised_);
  outcome.get();
}

}  // namespace hotrow::python
