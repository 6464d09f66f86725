#include "dist/file_handover.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "dist/rendezvous.h"
#include "dist/socket.h"

namespace hotrow {
namespace {

constexpr size_t kMostFilesHandedOver = 64;

[[noreturn]] void fail_handover(const char* cause) {
  throw Error(
      "The ranks of this host cannot pass open files over a local socket: {}. Allow Unix sockets "
      "in their containers, or give each rank a network namespace of its own.",
      cause);
}

/// One datagram: a token, with room for descriptors.
struct HandoverMessage {
  explicit HandoverMessage(std::string text) : token(std::move(text)) {}
  HandoverMessage(const HandoverMessage&) = delete;

  std::string token;
  iovec body{token.data(), token.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFilesHandedOver * sizeof(int))> control{};
  msghdr header{.msg_iov = &body,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

/// Has the kernel choose a name that is no file, and returns the address's bytes.
std::string bind_to_any_name(const Socket& inbox) {
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(inbox.descriptor(), generic, sizeof(sa_family_t)) != 0 ||
      getsockname(inbox.descriptor(), generic, &size) != 0)
    fail_handover(std::strerror(errno));
  return {reinterpret_cast<const char*>(&address), size};
}

void send_files(const std::vector<File>& files, std::string address, const std::string& token) {
  if (files.size() > kMostFilesHandedOver) fail_handover("there are too many");
  HandoverMessage message(token);
  message.header.msg_name = address.data();
  message.header.msg_namelen = address.size();
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(files.size() * sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  message.header.msg_controllen = CMSG_SPACE(files.size() * sizeof(int));
  std::ranges::transform(files, reinterpret_cast<int*>(CMSG_DATA(rights)), &File::descriptor);
  const Socket sender(socket(AF_UNIX, SOCK_DGRAM, 0));
  if (sendmsg(sender.descriptor(), &message.header, 0) < 0) fail_handover(std::strerror(errno));
}

/// They have been sent already. Any process may write to the inbox, but only ranks know the token.
std::vector<File> receive_files(const Socket& inbox, const std::string& token) {
  while (true) {
    HandoverMessage message(std::string(token.size(), '\0'));
    if (recvmsg(inbox.descriptor(), &message.header, MSG_CMSG_CLOEXEC) < 0)
      fail_handover(std::strerror(errno));
    std::vector<File> files;
    if (cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
      for (const int descriptor : std::span(reinterpret_cast<int*>(CMSG_DATA(rights)),
                                            (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int))) {
        // Opened anew, it is read-only and has a position of its own.
        if (message.token == token)
          files.push_back(File::open(fmt::format("/proc/self/fd/{}", descriptor)));
        close(descriptor);
      }
    }
    if (message.token != token) continue;
    if ((message.header.msg_flags & MSG_CTRUNC) != 0) fail_handover("not all of them arrived");
    return files;
  }
}

}  // namespace

int first_rank_of_host(const Job& job) {
  const std::vector<int>& hosts = job.hosts();
  return static_cast<int>(std::ranges::find(hosts, hosts[job.rank()]) - hosts.begin());
}

std::vector<File> share_files_on_host(Job& job, std::vector<File> files, const char* what) {
  const int giver = first_rank_of_host(job);
  const bool gives = job.rank() == giver;
  // The inboxes are then open only for a moment.
  if (job.value_of_each(files.size(), what) == std::vector<size_t>(job.ranks())) return files;
  const Socket inbox(gives ? -1 : socket(AF_UNIX, SOCK_DGRAM, 0));
  const auto addresses = job.all_gather(gives ? "" : bind_to_any_name(inbox), what);
  const std::string token = job.all_gather(random_token(), what)[giver];
  for (int rank = giver + 1; gives && rank < job.ranks(); ++rank) {
    if (job.hosts()[rank] == job.hosts()[giver]) send_files(files, addresses[rank], token);
  }
  job.barrier(what);
  if (gives) return files;
  return receive_files(inbox, token);
}

}  // namespace hotrow
