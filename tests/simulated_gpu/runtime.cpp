// The part of the CUDA runtime that hotrow calls, as its documentation describes it. In AMD's form
// these are the functions of HIP that have the same meaning.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/cuda/kernels/launch.h"
#include "simulated_gpu/recorded_work.h"
#include "simulated_gpu/simulated_gpu.h"

using Work = std::function<void()>;

struct CUgraph_st {
  hotrow::RecordedWork work;
  cudaStream_t origin;  ///< Where its capture began.
};

struct CUgraphExec_st {
  std::shared_ptr<const hotrow::RecordedWork> work;
};

struct CUstream_st {
  int gpu;
  std::deque<Work> pending;
  cudaGraph_t capture = nullptr;
  hotrow::RecordedWork::Frontier frontier;

  void run_next() {
    const Work work = std::move(pending.front());
    pending.pop_front();
    work();
  }
  void drain() {
    while (!pending.empty()) run_next();
  }
};

struct CUevent_st {
  struct Record {
    cudaStream_t stream;
    bool is_done = false;
    float milliseconds = 0;
    cudaGraph_t capture = nullptr;  ///< With the frontier, if it was recorded in one.
    hotrow::RecordedWork::Frontier frontier;
  };
  bool is_timed;
  std::shared_ptr<Record> latest;
};

namespace {

/// Blocks of memory by their first byte.
class Heap {
 public:
  void* allocate(size_t bytes) {
    void* data = nullptr;
    if (posix_memalign(&data, 256, bytes) != 0) std::abort();
    blocks_[static_cast<const char*>(data)] = bytes;
    used += static_cast<int64_t>(bytes);
    // NaN, so that reading before writing shows. The products' workspace is not worth the time.
    if (bytes < size_t{32} << 20) std::memset(data, 0xFF, bytes);
    return data;
  }
  cudaError_t release(void* data) {
    const auto block = blocks_.extract(static_cast<const char*>(data));
    if (block.empty()) return cudaErrorInvalidValue;
    used -= static_cast<int64_t>(block.mapped());
    std::free(data);
    return cudaSuccess;
  }
  bool holds(const void* data, size_t bytes) const {
    auto block = blocks_.upper_bound(static_cast<const char*>(data));
    if (block == blocks_.begin()) return false;
    --block;
    return static_cast<const char*>(data) + bytes <= block->first + block->second;
  }

  int64_t used = 0;

 private:
  std::map<const char*, size_t> blocks_;
};

std::recursive_mutex runtime_mutex;
hotrow::SimulatedMachine machine;
Heap device_heap;
Heap pinned_heap;
std::set<cudaStream_t> streams;
thread_local int selected_gpu = 0;
thread_local bool is_capturing = false;

/// Runs a call that needs a context, and so opens one on the thread's GPU.
template <class Call>
cudaError_t in_context(const Call& call) {
  const std::lock_guard lock(runtime_mutex);
  if (selected_gpu >= machine.gpus) return cudaErrorInvalidDevice;
  machine.contexts.insert(selected_gpu);
  call();
  return cudaSuccess;
}

/// The same for a call that a capturing thread may not make.
template <class Call>
cudaError_t outside_capture(const Call& call) {
  if (is_capturing) return cudaErrorStreamCaptureUnsupported;
  cudaError_t status = cudaSuccess;
  const cudaError_t entered = in_context([&] { status = call(); });
  return entered != cudaSuccess ? entered : status;
}

/// Stream 0 stands for the default stream of the thread's GPU, which is where PyTorch works unless
/// it is told otherwise. hotrow's own streams are non-blocking, so nothing orders them with it.
cudaStream_t named_by(cudaStream_t stream) {
  if (stream != nullptr) return stream;
  static std::map<int, CUstream_st> defaults;
  return *streams.insert(&defaults.try_emplace(selected_gpu, selected_gpu).first->second).first;
}

cudaError_t enqueue(cudaStream_t stream, Work work) {
  const std::lock_guard lock(runtime_mutex);
  stream = named_by(stream);
  if (!streams.contains(stream) || stream->gpu != selected_gpu) {
    return cudaErrorInvalidResourceHandle;
  }
  // Legal in CUDA, but it would run now and be missing from the graph.
  if (is_capturing && !stream->capture) return cudaErrorStreamCaptureImplicit;
  return in_context([&] {
    if (!stream->capture) return stream->pending.push_back(std::move(work));
    stream->capture->work.add(std::move(work), stream != stream->capture->origin, stream->frontier);
  });
}

cudaError_t release_after_all_work(Heap& heap, void* data) {
  return outside_capture([&] {
    for (cudaStream_t stream : streams) stream->drain();
    return heap.release(data);
  });
}

}  // namespace

