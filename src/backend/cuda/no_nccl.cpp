// Takes NCCL's place in a build that did not find its header.

#include "backend/cuda/nccl_collectives.h"
#include "base/error.h"

namespace hotrow::cuda {

std::unique_ptr<Collectives> make_nccl_collectives(Card /*card*/, int /*rank*/, int /*ranks*/,
                                                   Broadcast /*broadcast*/) {
  throw Error(
      "This build has no NCCL, which several GPUs need. Install NCCL with its header, or set "
      "NCCL_HOME, and run `make clean all`.");
}

}  // namespace hotrow::cuda
