#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dist/watchdog.h"

namespace gloo {
class Context;
namespace transport {
class Device;
}
}  // namespace gloo

namespace hotrow {

/// Opens Gloo's transport on GLOO_SOCKET_IFNAME, or else on `address`.
std::shared_ptr<gloo::transport::Device> open_transport(const std::string& address);

/// Gloo's collectives on host memory. Each call blocks. All ranks make the same calls in the same
/// order, from one thread at a time; `what` names the call to a user who is left waiting.
class HostChannel {
 public:
  /// Connects to the same-named channel of every rank.
  HostChannel(Watchdog& watchdog, std::shared_ptr<gloo::transport::Device> transport, int rank,
              int ranks, const std::string& name);

  template <class T>
  void all_reduce(T* values, int64_t count, const char* what);
  /// `all` gets each rank's `bytes`, in order.
  void all_gather(const void* own, void* all, int64_t bytes, const char* what);
  /// From rank 0.
  void broadcast(void* data, int64_t bytes, const char* what);
  /// Blocks lie in the order of the ranks. Each size must be the one that the other side gives.
  void all_to_all(const void* from, std::span<const int64_t> send_bytes, void* to,
                  std::span<const int64_t> receive_bytes, const char* what);

  /// Sends a message of any size to each rank, and returns the one from each.
  std::vector<std::string> exchange(const std::vector<std::string>& messages, const char* what);

 private:
  template <class Call>
  void watched(const char* what, const Call& call);

  Watchdog& watchdog_;
  std::shared_ptr<gloo::Context> context_;
};

}  // namespace hotrow
