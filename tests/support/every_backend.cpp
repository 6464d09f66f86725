#include "support/backends.h"

namespace hotrow {

INSTANTIATE_TEST_SUITE_P(, EveryBackend, testing::ValuesIn(backend_setups()),
                         [](const auto& setup) { return setup.param.name; });

}  // namespace hotrow
