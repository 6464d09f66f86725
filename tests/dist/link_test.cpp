#include "dist/link.h"

#include <gtest/gtest.h>
#include <poll.h>

namespace hotrow {
namespace {

std::array<Link, 2> connected_links() {
  const Socket listener = Socket::listen(kLoopback, 0, false);
  std::string why_not;
  Socket near = Socket::connect(kLoopback, listener.local_port(), why_not);
  listener.wait_for(POLLIN, 5);
  return {Link(std::move(near)), Link(listener.accept())};
}

std::optional<Message> carry(std::array<Link, 2>& links, size_t largest) {
  std::optional<Message> message;
  while (!message && links[1].is_open()) {
    links[0].receive();
    message = links[1].receive(largest);
  }
  return message;
}

TEST(Link, CarriesMessagesLargerThanASocketsBufferInOrder) {
  auto links = connected_links();
  const Message large = {"set", "", std::string(3 << 20, '\0')};
  for (const Message& message : {large, large, {"last"}}) links[0].send(message);
  EXPECT_TRUE(carry(links, Link::kLargestMessage) == large);
  EXPECT_TRUE(carry(links, Link::kLargestMessage) == large);
  EXPECT_EQ(carry(links, Link::kLargestMessage), Message{"last"});
}

TEST(Link, ClosesOnAMessageBeyondItsLimit) {
  auto links = connected_links();
  links[0].send({std::string(Link::kLargestGreeting, 'x')});
  EXPECT_EQ(carry(links, Link::kLargestGreeting), std::nullopt);
}

TEST(Link, UnpacksNothingFromBytesThatAreCutShort) {
  const std::string packed = pack_strings({"abc"});
  for (size_t size = 0; size < packed.size(); ++size)
    EXPECT_TRUE(unpack_strings(packed.substr(0, size)).empty()) << size;
  EXPECT_TRUE(unpack_strings(std::string(20, '\xFF')).empty());
}

}  // namespace
}  // namespace hotrow
