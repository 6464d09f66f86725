#pragma once

#include <string>
#include <utility>

namespace hotrow {

constexpr const char* kLoopback = "127.0.0.1";

/// A TCP socket that never blocks.
class Socket {
 public:
  explicit Socket(int descriptor = -1);
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  /// Port 0 takes a free one. With `on_every_address`, `host` only picks IPv4 or IPv6.
  static Socket listen(const std::string& host, int port, bool on_every_address);
  /// One attempt, of two seconds at most. If it fails, the socket is closed and `why_not` says why.
  static Socket connect(const std::string& host, int port, std::string& why_not);
  /// Closed if nobody is there.
  Socket accept() const;

  bool is_open() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  std::string local_address() const;
  int local_port() const;
  /// Whether poll() gave any of `events`, or an error, in time.
  bool wait_for(short events, double seconds) const;

 private:
  int descriptor_;
};

bool is_loopback(const std::string& address);

}  // namespace hotrow
