#pragma once

#include <cuda_runtime_api.h>

namespace hotrow::cuda {

/// Throws an Error unless `status` is success. `doing` follows "while".
void check(cudaError_t status, const char* doing);

/// For destructors, which cannot throw: a failure goes to standard error.
void check_release(bool succeeded, const char* what) noexcept;

}  // namespace hotrow::cuda
