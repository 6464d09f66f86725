// Makes hotrow_simulated: the program itself, on a machine with one simulated GPU.

#include "simulated_gpu/simulated_gpu.h"

// The linker calls this in place of main(), and gives that the other name.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __real_main(int argc, char** argv);

extern "C" int __wrap_main(int argc, char** argv) {
  hotrow::simulate_gpus(1);
  return __real_main(argc, argv);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
