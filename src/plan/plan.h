#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/console.h"
#include "plan/table_room.h"
#include "plan/traffic.h"

// `hotrow plan`: what a run would take, and what would make it fit.

namespace hotrow {

struct PlanOptions {
  TrainOptions train;
  std::vector<int64_t> devices;  ///< The memory of each imagined one. Empty for this machine's.
  std::optional<int> ranks_per_host;
  bool json = false;
};

void add_plan_options(OptionTable& table, PlanOptions& options);

struct RankPlan {
  MemoryPlan memory;
  int64_t working = 0;  ///< An estimate, where `memory` is exact.
  int64_t available = 0;
  bool shares_host_memory = false;  ///< A CPU's.
  Placement placement;
  int64_t batch_ids = 0;    ///< The most that a batch looks up here.
  int64_t spill_bytes = 0;  ///< The most that its file or its host's memory gets.
  bool holds_any_batch = true;

  /// The most that it takes of its device.
  int64_t total() const {
    return memory.total() + working + (shares_host_memory ? memory.host : 0);
  }
};

/// A model on some devices.
struct DeviceLayout {
  std::vector<RankPlan> ranks;  ///< If it is refused, as they would be with enough memory.
  int64_t table_room = 0;
  std::string refusal;  ///< Why it cannot run, if it cannot.

  bool is_resident() const;
  int64_t table_bytes() const;
};

/// Other options, and what they would do.
struct Remedy {
  std::string options;
  int64_t table_bytes = 0;  ///< On the devices.
  bool fits = false;
  std::string cost;
};

struct RunPlan {
  std::string devices;
  std::string device_kind;
  WorkspaceShape shape;
  int64_t global_batch = 0;
  DeviceLayout layout;
  Traffic traffic;
  std::vector<Remedy> remedies;  ///< None if it is resident.
};

/// Allocates no table. It reads data only if that decides the model, and then says so on `console`.
RunPlan plan_run(const PlanOptions& options, Console& console);

}  // namespace hotrow
