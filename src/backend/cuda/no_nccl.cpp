// Takes the place of NCCL or RCCL in a build that did not find its header.

#include "backend/cuda/nccl_collectives.h"
#include "backend/cuda/vendor.h"
#include "base/error.h"

namespace hotrow::cuda {

std::unique_ptr<Collectives> make_nccl_collectives(Card /*card*/, int /*rank*/, int /*ranks*/,
                                                   Broadcast /*broadcast*/) {
  throw Error("This build has no {}, which several GPUs need. {}, and run `make clean all`.",
              kVendor.collectives, kVendor.how_to_get_collectives);
}

}  // namespace hotrow::cuda
