#include "dist/launch.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <regex>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "dist/socket.h"

namespace hotrow {
namespace {

constexpr int kMostRanks = 65536;

class Variables {
 public:
  Variables(const Environment& environment, std::string found)
      : environment_(environment), found_(std::move(found)) {}

  bool has(const std::string& name) const { return !text_or_empty(name).empty(); }
  std::string text_or_empty(const std::string& name) const {
    return environment_(name).value_or("");
  }

  std::string text(const std::string& name) const {
    if (has(name)) return text_or_empty(name);
    throw OptionError(
        "{0} is set, but {1} is not. Set it too, or unset {0}; --nproc_per_node N starts ranks "
        "with no launcher.",
        found_, name);
  }

  int number(const std::string& name, int least, int most) const {
    int value = 0;
    if (absl::SimpleAtoi(text(name), &value) && value >= least && value <= most) return value;
    throw OptionError("{} is {}. It must be a whole number from {} to {}.", name, quote(text(name)),
                      least, most);
  }

 private:
  const Environment& environment_;
  std::string found_;
};

void read_ranks(const Variables& variables, const std::array<const char*, 4>& names,
                Launch& launch) {
  launch.ranks = variables.number(names[1], 1, kMostRanks);
  launch.rank = variables.number(names[0], 0, launch.ranks - 1);
  if (launch.ranks == 1) return;
  launch.knows_local_rank = variables.has(names[2]);
  launch.knows_local_ranks = variables.has(names[3]);
  if (launch.knows_local_ranks) {
    launch.local_ranks = variables.number(names[3], 1, launch.ranks);
  } else if (is_loopback(variables.text_or_empty("MASTER_ADDR"))) {
    // Not for "localhost", which Kubeflow has given to rank 0 alone.
    launch.local_ranks = launch.ranks;
    launch.knows_local_ranks = true;
  }
  if (launch.knows_local_rank) {
    const int most = launch.knows_local_ranks ? launch.local_ranks : launch.ranks;
    launch.local_rank = variables.number(names[2], 0, most - 1);
  } else if (launch.is_one_host()) {
    launch.local_rank = launch.rank;
  }
}

/// Below the ports that the system hands out by itself.
int port_of_job(const Variables& variables, const std::string& token) {
  if (variables.has("MASTER_PORT")) return variables.number("MASTER_PORT", 1, 65535);
  RandomKey key;
  for (const char letter : token) key = key.at(letter);
  return 20000 + static_cast<int>(key.below(10000));
}

Launch read_torchrun(const Variables& variables) {
  Launch launch{Launcher::kVariables};
  if (variables.has("TORCHELASTIC_RUN_ID")) launch.launcher = Launcher::kTorchrun;
  if (variables.has("TORCHX_JOB_ID")) launch.launcher = Launcher::kTorchx;
  if (variables.has("HOTROW_JOB")) launch.launcher = Launcher::kHotrow;
  read_ranks(variables, {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"}, launch);
  if (launch.ranks == 1) return launch;
  launch.master_host = variables.text("MASTER_ADDR");
  launch.master_port = variables.number("MASTER_PORT", 1, 65535);
  launch.token =
      variables.text_or_empty("HOTROW_JOB") + variables.text_or_empty("TORCHELASTIC_RUN_ID");
  launch.has_torch_store = variables.text_or_empty("TORCHELASTIC_USE_AGENT_STORE") == "True";
  if (launch.launcher == Launcher::kHotrow && launch.rank == 0) {
    launch.listener = variables.number("HOTROW_LISTENER", 0, 1 << 30);
  }
  return launch;
}

Launch read_mpirun(const Variables& variables) {
  Launch launch{Launcher::kMpirun};
  read_ranks(variables,
             {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
              "OMPI_COMM_WORLD_LOCAL_SIZE"},
             launch);
  if (!launch.is_one_host() && !variables.has("MASTER_ADDR")) {
    throw OptionError(
        "mpirun has started ranks on several hosts, and does not say where rank 0 is. Add "
        "-x MASTER_ADDR=HOST to mpirun, with the first host's name.");
  }
  launch.master_host = variables.text_or_empty("MASTER_ADDR");
  launch.token = variables.text_or_empty("PMIX_NAMESPACE");
  launch.master_port = port_of_job(variables, launch.token);
  return launch;
}

/// The process at the other end of a socket, or 0.
pid_t peer_process(int descriptor) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

/// The mpirun of MPICH and Intel MPI, and others that set PMI's variables. They give no job id.
Launch read_pmi(const Variables& variables) {
  Launch launch{Launcher::kMpirun};
  read_ranks(variables, {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"}, launch);
  if (launch.ranks == 1) return launch;
  // MPICH's mpirun has one helper on each host, which holds the other end of every rank's socket.
  const bool has_one_helper =
      launch.is_one_host() && variables.has("MPI_LOCALNRANKS") && variables.has("PMI_FD");
  if (has_one_helper) {
    launch.token = std::to_string(peer_process(variables.number("PMI_FD", 0, 1 << 30)));
  } else if (!launch.is_one_host() &&
             !(variables.has("MASTER_ADDR") && variables.has("MASTER_PORT"))) {
    throw OptionError(
        "PMI_SIZE shows that an MPI launcher has started {} ranks, and it does not say where rank "
        "0 "
        "is. Set MASTER_ADDR to the first host's name and MASTER_PORT to a free port, as MPICH's "
        "mpirun does with -genv MASTER_ADDR HOST -genv MASTER_PORT 29500.",
        launch.ranks);
  }
  launch.master_host = variables.text_or_empty("MASTER_ADDR");
  launch.master_port = port_of_job(variables, launch.token);
  return launch;
}

/// Entry `node` of a list such as "2(x3),1".
int tasks_on_node(const std::string& list, int node) {
  static const std::regex entry(R"((\d{1,5})(?:\(x(\d{1,5})\))?)");
  for (const std::string& item : std::vector<std::string>(absl::StrSplit(list, ','))) {
    std::smatch parts;
    if (!std::regex_match(item, parts, entry)) break;
    node -= parts[2].matched ? std::stoi(parts[2]) : 1;
    if (node < 0) return std::stoi(parts[1]);
  }
  throw OptionError(
      "SLURM_STEP_TASKS_PER_NODE is {}, which has no entry for this node. Start the run with srun.",
      quote(list));
}

/// "r[01-04,7]n[1-2],b7" starts with r01n1.
std::string first_host(const std::string& list) {
  static const std::regex range(R"(\[(\d+)[^\]]*\])");
  const std::string firsts = std::regex_replace(list, range, "$1");
  return firsts.substr(0, firsts.find(','));
}

/// `srun --pty bash` gives its terminal to task 0, and the other tasks' shells end at once. A step
/// that is started from that shell inherits SLURM_PTY_PORT, so that alone does not tell. But only
/// an interactive shell both has a terminal and puts its commands in process groups of their own.
bool is_typed_in_task_shell(const Variables& variables) {
  if (!variables.has("SLURM_PTY_PORT") || variables.text_or_empty("SLURM_PROCID") != "0")
    return false;
  if (!variables.has("SLURM_TASK_PID")) return true;
  return std::ifstream("/dev/tty").is_open() &&
         getpgid(variables.number("SLURM_TASK_PID", 1, 1 << 30)) != getpgrp();
}

Launch read_srun(const Variables& variables) {
  Launch launch{Launcher::kSrun};
  launch.ranks = variables.number("SLURM_STEP_NUM_TASKS", 1, kMostRanks);
  // A shell inside a step has these too, and is not this process's launcher.
  if (launch.ranks == 1) return {};
  if (is_typed_in_task_shell(variables)) {
    return {.notes = {fmt::format(
                "This was started from the shell of `srun --pty`, so it is not one of that step's "
                "{0} tasks. For a job of those, use `srun --overlap -n {0} hotrow ...`.",
                launch.ranks)}};
  }
  launch.rank = variables.number("SLURM_PROCID", 0, launch.ranks - 1);
  launch.local_ranks = tasks_on_node(variables.text("SLURM_STEP_TASKS_PER_NODE"),
                                     variables.number("SLURM_NODEID", 0, kMostRanks));
  launch.local_rank = variables.number("SLURM_LOCALID", 0, launch.local_ranks - 1);
  launch.master_host = variables.has("MASTER_ADDR")
                           ? variables.text("MASTER_ADDR")
                           : first_host(variables.text("SLURM_STEP_NODELIST"));
  launch.token = variables.text("SLURM_JOB_ID") + "." + variables.text("SLURM_STEP_ID");
  launch.master_port = port_of_job(variables, launch.token);
  return launch;
}

}  // namespace

const char* launcher_name(Launcher launcher) {
  constexpr std::array kNames = {
      "no launcher", "RANK and WORLD_SIZE", "torchrun", "torchx", "mpirun",
      "srun",        "--nproc_per_node"};
  return kNames.at(static_cast<size_t>(launcher));
}

std::string describe(const Launch& launch) {
  std::string text = fmt::format("{} rank{}", launch.ranks, launch.ranks == 1 ? "" : "s");
  if (launch.launcher != Launcher::kNone)
    text += fmt::format(" by {}", launcher_name(launch.launcher));
  return launch.is_one_host() || !launch.knows_local_ranks
             ? text
             : fmt::format("{}, {} on this host", text, launch.local_ranks);
}

std::optional<std::string> process_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

Launch read_launch(const Environment& environment) {
  // SLURM_NTASKS is no sign of ranks: sbatch and salloc set it for a single process.
  for (const auto& [sign, read] : {std::pair{"WORLD_SIZE", &read_torchrun},
                                   {"RANK", &read_torchrun},
                                   {"OMPI_COMM_WORLD_SIZE", &read_mpirun},
                                   {"MPI_LOCALNRANKS", &read_pmi},
                                   {"SLURM_STEP_NUM_TASKS", &read_srun},
                                   {"PMI_SIZE", &read_pmi}}) {
    const Variables variables(environment, sign);
    if (!variables.has(sign)) continue;
    Launch launch = read(variables);
    if (variables.has(kUnboundVariable)) {
      launch.notes.push_back(fmt::format(
          "Threads are not bound as {} asks, since the ranks of a host would all take the same "
          "cores. Have the launcher give each rank its own.",
          variables.text(kUnboundVariable)));
    }
    return launch;
  }
  return {};
}

}  // namespace hotrow
