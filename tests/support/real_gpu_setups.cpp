#include "backend/cuda/cuda_backend.h"
#include "support/backend_setup.h"

namespace hotrow {

std::vector<BackendSetup> gpu_setups() {
  // Listed even with no GPU, so that its tests then fail and do not pass unseen.
  return {{"cuda", [] { return make_cuda_backend({}); }}};
}

}  // namespace hotrow
