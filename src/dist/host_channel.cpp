#include "dist/host_channel.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/error.h"

namespace hotrow {
namespace {

/// It is still in the core's cache when it is added.
constexpr size_t kPieceBytes = 256 << 10;

template <class T>
std::span<T> cut_off(std::span<T>& values, size_t most) {
  const std::span<T> front = values.first(std::min(most, values.size()));
  values = values.subspan(front.size());
  return front;
}

}  // namespace

template <class Call>
void HostChannel::watched(const char* what, const Call& call) {
  const Watchdog::Waiting waiting(watchdog_, what);
  try {
    call();
  } catch (const std::exception& error) {
    watchdog_.fail_unless_explained(
        {fmt::format("The connection for {} failed: {}. Check that the hosts can reach each other "
                     "on every port, or pick an interface with GLOO_SOCKET_IFNAME.",
                     what, error.what())});
  }
}

HostChannel::HostChannel(Watchdog& watchdog, const std::string& address, int rank, int ranks,
                         const std::string& name)
    : watchdog_(watchdog), piece_(kPieceBytes) {
  watched("connecting all ranks", [&] { mesh_.emplace(watchdog, address, rank, ranks, name); });
}

template <class T>
std::span<T> HostChannel::part_of(std::span<T> values, int back) const {
  const size_t ranks = mesh_->ranks();
  const size_t owner = (mesh_->rank() + ranks - back) % ranks;
  const size_t first = values.size() * owner / ranks;
  return values.subspan(first, values.size() * (owner + 1) / ranks - first);
}

void HostChannel::pass_on(std::span<const std::byte> to_next, std::span<std::byte> from_previous) {
  const int rank = mesh_->rank(), ranks = mesh_->ranks();
  std::array<Mesh::Transfer, 2> transfers = {
      {{(rank + 1) % ranks, to_next, {}}, {(rank + ranks - 1) % ranks, {}, from_previous}}};
  mesh_->run(transfers);
}

template <class T>
void HostChannel::sum_parts(std::span<T> values) {
  auto* const piece = reinterpret_cast<T*>(piece_.data());
  for (int back = 1; back < mesh_->ranks(); ++back) {
    std::span<T> out = part_of(values, back), in = part_of(values, back + 1);
    while (!out.empty() || !in.empty()) {
      const std::span<T> sums = cut_off(in, kPieceBytes / sizeof(T));
      pass_on(std::as_bytes(cut_off(out, kPieceBytes / sizeof(T))),
              std::span(piece_).first(sums.size_bytes()));
      std::transform(sums.begin(), sums.end(), piece, sums.begin(), std::plus());
    }
  }
}

template <class T>
void HostChannel::share_parts(std::span<T> values) {
  for (int back = 0; back + 1 < mesh_->ranks(); ++back)
    pass_on(std::as_bytes(part_of(values, back)),
            std::as_writable_bytes(part_of(values, back + 1)));
}

template <class T>
void HostChannel::all_reduce(T* values, int64_t count, const char* what) {
  watched(what, [&] {
    sum_parts(std::span(values, count));
    share_parts(std::span(values, count));
  });
}

template void HostChannel::all_reduce(float*, int64_t, const char*);
template void HostChannel::all_reduce(double*, int64_t, const char*);

void HostChannel::reduce_scatter(float* all, int64_t count, const char* what) {
  watched(what, [&] { sum_parts(std::span(all, count * mesh_->ranks())); });
}

void HostChannel::all_gather(const void* own, void* all, int64_t bytes, const char* what) {
  const std::span parts(static_cast<std::byte*>(all), bytes * mesh_->ranks());
  std::copy_n(static_cast<const std::byte*>(own), bytes, part_of(parts, 0).begin());
  watched(what, [&] { share_parts(parts); });
}

void HostChannel::broadcast(void* data, int64_t bytes, const char* what) {
  const std::span message(static_cast<std::byte*>(data), bytes);
  // A tree: in each round, every rank that has the message sends it to one that does not.
  watched(what, [&] {
    const int rank = mesh_->rank();
    for (int informed = 1; informed < mesh_->ranks(); informed *= 2) {
      Mesh::Transfer transfer;
      if (rank < informed && rank + informed < mesh_->ranks())
        transfer = {rank + informed, message};
      if (rank >= informed && rank < 2 * informed) transfer = {rank - informed, {}, message};
      mesh_->run({&transfer, 1});
    }
  });
}

void HostChannel::all_to_all(const void* from, std::span<const int64_t> send_bytes, void* to,
                             std::span<const int64_t> receive_bytes, const char* what) {
  std::span out(static_cast<const std::byte*>(from),
                std::reduce(send_bytes.begin(), send_bytes.end()));
  std::span in(static_cast<std::byte*>(to),
               std::reduce(receive_bytes.begin(), receive_bytes.end()));
  std::vector<Mesh::Transfer> transfers;
  transfers.reserve(mesh_->ranks());
  for (int rank = 0; rank < mesh_->ranks(); ++rank)
    transfers.push_back({rank, cut_off(out, send_bytes[rank]), cut_off(in, receive_bytes[rank])});
  // Each rank begins with the next one, so that they do not all call on rank 0 at once.
  std::ranges::rotate(transfers, transfers.begin() + mesh_->rank());
  std::ranges::copy(transfers.front().out, transfers.front().in.begin());
  watched(what, [&] { mesh_->run(std::span(transfers).subspan(1)); });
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
