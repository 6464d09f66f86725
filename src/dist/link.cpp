#include "dist/link.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace hotrow {
namespace {

using Length = uint64_t;

Length length_at(std::string_view bytes) {
  Length length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return length;
}

}  // namespace

std::string pack_strings(const std::vector<std::string>& strings) {
  std::string bytes;
  for (const std::string& text : strings) {
    const Length length = text.size();
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
  return bytes;
}

std::vector<std::string> unpack_strings(std::string_view bytes) {
  std::vector<std::string> strings;
  while (!bytes.empty()) {
    if (bytes.size() < sizeof(Length) || length_at(bytes) > bytes.size() - sizeof(Length))
      return {};
    strings.emplace_back(bytes.substr(sizeof(Length), length_at(bytes)));
    bytes.remove_prefix(sizeof(Length) + strings.back().size());
  }
  return strings;
}

void Link::send(const Message& message) {
  outgoing_ += pack_strings({pack_strings(message)});
  flush();
}

void Link::flush() {
  if (outgoing_.empty()) return;
  const ssize_t sent =
      ::send(socket_.descriptor(), outgoing_.data(), outgoing_.size(), MSG_NOSIGNAL);
  // A broken link shows when it is read, after the peer's last words.
  if (sent >= 0) outgoing_.erase(0, sent);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) outgoing_.clear();
}

std::optional<Message> Link::receive(size_t largest) {
  flush();
  while (is_open()) {
    if (incoming_.size() >= sizeof(Length)) {
      const Length length = length_at(incoming_);
      if (length > largest) break;
      if (incoming_.size() >= sizeof(Length) + length) {
        Message message =
            unpack_strings(std::string_view(incoming_).substr(sizeof(Length), length));
        incoming_.erase(0, sizeof(Length) + length);
        if (message.empty()) break;
        return message;
      }
    }
    std::array<char, 16384> block;
    const ssize_t count = recv(socket_.descriptor(), block.data(), block.size(), 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (count <= 0) break;
    incoming_.append(block.data(), count);
  }
  socket_ = Socket();
  return std::nullopt;
}

void Link::wait_for_any(std::span<const Link> links, double seconds) {
  std::vector<pollfd> entries;
  entries.reserve(links.size());
  for (const Link& link : links) {
    const auto events = static_cast<short>(link.outgoing_.empty() ? POLLIN : POLLIN | POLLOUT);
    entries.push_back({link.socket_.descriptor(), events, 0});
  }
  poll(entries.data(), entries.size(), static_cast<int>(1000 * seconds));
}

}  // namespace hotrow
