#pragma once

#include "backend/backend.h"
#include "backend/cuda/card.h"

namespace hotrow::cuda {

Owned<cudaStream_t> open_stream(const Card& card, StreamRole role);

std::unique_ptr<Stream> make_cuda_stream(Backend& backend, Card card, StreamRole role,
                                         Precision precision, double least_flops_to_time);
std::unique_ptr<Stream> borrow_cuda_stream(Backend& backend, Card card, cudaStream_t stream);

}  // namespace hotrow::cuda
