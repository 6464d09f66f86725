#pragma once

// A ROCm build finds this file in place of NCCL's. RCCL has NCCL's names.

#include <cuda_runtime_api.h>
#include <rccl/rccl.h>
