#include "backend/cuda/cuda_stream.h"

#include <absl/cleanup/cleanup.h>

#include <map>

#include "backend/cuda/products.h"

namespace hotrow::cuda {
namespace {

class CudaFence final : public Fence {
 public:
  CudaFence(Card card, cudaStream_t stream)
      : card_(card),
        stream_(stream),
        event_(card.make_event(cudaEventDisableTiming | cudaEventBlockingSync)) {}

  void mark() override {
    const Card::Visit visit(card_);
    check(cudaEventRecord(event_.get(), stream_), "marking a step's end");
  }
  void wait() override {
    const Card::Visit visit(card_);
    check(cudaEventSynchronize(event_.get()), "running a step");
  }

 private:
  Card card_;
  cudaStream_t stream_;
  Owned<cudaEvent_t> event_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(Backend& backend, Card card, Owned<cudaStream_t> stream, StreamRole role,
             Precision precision, double least_flops_to_time)
      : backend_(backend),
        card_(card),
        role_(role),
        stream_(std::move(stream)),
        context_{stream_.get(), Scratch(backend)},
        products_(backend, card, precision, least_flops_to_time) {}

  ~CudaStream() override {
    const Card::Visit visit(card_, std::nothrow);
    check_release(visit.has_begun() && cudaStreamSynchronize(stream_.get()) == cudaSuccess,
                  "a stream with work on it");
  }

  void run(const Operation& operation) override {
    const Card::Visit visit(card_);
    if (const auto* product = std::get_if<Product>(&operation); product && !is_thin(*product)) {
      return products_.queue(*product, context_);
    }
    queue_kernels(operation, context_);
  }

  void zero(void* device, int64_t bytes) override {
    if (bytes == 0) return;
    const Card::Visit visit(card_);
    check(cudaMemsetAsync(device, 0, bytes, context_.stream), "clearing memory");
  }

  void upload_bytes(void* device, const void* host, int64_t bytes) override {
    if (bytes == 0) return;
    const Card::Visit visit(card_);
    check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, context_.stream),
          "copying to the GPU");
    // CUDA does not promise that it has read ordinary memory when the call returns.
    if (!is_pinned(host)) wait();
  }

  void download_bytes(void* host, const void* device, int64_t bytes) override {
    if (bytes == 0) return;
    const Card::Visit visit(card_);
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, context_.stream),
          "copying from the GPU");
    wait();
  }

  void wait() override {
    const Card::Visit visit(card_);
    check(cudaStreamSynchronize(context_.stream), "running queued work");
  }

  std::unique_ptr<Fence> make_fence() override {
    const Card::Visit visit(card_);
    return std::make_unique<CudaFence>(card_, stream_.get());
  }

  void* native_handle() override { return context_.stream; }

  void replay(uint64_t key, absl::FunctionRef<void()> work) override {
    if (!kVendor.replays_graphs) return work();
    const Card::Visit visit(card_);
    if (const auto found = graphs_.find(key); found != graphs_.end()) {
      return check(cudaGraphLaunch(found->second.get(), stream_.get()), "launching a step");
    }
    // The first run takes its scratch memory and times its products, which a capture may not do.
    work();
    graphs_.emplace(key, capture(work));
  }

  Stream& beside() override {
    if (!second_) second_ = make_cuda_stream(backend_, card_, role_, Precision::kFp32, 0);
    return *second_;
  }

  /// In a capture, this is also what records the second stream's work as a branch of the graph.
  void follow(Stream& other) override {
    const Card::Visit visit(card_);
    if (!followed_) followed_ = card_.make_event(cudaEventDisableTiming);
    check(cudaEventRecord(followed_.get(), static_cast<cudaStream_t>(other.native_handle())),
          "ordering streams");
    check(cudaStreamWaitEvent(context_.stream, followed_.get(), 0), "ordering streams");
  }

  std::vector<std::string> take_notes() override { return products_.take_notes(); }

 private:
  /// On a stream of its own and for this thread only, so that the loader's thread may go on waiting
  /// for this stream's fences, and allocating.
  Owned<cudaGraphExec_t> capture(absl::FunctionRef<void()> work) {
    const auto recorder = open_stream(card_, role_);
    check(cudaStreamBeginCapture(recorder.get(), cudaStreamCaptureModeThreadLocal),
          "recording a step");
    cudaError_t status = cudaSuccess;
    Owned<cudaGraph_t> graph;
    {
      const absl::Cleanup end_capture = [&] {
        context_.stream = stream_.get();
        cudaGraph_t recorded = nullptr;
        status = cudaStreamEndCapture(recorder.get(), &recorded);
        graph = card_.own(recorded, cudaGraphDestroy, "a recorded step");
      };
      context_.stream = recorder.get();
      work();
    }
    check(status, "recording a step");
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiateWithFlags(&ready, graph.get(), 0), "preparing a recorded step");
    return card_.own(ready, cudaGraphExecDestroy, "a recorded step");
  }

  Backend& backend_;
  Card card_;
  StreamRole role_;
  Owned<cudaStream_t> stream_;
  Context context_;
  Products products_;
  std::unique_ptr<Stream> second_;
  Owned<cudaEvent_t> followed_;
  std::map<uint64_t, Owned<cudaGraphExec_t>> graphs_;
};

}  // namespace

Owned<cudaStream_t> open_stream(const Card& card, StreamRole role) {
  const Card::Visit visit(card);
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "creating a stream");
  // Work beside the step goes first: it is little, and the next step waits for it.
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                     role == StreamRole::kLoader ? highest : lowest),
        "creating a stream");
  return card.own(stream, cudaStreamDestroy, "a stream");
}

std::unique_ptr<Stream> make_cuda_stream(Backend& backend, Card card, StreamRole role,
                                         Precision precision, double least_flops_to_time) {
  return std::make_unique<CudaStream>(backend, card, open_stream(card, role), role, precision,
                                      least_flops_to_time);
}

std::unique_ptr<Stream> borrow_cuda_stream(Backend& backend, Card card, cudaStream_t stream) {
  return std::make_unique<CudaStream>(backend, card, Owned<cudaStream_t>(stream, [](auto*) {}),
                                      StreamRole::kCompute, Precision::kFp32, 0);
}

}  // namespace hotrow::cuda
