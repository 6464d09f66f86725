#pragma once

#include "prepare/observer.h"
#include "prepare/options.h"

namespace hotrow {

/// Turns raw Criteo text into a binary layout. The files depend on the inputs and the options, but
/// not on the memory budget or the threads. A call that fails or is killed leaves its finished
/// steps for the next.
void prepare(const PrepareOptions& options, PrepareObserver& observer);

}  // namespace hotrow
