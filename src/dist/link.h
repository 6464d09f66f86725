#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dist/socket.h"

namespace hotrow {

/// A kind, then its fields.
using Message = std::vector<std::string>;

std::string pack_strings(const std::vector<std::string>& strings);
/// Empty if the bytes are not what pack_strings() makes.
std::vector<std::string> unpack_strings(std::string_view bytes);

/// Messages between rank 0 and another rank. Nothing blocks, so a frozen peer holds nobody up.
class Link {
 public:
  /// A peer that has not yet shown that it belongs to the job gets no more than this.
  static constexpr size_t kLargestGreeting = 1024;
  static constexpr size_t kLargestMessage = size_t{4} << 20;

  explicit Link(Socket socket = Socket()) : socket_(std::move(socket)) {}

  void send(const Message& message);
  /// The next whole message, if it has come. One that is malformed or too large closes the link.
  std::optional<Message> receive(size_t largest = kLargestMessage);

  bool is_open() const { return socket_.is_open(); }
  const Socket& socket() const { return socket_; }

  /// Returns once any of them may have something to do, or after `seconds`.
  static void wait_for_any(std::span<const Link> links, double seconds);

 private:
  void flush();

  Socket socket_;
  std::string incoming_;
  std::string outgoing_;
};

}  // namespace hotrow
