#include "dist/host_channel.h"

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/alltoallv.h>
#include <gloo/broadcast.h>
#include <gloo/config.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/store.h>
#include <gloo/transport/tcp/device.h>
#include <pthread.h>

#include <future>
#include <numeric>

#include "base/error.h"

namespace hotrow {
namespace {

/// Gloo cannot tell a slow rank from a dead one, so deadlines are the watchdog's.
constexpr auto kNoGlooTimeout = std::chrono::hours(24 * 4);

class GlooStore final : public gloo::rendezvous::Store {
 public:
  GlooStore(Watchdog& watchdog, const std::string& name)
      : watchdog_(watchdog), prefix_(name + "/") {}

  void set(const std::string& key, const std::vector<char>& data) override {
    watchdog_.set(prefix_ + key, {data.begin(), data.end()});
  }
  std::vector<char> get(const std::string& key) override {
    const std::string value = watchdog_.get(prefix_ + key);
    return {value.begin(), value.end()};
  }
  using Store::wait;
  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) get(key);
  }

 private:
  Watchdog& watchdog_;
  std::string prefix_;
};

/// Gloo takes no null pointer, even for no bytes, and no constant one.
char* gloo_bytes(const void* data) {
  static char nothing = 0;
  return data == nullptr ? &nothing : static_cast<char*>(const_cast<void*>(data));
}

}  // namespace

std::shared_ptr<gloo::transport::Device> open_transport(const std::string& address) {
  gloo::transport::tcp::attr where;
  where.iface = process_variable("GLOO_SOCKET_IFNAME").value_or("");
  where.hostname = address;
  // Gloo's thread spins while a connection's lock is held. If waking let it take the core of the
  // lock's holder, it would spin for a whole time slice. It inherits the policy that prevents that.
  const auto create = [&] {
    const sched_param none{};
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &none);
    return gloo::transport::tcp::CreateDevice(where);
  };
  try {
    return std::async(std::launch::async, create).get();
  } catch (const std::exception& error) {
    throw Error(
        "Gloo cannot use {}: {}. Set GLOO_SOCKET_IFNAME to an interface that `ip address` lists.",
        where.iface.empty() ? address : where.iface, error.what());
  }
}

template <class Call>
void HostChannel::watched(const char* what, const Call& call) {
  const Watchdog::Waiting waiting(watchdog_, what);
  try {
    call();
  } catch (const std::exception& error) {
    watchdog_.fail_unless_explained(
        {fmt::format("The connection for {} failed: {}. Check that the hosts can reach each other "
                     "on every port, "
                     "or pick an interface with GLOO_SOCKET_IFNAME.",
                     what, error.what())});
  }
}

HostChannel::HostChannel(Watchdog& watchdog, std::shared_ptr<gloo::transport::Device> transport,
                         int rank, int ranks, const std::string& name)
    : watchdog_(watchdog) {
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
  context->setTimeout(kNoGlooTimeout);
  const auto store = std::make_shared<GlooStore>(watchdog, name);
  watched("connecting all ranks", [&] {
#ifdef GLOO_SHARED_STORE
    context->connectFullMesh(store, transport);
#else
    context->connectFullMesh(*store, transport);
#endif
  });
  context_ = context;
}

template <class T>
void HostChannel::all_reduce(T* values, int64_t count, const char* what) {
  if (count == 0) return;
  watched(what, [&] {
    gloo::AllreduceOptions options(context_);
    options.setOutput(values, count);
    options.setReduceFunction(
        static_cast<void (*)(void*, const void*, const void*, size_t)>(&gloo::sum<T>));
    gloo::allreduce(options);
  });
}

template void HostChannel::all_reduce(float*, int64_t, const char*);
template void HostChannel::all_reduce(double*, int64_t, const char*);

void HostChannel::all_gather(const void* own, void* all, int64_t bytes, const char* what) {
  watched(what, [&] {
    gloo::AllgatherOptions options(context_);
    options.setInput(gloo_bytes(own), bytes);
    options.setOutput(gloo_bytes(all), bytes * context_->size);
    gloo::allgather(options);
  });
}

void HostChannel::broadcast(void* data, int64_t bytes, const char* what) {
  if (bytes == 0) return;
  watched(what, [&] {
    gloo::BroadcastOptions options(context_);
    options.setOutput(gloo_bytes(data), bytes);
    options.setRoot(0);
    gloo::broadcast(options);
  });
}

void HostChannel::all_to_all(const void* from, std::span<const int64_t> send_bytes, void* to,
                             std::span<const int64_t> receive_bytes, const char* what) {
  watched(what, [&] {
    gloo::AlltoallvOptions options(context_);
    options.setInput(gloo_bytes(from), {send_bytes.begin(), send_bytes.end()});
    options.setOutput(gloo_bytes(to), {receive_bytes.begin(), receive_bytes.end()});
    gloo::alltoallv(options);
  });
}

std::vector<std::string> HostChannel::exchange(const std::vector<std::string>& messages,
                                               const char* what) {
  std::vector<int64_t> send_bytes;
  std::string sent;
  for (const std::string& message : messages) {
    send_bytes.push_back(std::ssize(message));
    sent += message;
  }
  std::vector<int64_t> receive_bytes(messages.size());
  const std::vector<int64_t> one_size(messages.size(), sizeof(int64_t));
  all_to_all(send_bytes.data(), one_size, receive_bytes.data(), one_size, what);
  std::string received(std::reduce(receive_bytes.begin(), receive_bytes.end()), '\0');
  all_to_all(sent.data(), send_bytes, received.data(), receive_bytes, what);

  std::vector<std::string> answers;
  answers.reserve(messages.size());
  for (int64_t first = 0; const int64_t bytes : receive_bytes) {
    answers.push_back(received.substr(std::exchange(first, first + bytes), bytes));
  }
  return answers;
}

}  // namespace hotrow
