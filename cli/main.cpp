#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "cli/commands.h"
#include "cli/process.h"
#include "cli/thread_binding.h"

int main(int argc, char** argv) {
  hotrow::prepare_process();
  hotrow::restart_if_bound_among_ranks(argv);
  winsize window{};
  int columns = 0;
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0)
    columns = window.ws_col > 0 ? window.ws_col : 80;
  return hotrow::run_command({argv + 1, argv + argc}, std::cout, std::cerr, columns);
}