namespace hotrow {

SimulatedMachine& simulated_machine() {
  return machine;
}

SimulatedMachine& simulate_gpus(int count) {
  simulate_blas();
  selected_gpu = 0;
  machine = {};
  machine.gpus = count;
  return machine;
}

cudaError_t simulate_launch(cudaStream_t stream, Work kernel, uint32_t blocks) {
  const std::lock_guard lock(runtime_mutex);
  if (!machine.has_code_for_gpu) return cudaErrorNoKernelImageForDevice;
  if (int64_t{blocks} * cuda::kBlockThreads > kMostSimulatedThreads)
    return cudaErrorInvalidConfiguration;
  if (!is_capturing) {
    ++machine.kernel_launches;
    machine.blocks += blocks;
  }
  return enqueue(stream, std::move(kernel));
}

cudaError_t simulate_pinning(void** data, size_t bytes) {
  return outside_capture([&] {
    ++machine.allocations;
    *data = pinned_heap.allocate(bytes);
    return cudaSuccess;
  });
}

bool is_simulated_pinned(const void* data) {
  const std::lock_guard lock(runtime_mutex);
  return pinned_heap.holds(data, 1);
}

}  // namespace hotrow

// The names are CUDA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGetLastError() {
  return cudaSuccess;
}

const char* cudaGetErrorName(cudaError_t error) {
  thread_local std::string name;
  return (name = "error " + std::to_string(error)).c_str();
}

const char* cudaGetErrorString(cudaError_t /*error*/) {
  return "simulated failure";
}

cudaError_t cudaGetDevice(int* gpu) {
  *gpu = selected_gpu;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  selected_gpu = gpu;
  return in_context([] {});
}

cudaError_t cudaSetDeviceFlags(unsigned /*flags*/) {
  return in_context([] {});
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return in_context([&] {
    *free = machine.memory_bytes - device_heap.used;
    *total = machine.memory_bytes;
  });
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  return outside_capture([&] {
    if (device_heap.used + static_cast<int64_t>(bytes) > machine.memory_bytes) {
      return cudaErrorMemoryAllocation;
    }
    ++machine.allocations;
    *data = device_heap.allocate(bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* data) {
  return release_after_all_work(device_heap, data);
}

cudaError_t cudaFreeHost(void* data) {
  return release_after_all_work(pinned_heap, data);
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  const std::lock_guard lock(runtime_mutex);
  if (!device_heap.holds(data, bytes)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memset(data, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const std::lock_guard lock(runtime_mutex);
  if (device_heap.holds(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      device_heap.holds(from, bytes) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  return in_context([&] {
    *lowest = 0;
    *highest = -5;
  });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  return in_context([&] { streams.insert(*stream = new CUstream_st{selected_gpu}); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return in_context([&] {
    stream->drain();
    streams.erase(stream);
    delete stream;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return outside_capture([&] {
    ++machine.waits;
    named_by(stream)->drain();
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return in_context([&] { *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0}; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return in_context([&] { delete event; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(runtime_mutex);
  event->latest = std::make_shared<CUevent_st::Record>(named_by(stream));
  if (const CUstream_st& on = *event->latest->stream; on.capture) {
    event->latest->capture = on.capture;
    event->latest->frontier = on.frontier;
    return cudaSuccess;
  }
  return enqueue(stream, [record = event->latest] {
    record->is_done = true;
    record->milliseconds = machine.clock_milliseconds;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return outside_capture([&] {
    ++machine.waits;
    while (event->latest && !event->latest->is_done) event->latest->stream->run_next();
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const std::lock_guard lock(runtime_mutex);
  if (CUstream_st& waiting = *named_by(stream); event->latest && event->latest->capture) {
    if (!is_capturing) return cudaErrorIllegalState;
    // This is how a second stream comes into a capture.
    waiting.capture = event->latest->capture;
    std::ranges::copy(event->latest->frontier, std::back_inserter(waiting.frontier));
    return cudaSuccess;
  }
  // A capture cannot wait for work outside it.
  if (is_capturing) return cudaErrorIllegalState;
  return enqueue(stream, [record = event->latest] {
    while (record && !record->is_done) record->stream->run_next();
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (cudaEvent_t event : {start, end}) {
    if (!event->is_timed || !event->latest) return cudaErrorInvalidResourceHandle;
    if (!event->latest->is_done) return cudaErrorNotReady;
  }
  *milliseconds = end->latest->milliseconds - start->latest->milliseconds;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  if (!hotrow::kSimulatesGraphs) return cudaErrorStreamCaptureUnsupported;
  // The global mode would also forbid the loader thread's calls, which is not simulated.
  if (mode != cudaStreamCaptureModeThreadLocal) return cudaErrorInvalidValue;
  return outside_capture([&] {
    stream->capture = new CUgraph_st{{}, stream};
    is_capturing = true;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!stream->capture) return cudaErrorIllegalState;
  is_capturing = false;
  const std::lock_guard lock(runtime_mutex);
  std::unique_ptr<CUgraph_st> recorded(stream->capture);
  const bool is_joined = recorded->work.is_joined(stream->frontier);
  for (cudaStream_t other : streams) {
    if (other->capture != recorded.get()) continue;
    other->capture = nullptr;
    other->frontier.clear();
  }
  *graph = is_joined ? recorded.release() : nullptr;
  return is_joined ? cudaSuccess : cudaErrorIllegalState;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return in_context(
      [&] { *ready = new CUgraphExec_st{std::make_shared<hotrow::RecordedWork>(graph->work)}; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  const std::lock_guard lock(runtime_mutex);
  const bool forks_first = ++machine.graph_launches % 2 == 1;
  return enqueue(stream, [work = graph->work, forks_first] { work->run(forks_first); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return in_context([&] { delete graph; });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  return in_context([&] { delete graph; });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
