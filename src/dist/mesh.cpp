#include "dist/mesh.h"

#include <absl/strings/numbers.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <list>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

/// What a rank sends first: the listener's token, which keeps strangers out, and its own number.
std::string mesh_greeting(const std::string& token, int rank) {
  return fmt::format("{}{:010}", token, rank);
}

bool would_block() {
  return errno == EAGAIN || errno == EINTR;
}

/// A connection that has not yet said which rank it is.
struct Caller {
  Socket socket;
  std::string greeting;

  /// Reads up to `size` bytes in all. False if the connection has ended.
  bool listen(size_t size) {
    std::string more(size - greeting.size(), '\0');
    const ssize_t count = recv(socket.descriptor(), more.data(), more.size(), 0);
    greeting.append(more, 0, std::max<ssize_t>(count, 0));
    return count > 0 || (count < 0 && would_block());
  }
};

}  // namespace

std::string address_for_peers(const std::string& usual) {
  const std::string names = process_variable("GLOO_SOCKET_IFNAME").value_or("");
  const std::string name = names.substr(0, names.find(','));
  if (name.empty()) return usual;
  ifaddrs* first = nullptr;
  getifaddrs(&first);
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> all(first, freeifaddrs);
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_name != name || entry->ifa_addr == nullptr ||
          entry->ifa_addr->sa_family != family)
        continue;
      std::array<char, NI_MAXHOST> host{};
      const socklen_t size = family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
      if (getnameinfo(entry->ifa_addr, size, host.data(), host.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0)
        return host.data();
    }
  }
  throw Error(
      "GLOO_SOCKET_IFNAME is {}, but this host has no such interface with an address. Give one "
      "that `ip address` lists.",
      quote(name));
}

Mesh::Mesh(Watchdog& watchdog, const std::string& address, int rank, int ranks,
           const std::string& name)
    : rank_(rank), sockets_(ranks) {
  const Socket listener = Socket::listen(address, 0, false);
  const std::string token = random_token();
  const auto key_of = [&](int other) { return fmt::format("{}/{}", name, other); };
  watchdog.set(key_of(rank), pack_strings({address, std::to_string(listener.local_port()), token}));
  // The system completes these connections before the other side accepts them.
  for (int lower = 0; lower < rank; ++lower) connect_to(lower, watchdog.get(key_of(lower)));
  accept_higher_ranks(listener, token);
}

void Mesh::connect_to(int rank, const std::string& invitation) {
  // A rank whose queue of callers is full drops the next ones for a while.
  constexpr int kAttempts = 10;
  const std::vector<std::string> parts = unpack_strings(invitation);
  std::string why_not;
  for (int attempt = 0; attempt < kAttempts && !sockets_[rank].is_open(); ++attempt)
    sockets_[rank] = Socket::connect(parts.at(0), std::stoi(parts.at(1)), why_not);
  if (!sockets_[rank].is_open())
    throw Error("rank {} cannot be reached at {}:{}: {}", rank, parts[0], parts[1], why_not);
  const std::string greeting = mesh_greeting(parts.at(2), rank_);
  Transfer transfer{rank, std::as_bytes(std::span(greeting))};
  run({&transfer, 1});
}

void Mesh::accept_higher_ranks(const Socket& listener, const std::string& token) {
  const size_t size = mesh_greeting(token, 0).size();
  std::list<Caller> callers;
  for (int missing = ranks() - 1 - rank_; missing > 0;) {
    std::vector<pollfd> waits = {{listener.descriptor(), POLLIN, 0}};
    for (const Caller& caller : callers) waits.push_back({caller.socket.descriptor(), POLLIN, 0});
    poll(waits.data(), waits.size(), -1);
    if (Socket socket = listener.accept(); socket.is_open()) {
      callers.push_back({std::move(socket)});
    } else if (errno == EMFILE) {
      throw Error("rank {} has too many open files, which `ulimit -n` limits", rank_);
    }
    callers.remove_if([&](Caller& caller) {
      if (!caller.listen(size)) return true;
      if (caller.greeting.size() < size) return false;
      int rank = 0;
      if (caller.greeting.starts_with(token) &&
          absl::SimpleAtoi(caller.greeting.substr(token.size()), &rank) && rank > rank_ &&
          rank < ranks() && !sockets_[rank].is_open()) {
        sockets_[rank] = std::move(caller.socket);
        --missing;
      }
      return true;
    });
  }
}

void Mesh::advance(Transfer& transfer) const {
  const int socket = sockets_[transfer.rank].descriptor();
  const auto moved = [&](ssize_t count) -> size_t {
    if (count > 0) return count;
    if (count < 0 && would_block()) return 0;
    throw Error("the link to rank {} ended: {}", transfer.rank,
                count == 0 ? "that rank closed it" : std::strerror(errno));
  };
  auto& [rank, out, in] = transfer;
  if (!out.empty()) out = out.subspan(moved(send(socket, out.data(), out.size(), MSG_NOSIGNAL)));
  if (!in.empty()) in = in.subspan(moved(recv(socket, in.data(), in.size(), 0)));
}

void Mesh::run(std::span<Transfer> transfers) {
  // poll() passes over a negative descriptor. The first round tries every transfer.
  std::vector<pollfd> waits(transfers.size(), {-1, 0, POLLIN});
  while (true) {
    bool is_done = true;
    for (size_t i = 0; i < transfers.size(); ++i) {
      Transfer& transfer = transfers[i];
      if (waits[i].revents != 0) advance(transfer);
      const auto events = static_cast<short>((transfer.out.empty() ? 0 : POLLOUT) |
                                             (transfer.in.empty() ? 0 : POLLIN));
      waits[i] = {events == 0 ? -1 : sockets_[transfer.rank].descriptor(), events, 0};
      is_done = is_done && events == 0;
    }
    if (is_done) return;
    poll(waits.data(), waits.size(), -1);
  }
}

}  // namespace hotrow
