// Becomes librocblas.so.4 and librccl.so.1 for `make test-rocm`, so that hotrow's loading of them
// is run too. They only have the names: the simulated GPU replaces every entry that needs a card.

#include <cstdlib>

#define HOTROW_NEEDS_A_CARD(name) \
  extern "C" void name() {        \
    std::abort();                 \
  }
#define HOTROW_NAMES_A_FAILURE(name) \
  extern "C" const char* name() {    \
    return "simulated failure";      \
  }

HOTROW_NAMES_A_FAILURE(rocblas_status_to_string)
HOTROW_NEEDS_A_CARD(rocblas_create_handle)
HOTROW_NEEDS_A_CARD(rocblas_destroy_handle)
HOTROW_NEEDS_A_CARD(rocblas_set_stream)
HOTROW_NEEDS_A_CARD(rocblas_set_workspace)
HOTROW_NEEDS_A_CARD(rocblas_set_atomics_mode)
HOTROW_NEEDS_A_CARD(rocblas_set_math_mode)
HOTROW_NEEDS_A_CARD(rocblas_gemm_strided_batched_ex)

HOTROW_NAMES_A_FAILURE(ncclGetErrorString)
HOTROW_NAMES_A_FAILURE(ncclGetLastError)
HOTROW_NEEDS_A_CARD(ncclGetUniqueId)
HOTROW_NEEDS_A_CARD(ncclCommInitRank)
HOTROW_NEEDS_A_CARD(ncclCommDestroy)
HOTROW_NEEDS_A_CARD(ncclCommAbort)
HOTROW_NEEDS_A_CARD(ncclCommGetAsyncError)
HOTROW_NEEDS_A_CARD(ncclAllReduce)
HOTROW_NEEDS_A_CARD(ncclAllGather)
HOTROW_NEEDS_A_CARD(ncclReduceScatter)
HOTROW_NEEDS_A_CARD(ncclSend)
HOTROW_NEEDS_A_CARD(ncclRecv)
HOTROW_NEEDS_A_CARD(ncclGroupStart)
HOTROW_NEEDS_A_CARD(ncclGroupEnd)
