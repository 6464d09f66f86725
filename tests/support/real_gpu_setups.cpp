#include "backend/cuda/cuda_backend.h"
#include "support/backend_setup.h"

namespace hotrow {

std::vector<BackendSetup> gpu_setups() {
  // Listed even with no GPU, so that its tests then fail and do not pass unseen.
  BackendSetup setup{.name = "cuda",
                     .make = [] { return make_cuda_backend({}); },
                     .make_for_rank = [](int rank) { return make_cuda_backend({rank}); },
                     .rank_counts = {1}};
  // One card still runs NCCL, through a communicator of one rank.
  if (count_cuda_gpus().count > 1) setup.rank_counts.push_back(2);
  return {setup};
}

}  // namespace hotrow
