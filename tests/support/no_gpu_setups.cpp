#include "support/backend_setup.h"

namespace hotrow {

std::vector<BackendSetup> gpu_setups() {
  return {};
}

}  // namespace hotrow
