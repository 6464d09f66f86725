#include "dist/socket.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/error.h"

namespace hotrow {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

/// IPv4 if the host has it, so that ranks agree whatever order their resolvers give.
Addresses resolve(const char* host, int port, std::string& why_not, int only_family = AF_UNSPEC) {
  for (const int family : {AF_INET, AF_INET6}) {
    if (only_family != AF_UNSPEC && family != only_family) continue;
    const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int status = getaddrinfo(host, std::to_string(port).c_str(), &hints, &found);
    if (status == 0) return {found, freeaddrinfo};
    why_not = gai_strerror(status);
  }
  return {nullptr, freeaddrinfo};
}

std::pair<std::string, int> local_name(int descriptor) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (getsockname(descriptor, generic, &size) != 0 ||
      getnameinfo(generic, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw Error("A socket's address could not be read: {}.", std::strerror(errno));
  }
  return {host.data(), std::stoi(port.data())};
}

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  if (!is_open()) return;
  const int on = 1;
  fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
  fcntl(descriptor_, F_SETFL, O_NONBLOCK);
  setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
}

Socket::~Socket() {
  if (is_open()) close(descriptor_);
}

Socket Socket::listen(const std::string& host, int port, bool on_every_address) {
  std::string why_not;
  Addresses address = resolve(host.c_str(), port, why_not);
  // In Kubernetes a host's name may not resolve until it has been up for a while.
  if (on_every_address)
    address = resolve(nullptr, port, why_not, address ? address->ai_family : AF_INET);
  if (address) {
    Socket result(socket(address->ai_family, SOCK_STREAM, 0));
    if (bind(result.descriptor_, address->ai_addr, address->ai_addrlen) == 0 &&
        ::listen(result.descriptor_, SOMAXCONN) == 0) {
      return result;
    }
    why_not = std::strerror(errno);
  }
  if (port == 0)
    throw Error("No port could be opened on {}: {}. Check that address.", host, why_not);
  throw Error(
      "Rank 0 cannot listen on {}:{}: {}. Check MASTER_ADDR, or set MASTER_PORT to a free port.",
      host, port, why_not);
}

Socket Socket::connect(const std::string& host, int port, std::string& why_not) {
  const Addresses address = resolve(host.c_str(), port, why_not);
  if (!address) return Socket();
  Socket result(socket(address->ai_family, SOCK_STREAM, 0));
  int error = ::connect(result.descriptor_, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    socklen_t size = sizeof error;
    error = ETIMEDOUT;
    if (result.wait_for(POLLOUT, 2))
      getsockopt(result.descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
  }
  // With nobody listening on a port that the system also hands out, a socket can reach itself.
  if (error == 0 && result.local_port() == port) error = ECONNREFUSED;
  if (error == 0) return result;
  why_not = std::strerror(error);
  return Socket();
}

Socket Socket::accept() const {
  return Socket(::accept(descriptor_, nullptr, nullptr));
}

std::string Socket::local_address() const {
  return local_name(descriptor_).first;
}

int Socket::local_port() const {
  return local_name(descriptor_).second;
}

bool Socket::wait_for(short events, double seconds) const {
  pollfd entry{descriptor_, events, 0};
  return poll(&entry, 1, static_cast<int>(1000 * std::max(seconds, 0.0))) > 0;
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

}  // namespace hotrow
