#pragma once

// OpenMP binds a process's first thread to its first core before main() starts, if OMP_PROC_BIND,
// OMP_PLACES or GOMP_CPU_AFFINITY asks for binding. It knows nothing of other ranks, so all the
// ranks of a host would take the same cores.

namespace hotrow {

/// Gives this thread back all of its cores, and has the programs that it starts run unbound.
void unbind_threads();

/// Starts this program anew, unbound, if it is bound and may be one of several ranks on its host.
/// OpenMP reads its variables only once.
void restart_if_bound_among_ranks(char** arguments);

}  // namespace hotrow
