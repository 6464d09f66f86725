#pragma once

#include "backend/backend.h"
#include "backend/cuda/card.h"

namespace hotrow::cuda {

std::unique_ptr<Stream> make_cuda_stream(Backend& backend, Card card, StreamRole role,
                                         Precision precision, double least_flops_to_time);

}  // namespace hotrow::cuda
