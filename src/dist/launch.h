#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace hotrow {

enum class Launcher { kNone, kVariables, kTorchrun, kTorchx, kMpirun, kSrun, kHotrow };

const char* launcher_name(Launcher launcher);

/// This process's place in a job, as its launcher describes it.
struct Launch {
  Launcher launcher = Launcher::kNone;
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;
  int local_ranks = 1;
  /// If not, the ranks count those of their host when they meet.
  bool knows_local_ranks = true;
  bool knows_local_rank = true;

  /// Rank 0's host. With `has_torch_store`, torchrun listens on the port; otherwise rank 0 does.
  std::string master_host;
  int master_port = 0;
  bool has_torch_store = false;
  int listener = -1;               ///< A socket that already listens there, for rank 0.
  std::string token;               ///< Tells this job from another on the same port.
  std::vector<std::string> notes;  ///< For the user.

  bool is_one_host() const { return local_ranks == ranks; }
};

/// "4 ranks by torchrun, 2 on this host".
std::string describe(const Launch& launch);

/// Names the variables for OpenMP's binding that were taken out of a rank's environment.
constexpr const char* kUnboundVariable = "HOTROW_UNBOUND";

using Environment = std::function<std::optional<std::string>(const std::string& name)>;

std::optional<std::string> process_variable(const std::string& name);

/// Takes the first family of variables that is there, whole: torchrun's, Open MPI's, MPICH's,
/// srun's, then any other PMI's. Ranks inherit an outer launcher's variables, so families are never
/// mixed.
Launch read_launch(const Environment& environment = process_variable);

}  // namespace hotrow
