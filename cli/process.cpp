#include "cli/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <ostream>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

void on_stop_signal(int signal) {
  static std::atomic<time_t> first_at = 0;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (Job::stop_signal == 0) first_at = now.tv_sec;
  // One Ctrl-C can come twice: from the terminal, and passed on by a launcher.
  const bool insists = signal == SIGINT && now.tv_sec > first_at + 1;
  if (Job::takes_signals && !insists) {
    Job::stop_signal = signal;
    // The same Ctrl-C ends a `tee` that reads the output, which must not cost the checkpoint.
    std::signal(SIGPIPE, SIG_IGN);
    return;
  }
  // The system ends no container's first process by a signal that has no handler.
  if (getpid() == 1) _exit(128 + signal);
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

pid_t parent_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  std::string state;
  pid_t parent = 0;
  std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
  return parent;
}

void prepare_process() {
  // A socket or a file must not get the number of a standard stream that is closed.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // nohup has the process ignore it.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // Python ignores it, and that outlasts an exec.
  std::signal(SIGPIPE, SIG_DFL);
  // A write beyond `ulimit -f` then fails with a message, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

void end_with_launcher(const Launch& launch) {
  // Ranks that were started by hand may well outlive their shell.
  if (launch.launcher == Launcher::kNone || launch.launcher == Launcher::kVariables) return;
  const pid_t parent = getppid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const bool is_own = launch.launcher == Launcher::kHotrow;
  if (getppid() != parent ||
      (is_own && process_variable("HOTROW_PARENT") != std::to_string(parent)))
    raise(SIGKILL);
  if (launch.launcher != Launcher::kTorchx) return;
  // torchx is the parent's parent, and its torchrun lives on without it.
  std::thread([parent, torchx = parent_of(parent)] {
    while (parent_of(parent) == torchx) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    raise(SIGKILL);
  }).detach();
}

void report_to_launcher(const Failure& failure) {
  const auto path = process_variable("TORCHELASTIC_ERROR_FILE");
  if (!path) return;
  const nlohmann::json details = {{"py_callstack", failure.message},
                                  {"timestamp", std::to_string(std::time(nullptr))}};
  const nlohmann::json report = {
      {"message", {{"message", failure.message}, {"extraInfo", details}}}};
  std::ofstream(*path) << report.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

JobHooks make_job_hooks(std::ostream& err, bool is_terminal) {
  // A progress bar may be on the line.
  const std::string start = is_terminal ? "\r\x1b[K" : "";
  return {[&err, start](const std::string& note) {
            err << start + printable_lines(note) + "\n" << std::flush;
          },
          [](const Failure& failure) {
            report_to_launcher(failure);
            _exit(failure.status);
          }};
}

}  // namespace hotrow
