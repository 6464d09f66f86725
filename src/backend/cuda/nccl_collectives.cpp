#include "backend/cuda/nccl_collectives.h"

#include <array>
#include <cstring>

#include "backend/cuda/cuda_stream.h"
#include "backend/cuda/nccl_library.h"
#include "backend/cuda/shared_library.h"
#include "backend/cuda/vendor.h"
#include "base/error.h"

namespace hotrow::cuda {
namespace {

Nccl load_nccl() {
  const SharedLibrary library(kVendor.collectives_file, kVendor.collectives);
  return {HOTROW_FIND(library, ncclGetErrorString), HOTROW_FIND(library, ncclGetLastError),
          HOTROW_FIND(library, ncclGetUniqueId),    HOTROW_FIND(library, ncclCommInitRank),
          HOTROW_FIND(library, ncclCommDestroy),    HOTROW_FIND(library, ncclCommGetAsyncError),
          HOTROW_FIND(library, ncclAllReduce),      HOTROW_FIND(library, ncclAllGather),
          HOTROW_FIND(library, ncclReduceScatter),  HOTROW_FIND(library, ncclGroupStart),
          HOTROW_FIND(library, ncclSend),           HOTROW_FIND(library, ncclRecv),
          HOTROW_FIND(library, ncclGroupEnd)};
}

std::string describe_failure(ncclResult_t status, const char* doing) {
  return fmt::format(
      "{} failed while {}: {}. {} Run with NCCL_DEBUG=WARN for its reason; NCCL_SOCKET_IFNAME "
      "picks the network, and under srun --gpu-bind=none lets GPUs see each other.",
      kVendor.collectives, doing, nccl().error_text(status), nccl().last_error(nullptr));
}

void check_nccl(ncclResult_t status, const char* doing) {
  if (status != ncclSuccess) throw Error("{}", describe_failure(status, doing));
}

/// Of work that was queued earlier, such as a send over a link that has since broken.
std::string failure_so_far(ncclComm_t communicator) {
  ncclResult_t earlier = ncclSuccess;
  const ncclResult_t asked = nccl().failure_so_far(communicator, &earlier);
  const ncclResult_t status = asked == ncclSuccess ? earlier : asked;
  return status == ncclSuccess ? "" : describe_failure(status, "exchanging between GPUs");
}

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(Card card, int rank, int ranks, Broadcast broadcast)
      : Collectives(rank, ranks),
        card_(card),
        stream_(open_stream(card, StreamRole::kLoader)),
        ready_(card.make_event(cudaEventDisableTiming)) {
    for (auto& event : done_) event = card.make_event(cudaEventDisableTiming);
    ncclUniqueId id{};
    if (rank == 0) check_nccl(nccl().make_id(&id), "starting");
    std::memcpy(&id, broadcast({id.internal, sizeof id}).data(), sizeof id);
    ncclComm_t communicator = nullptr;
    check_nccl(nccl().connect(&communicator, ranks, id, rank), "connecting the GPUs");
    communicator_ = card.own(communicator, nccl().disconnect, "the GPUs' communicator");
  }

  std::string library() const override { return kVendor.collectives; }

  std::function<std::string()> failure_probe() const override {
    return [watched = std::weak_ptr(communicator_)] {
      const auto communicator = watched.lock();
      return communicator ? failure_so_far(communicator.get()) : "";
    };
  }

  void join(Stream& stream, Ticket ticket) override {
    if (ticket == 0) return;
    card_.select();
    // An event that has been used again stands for a later collective, which is safe.
    check(cudaStreamWaitEvent(raw(stream), done_[ticket % kEvents].get(), 0), "ordering streams");
  }

 private:
  static constexpr int64_t kEvents = 64;

  static cudaStream_t raw(Stream& stream) {
    return static_cast<cudaStream_t>(stream.native_handle());
  }

  template <class Call>
  Ticket after(Stream& stream, const char* doing, const Call& call) {
    card_.select();
    if (const std::string failure = failure_so_far(communicator_.get()); !failure.empty())
      throw Error("{}", failure);
    check(cudaEventRecord(ready_.get(), raw(stream)), "ordering streams");
    check(cudaStreamWaitEvent(stream_.get(), ready_.get(), 0), "ordering streams");
    check_nccl(call(communicator_.get(), stream_.get()), doing);
    check(cudaEventRecord(done_[++tickets_ % kEvents].get(), stream_.get()), "ordering streams");
    return tickets_;
  }

  template <class T>
  Ticket start_sum(Stream& stream, const AllReduce<T>& op, ncclDataType_t type) {
    return after(stream, "summing over ranks", [&](auto... where) {
      return nccl().all_reduce(op.values, op.values, op.count, type, ncclSum, where...);
    });
  }
  Ticket start(Stream& stream, const AllReduce<float>& op) override {
    return start_sum(stream, op, ncclFloat32);
  }
  Ticket start(Stream& stream, const AllReduce<double>& op) override {
    return start_sum(stream, op, ncclFloat64);
  }
  Ticket start(Stream& stream, const AllGather& op) override {
    return after(stream, "gathering weights", [&](auto... where) {
      return nccl().all_gather(op.own, op.all, op.bytes, ncclInt8, where...);
    });
  }
  Ticket start(Stream& stream, const ReduceScatter& op) override {
    return after(stream, "summing gradients", [&](auto... where) {
      return nccl().reduce_scatter(op.all, op.own, op.count, ncclFloat32, ncclSum, where...);
    });
  }
  Ticket start(Stream& stream, const AllToAll& op) override {
    const std::string exchanging = std::string("exchanging ") + op.what;
    const char* const doing = exchanging.c_str();
    return after(stream, doing, [&](auto... where) {
      check_nccl(nccl().start_group(), doing);
      const auto* from = static_cast<const char*>(op.from);
      auto* to = static_cast<char*>(op.to);
      for (int peer = 0; peer < ranks(); ++peer) {
        const int64_t out = op.send_bytes[peer];
        const int64_t in = op.receive_bytes[peer];
        if (out > 0) check_nccl(nccl().send(from, out, ncclInt8, peer, where...), doing);
        if (in > 0) check_nccl(nccl().receive(to, in, ncclInt8, peer, where...), doing);
        from += out;
        to += in;
      }
      return nccl().end_group();
    });
  }

  Card card_;
  Owned<cudaStream_t> stream_;
  Owned<cudaEvent_t> ready_;
  std::array<Owned<cudaEvent_t>, kEvents> done_;
  std::shared_ptr<std::remove_pointer_t<ncclComm_t>> communicator_;
  Ticket tickets_ = 0;
};

}  // namespace

Nccl& nccl() {
  static Nccl functions = load_nccl();
  return functions;
}

std::unique_ptr<Collectives> make_nccl_collectives(Card card, int rank, int ranks,
                                                   Broadcast broadcast) {
  return std::make_unique<NcclCollectives>(card, rank, ranks, broadcast);
}

}  // namespace hotrow::cuda
