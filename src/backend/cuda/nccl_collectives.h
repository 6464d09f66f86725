#pragma once

#include "backend/backend.h"
#include "backend/cuda/card.h"

namespace hotrow::cuda {

std::unique_ptr<Collectives> make_nccl_collectives(Card card, int rank, int ranks,
                                                   Broadcast broadcast);

}  // namespace hotrow::cuda
