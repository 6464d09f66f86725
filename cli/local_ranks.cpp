#include "cli/local_ranks.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/stopwatch.h"
#include "cli/thread_binding.h"
#include "dist/rendezvous.h"

namespace hotrow {
namespace {

/// Ranks end each other when one fails. This is for one that is frozen.
constexpr double kSecondsToFollow = 2.5;

void set_variable(const char* name, const auto& value) {
  setenv(name, fmt::format("{}", value).c_str(), 1);
}

pid_t start_rank(int rank, const Socket& listener, std::vector<std::string> words) {
  set_variable("RANK", rank);
  set_variable("LOCAL_RANK", rank);
  fcntl(listener.descriptor(), F_SETFD, rank == 0 ? 0 : FD_CLOEXEC);
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, pointers[0], nullptr, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    throw Error("Rank {} could not be started: {}. Use a smaller --nproc_per_node.", rank,
                std::strerror(error));
  }
  return child;
}

int supervise(std::set<pid_t> children, const sigset_t& signals) {
  int first_failure = 0;
  std::optional<Stopwatch> since_failure;
  while (!children.empty()) {
    const timespec tick{0, 100'000'000};
    siginfo_t info{};
    const int signal = sigtimedwait(&signals, &info, &tick);
    // A terminal's Ctrl-C has reached the children already.
    const bool passes_on =
        signal > 0 && signal != SIGCHLD && (signal != SIGINT || info.si_code != SI_KERNEL);
    const bool is_late = since_failure && since_failure->seconds() > kSecondsToFollow;
    for (const pid_t child : children) {
      if (passes_on || is_late) kill(child, is_late ? SIGKILL : signal);
    }
    std::erase_if(children, [&](pid_t child) {
      int status = 0;
      if (waitpid(child, &status, WNOHANG) != child) return false;
      if (status == 0 || since_failure) return true;
      since_failure.emplace();
      first_failure = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      return true;
    });
  }
  return first_failure;
}

}  // namespace

int run_local_ranks(int ranks, const std::vector<std::string>& arguments) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);

  std::vector<std::string> words = {std::filesystem::read_symlink("/proc/self/exe")};
  words.insert(words.end(), arguments.begin(), arguments.end());
  unbind_threads();
  std::set<pid_t> children;
  {
    // Listening before any rank starts leaves no moment in which another job could take the port.
    const Socket listener = Socket::listen(kLoopback, 0, false);
    set_variable("HOTROW_JOB", random_token());
    set_variable("HOTROW_LISTENER", listener.descriptor());
    set_variable("HOTROW_PARENT", getpid());
    set_variable("MASTER_ADDR", kLoopback);
    set_variable("MASTER_PORT", listener.local_port());
    set_variable("WORLD_SIZE", ranks);
    set_variable("LOCAL_WORLD_SIZE", ranks);
    unsetenv("TORCHELASTIC_USE_AGENT_STORE");
    for (int rank = 0; rank < ranks; ++rank) children.insert(start_rank(rank, listener, words));
  }
  return supervise(children, signals);
}

}  // namespace hotrow
