#pragma once

#include "backend/collectives.h"
#include "dist/host_channel.h"

namespace hotrow {

/// For a back end whose memory is the host's and whose streams work as they are called.
std::unique_ptr<Collectives> make_host_collectives(std::unique_ptr<HostChannel> channel, int rank,
                                                   int ranks);

}  // namespace hotrow
