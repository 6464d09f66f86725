#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dist/mesh.h"

namespace hotrow {

/// Collectives on host memory, over TCP. Each call blocks. All ranks make the same calls in the
/// same order, from one thread at a time; `what` names the call to a user who is left waiting.
class HostChannel {
 public:
  /// Connects to the same-named channel of every rank, which reach this one at `address`.
  HostChannel(Watchdog& watchdog, const std::string& address, int rank, int ranks,
              const std::string& name);

  /// Every rank gets the same bits, and so does every run on as many ranks.
  template <class T>
  void all_reduce(T* values, int64_t count, const char* what);
  /// Sums `count` values for each rank. Only this rank's part of `all` is the whole sum afterwards.
  void reduce_scatter(float* all, int64_t count, const char* what);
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
  /// These two pass parts of `values`, one for each rank, round the ring of ranks. The first leaves
  /// each rank with the sum of its own part, and the second gives it the others' parts.
  template <class T>
  void sum_parts(std::span<T> values);
  template <class T>
  void share_parts(std::span<T> values);
  /// The part of the rank that is `back` places before this one in the ring.
  template <class T>
  std::span<T> part_of(std::span<T> values, int back) const;
  void pass_on(std::span<const std::byte> to_next, std::span<std::byte> from_previous);

  Watchdog& watchdog_;
  std::optional<Mesh> mesh_;
  std::vector<std::byte> piece_;  ///< Of another rank's values, until it is added.
};

}  // namespace hotrow
