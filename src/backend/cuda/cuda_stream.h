#pragma once

#include "backend/backend.h"
#include "backend/cuda/card.h"

namespace hotrow::cuda {

Owned<cudaStream_t> open_stream(const Card& card, StreamRole role);

std::unique_ptr<Stream> make_cuda_stream(Backend& backend, Card card, StreamRole role,
                                         Precision precision, double least_flops_to_time);

}  // namespace hotrow::cuda
