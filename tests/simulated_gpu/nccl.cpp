// NCCL for ranks that are threads of one process. A call waits until the other ranks have made
// theirs, but moves nothing. Inputs are read and outputs written as late as the streams allow, so a
// buffer that is reused too early gives a wrong result. Like NCCL, a communicator takes the memory
// for its connections when it first needs them.

#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backend/cuda/nccl_library.h"
#include "simulated_gpu/simulated_gpu.h"

struct ncclComm {  // NOLINT(readability-identifier-naming)
  std::string id;
  int rank;
  int ranks;
  void* ring_buffers = nullptr;
  void* peer_buffers = nullptr;
};

namespace hotrow {
namespace {

/// A rank's input. Whichever rank's stream gets to the call first reads it.
class Letter {
 public:
  Letter(const void* data, size_t bytes, cudaStream_t stream) : data_(data), bytes_(bytes) {
    cudaEventCreateWithFlags(&ready_, cudaEventDisableTiming);
    cudaEventRecord(ready_, stream);
  }
  Letter(const Letter&) = delete;
  ~Letter() { cudaEventDestroy(ready_); }

  size_t bytes() const { return bytes_; }
  cudaEvent_t ready() const { return ready_; }
  const std::string& read() {
    if (!text_) text_.emplace(static_cast<const char*>(data_), bytes_);
    return *text_;
  }

 private:
  const void* data_;
  size_t bytes_;
  cudaEvent_t ready_ = nullptr;
  std::optional<std::string> text_;
};

using Letters = std::vector<std::shared_ptr<Letter>>;

class Mail {
 public:
  void post(const ncclComm& from, int to, const std::shared_ptr<Letter>& letter) {
    const std::lock_guard lock(mutex_);
    boxes_[{from.id, from.rank, to}].push_back(letter);
    arrived_.notify_all();
  }
  /// `stream` then waits until the letter can be read.
  std::shared_ptr<Letter> take(int from, const ncclComm& to, cudaStream_t stream) {
    std::unique_lock lock(mutex_);
    auto& box = boxes_[{to.id, from, to.rank}];
    arrived_.wait(lock, [&] { return !box.empty(); });
    auto letter = std::move(box.front());
    box.pop_front();
    lock.unlock();
    cudaStreamWaitEvent(stream, letter->ready(), 0);
    return letter;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::tuple<std::string, int, int>, std::deque<std::shared_ptr<Letter>>> boxes_;
};

Mail mail;
/// What is left to do at the end of a group.
thread_local std::vector<std::function<ncclResult_t()>> grouped_calls;

size_t bytes_of(size_t count, ncclDataType_t type) {
  if (type == ncclInt8) return count;
  return count * (type == ncclFloat64 ? sizeof(double) : sizeof(float));
}

bool connect(void*& buffers) {
  return buffers != nullptr || cudaMalloc(&buffers, size_t{64} << 20) == cudaSuccess;
}

ncclResult_t launch(cudaStream_t stream, const std::function<void()>& kernel) {
  return simulate_launch(stream, kernel) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

/// Writes result(every rank's input, end to end) to `to`.
ncclResult_t combine(const void* own, size_t bytes, void* to, ncclComm_t comm, cudaStream_t stream,
                     const std::function<std::string(const std::string&)>& result) {
  if (!connect(comm->ring_buffers)) return ncclUnhandledCudaError;
  const auto letter = std::make_shared<Letter>(own, bytes, stream);
  for (int peer = 0; peer < comm->ranks; ++peer) mail.post(*comm, peer, letter);
  Letters letters;
  for (int peer = 0; peer < comm->ranks; ++peer) {
    if (letters.emplace_back(mail.take(peer, *comm, stream))->bytes() != bytes)
      return ncclInvalidUsage;
  }
  return launch(stream, [=] {
    std::string all;
    for (const auto& input : letters) all += input->read();
    const std::string output = result(all);
    output.copy(static_cast<char*>(to), output.size());
  });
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

/// Sums `parts` times `count` numbers over the ranks, and keeps one part.
ncclResult_t reduce(const void* from, void* to, size_t count, int parts, int part,
                    ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  if (op != ncclSum) return ncclInvalidArgument;
  const size_t bytes = bytes_of(count, type);
  return combine(from, bytes * parts, to, comm, stream, [=](const std::string& all) {
    const std::string sums = type == ncclFloat64 ? add_up<double>(all, count * parts)
                                                 : add_up<float>(all, count * parts);
    return sums.substr(part * bytes, bytes);
  });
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
    for (void* buffers : {comm->ring_buffers, comm->peer_buffers}) {
      if (buffers != nullptr) cudaFree(buffers);
    }
    delete comm;
    return ncclSuccess;
  };
  nccl.failure_so_far = [](ncclComm_t, ncclResult_t* failure) { return *failure = ncclSuccess; };
  nccl.all_reduce = [](const void* from, void* to, size_t count, ncclDataType_t type,
                       ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    return reduce(from, to, count, 1, 0, type, op, comm, stream);
  };
  nccl.all_gather = [](const void* from, void* to, size_t count, ncclDataType_t type,
                       ncclComm_t comm, cudaStream_t stream) {
    return combine(from, bytes_of(count, type), to, comm, stream, std::identity());
  };
  nccl.reduce_scatter = [](const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    return reduce(from, to, count, comm->ranks, comm->rank, type, op, comm, stream);
  };
  nccl.start_group = [] { return ncclSuccess; };
  nccl.send = [](const void* from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                 cudaStream_t stream) {
    if (!connect(comm->peer_buffers)) return ncclUnhandledCudaError;
    const auto letter = std::make_shared<Letter>(from, bytes_of(count, type), stream);
    mail.post(*comm, peer, letter);
    grouped_calls.emplace_back([=] { return launch(stream, [=] { letter->read(); }); });
    return ncclSuccess;
  };
  nccl.receive = [](void* to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                    cudaStream_t stream) {
    if (!connect(comm->peer_buffers)) return ncclUnhandledCudaError;
    grouped_calls.emplace_back([=] {
      const auto letter = mail.take(peer, *comm, stream);
      if (letter->bytes() != bytes_of(count, type)) return ncclInvalidUsage;
      return launch(stream, [=] { letter->read().copy(static_cast<char*>(to), letter->bytes()); });
    });
    return ncclSuccess;
  };
  nccl.end_group = [] {
    ncclResult_t status = ncclSuccess;
    for (const auto& call : std::exchange(grouped_calls, {})) status = std::max(status, call());
    return status;
  };
}

}  // namespace hotrow
