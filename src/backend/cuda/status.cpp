#include "backend/cuda/status.h"

#include <exception>
#include <iostream>

#include "backend/cuda/vendor.h"
#include "base/error.h"

namespace hotrow::cuda {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  // Otherwise the runtime keeps the error, and CUB reports it as its own.
  static_cast<void>(cudaGetLastError());
  throw Error("{} failed while {}: {} ({}). {}.", kVendor.runtime, doing,
              cudaGetErrorString(status), cudaGetErrorName(status), remedy(status));
}

void check_release(bool succeeded, const char* what) noexcept {
  // After a fault every call fails, and the first error is the one to read.
  if (succeeded || std::uncaught_exceptions() > 0) return;
  std::cerr << "warning: " << kVendor.runtime << " failed to release " << what << ".\n";
}

}  // namespace hotrow::cuda
