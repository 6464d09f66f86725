#include "dist/launch.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <cstdlib>
#include <regex>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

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
  launch.local_ranks = variables.number(names[3], 1, launch.ranks);
  launch.local_rank = variables.number(names[2], 0, launch.local_ranks - 1);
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

Launch read_srun(const Variables& variables) {
  Launch launch{Launcher::kSrun};
  launch.ranks = variables.number("SLURM_STEP_NUM_TASKS", 1, kMostRanks);
  // A shell inside a step has these too, and is not this process's launcher.
  if (launch.ranks == 1) return {};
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
  return launch.is_one_host() ? text : fmt::format("{}, {} on this host", text, launch.local_ranks);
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
                                   {"SLURM_STEP_NUM_TASKS", &read_srun}}) {
    const Variables variables(environment, sign);
    if (variables.has(sign)) return read(variables);
  }
  return {};
}

}  // namespace hotrow
