#pragma once

#include <nccl.h>

namespace hotrow::cuda {

/// NCCL's functions. It is loaded on first use, so that one rank runs without it.
struct Nccl {
  decltype(&ncclGetErrorString) error_text;
  decltype(&ncclGetLastError) last_error;
  decltype(&ncclGetUniqueId) make_id;
  decltype(&ncclCommInitRank) connect;
  decltype(&ncclCommDestroy) disconnect;
  decltype(&ncclCommGetAsyncError) failure_so_far;
  decltype(&ncclAllReduce) all_reduce;
  decltype(&ncclAllGather) all_gather;
  decltype(&ncclReduceScatter) reduce_scatter;
  decltype(&ncclGroupStart) start_group;
  decltype(&ncclSend) send;
  decltype(&ncclRecv) receive;
  decltype(&ncclGroupEnd) end_group;
};

/// Throws if the library cannot be loaded. Tests replace the entries that need a GPU.
Nccl& nccl();

}  // namespace hotrow::cuda
