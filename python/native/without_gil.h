#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace hotrow::python {

/// Before Python 3.14, a daemon thread that asks for the GIL while the interpreter exits is ended
/// by unwinding its stack, which C++ turns into an abort. This does as later Pythons do: the thread
/// sleeps until the process has ended.
template <class Work>
void sleep_if_python_exits(const Work& work) {
  try {
    work();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// While it lives, other Python threads may run.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    sleep_if_python_exits([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace hotrow::python
