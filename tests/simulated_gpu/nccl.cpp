// NCCL for ranks that are threads of one process. A call takes its input once its stream has done
// all that came before, and writes its output as late as the stream allows.

#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "backend/cuda/nccl_library.h"
#include "simulated_gpu/simulated_gpu.h"

struct ncclComm {  // NOLINT(readability-identifier-naming)
  std::string id;
  int rank;
  int ranks;
};

namespace hotrow {
namespace {

class Mail {
 public:
  void post(const ncclComm& from, int to, const void* data, size_t bytes) {
    const std::lock_guard lock(mutex_);
    boxes_[{from.id, from.rank, to}].emplace_back(static_cast<const char*>(data), bytes);
    arrived_.notify_all();
  }
  std::string take(int from, const ncclComm& to) {
    std::unique_lock lock(mutex_);
    auto& box = boxes_[{to.id, from, to.rank}];
    arrived_.wait(lock, [&] { return !box.empty(); });
    std::string letter = std::move(box.front());
    box.pop_front();
    return letter;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::tuple<std::string, int, int>, std::deque<std::string>> boxes_;
};

Mail mail;
thread_local std::vector<std::function<ncclResult_t()>> grouped_receives;

size_t bytes_of(size_t count, ncclDataType_t type) {
  if (type == ncclInt8) return count;
  return count * (type == ncclFloat64 ? sizeof(double) : sizeof(float));
}

ncclResult_t deliver(const std::string& result, void* to, size_t bytes, cudaStream_t stream) {
  if (result.size() != bytes) return ncclInvalidUsage;
  const auto write = [=] { std::memcpy(to, result.data(), bytes); };
  return simulate_launch(stream, write) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

/// Every rank's input, end to end.
std::string gather_inputs(const void* own, size_t bytes, ncclComm_t comm, cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  std::string all;
  for (int peer = 0; peer < comm->ranks; ++peer) mail.post(*comm, peer, own, bytes);
  for (int peer = 0; peer < comm->ranks; ++peer) all += mail.take(peer, *comm);
  return all;
}

template <class T>
std::string add_up(const std::string& all, size_t count) {
  std::vector<T> sums(count);
  for (size_t i = 0; i < all.size() / sizeof(T); ++i) {
    T term = 0;
    std::memcpy(&term, &all[i * sizeof(T)], sizeof term);
    sums[i % count] += term;
  }
  return {reinterpret_cast<const char*>(sums.data()), count * sizeof(T)};
}

std::string sum_inputs(const void* own, size_t count, ncclDataType_t type, ncclComm_t comm,
                       cudaStream_t stream) {
  const std::string all = gather_inputs(own, bytes_of(count, type), comm, stream);
  return type == ncclFloat64 ? add_up<double>(all, count) : add_up<float>(all, count);
}

}  // namespace

void simulate_nccl() {
  cuda::Nccl& nccl = cuda::nccl();
  nccl.make_id = [](ncclUniqueId* id) {
    static int made = 0;
    std::memset(id->internal, ++made, sizeof id->internal);
    return ncclSuccess;
  };
  nccl.connect = [](ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
    *comm = new ncclComm{{id.internal, sizeof id.internal}, rank, ranks};
    return ncclSuccess;
  };
  nccl.disconnect = [](ncclComm_t comm) {
    delete comm;
    return ncclSuccess;
  };
  nccl.failure_so_far = [](ncclComm_t, ncclResult_t* failure) { return *failure = ncclSuccess; };
  nccl.all_reduce = [](const void* from, void* to, size_t count, ncclDataType_t type,
                       ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    if (op != ncclSum) return ncclInvalidArgument;
    return deliver(sum_inputs(from, count, type, comm, stream), to, bytes_of(count, type), stream);
  };
  nccl.all_gather = [](const void* from, void* to, size_t count, ncclDataType_t type,
                       ncclComm_t comm, cudaStream_t stream) {
    const size_t bytes = bytes_of(count, type);
    return deliver(gather_inputs(from, bytes, comm, stream), to, bytes * comm->ranks, stream);
  };
  nccl.reduce_scatter = [](const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    if (op != ncclSum) return ncclInvalidArgument;
    const size_t bytes = bytes_of(count, type);
    return deliver(
        sum_inputs(from, count * comm->ranks, type, comm, stream).substr(comm->rank * bytes, bytes),
        to, bytes, stream);
  };
  nccl.start_group = [] { return ncclSuccess; };
  nccl.send = [](const void* from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                 cudaStream_t stream) {
    cudaStreamSynchronize(stream);
    mail.post(*comm, peer, from, bytes_of(count, type));
    return ncclSuccess;
  };
  nccl.receive = [](void* to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                    cudaStream_t stream) {
    grouped_receives.emplace_back(
        [=] { return deliver(mail.take(peer, *comm), to, bytes_of(count, type), stream); });
    return ncclSuccess;
  };
  nccl.end_group = [] {
    ncclResult_t status = ncclSuccess;
    for (const auto& receive : std::exchange(grouped_receives, {}))
      status = std::max(status, receive());
    return status;
  };
}

}  // namespace hotrow
