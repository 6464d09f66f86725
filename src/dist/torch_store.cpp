#include "dist/torch_store.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "dist/link.h"

namespace hotrow {
namespace {

constexpr double kAnswerSeconds = 10;
constexpr uint32_t kValidationCode = 0x3C85F7CE;

Error store_is_gone() {
  return Error(
      "torchrun's store has stopped answering. Check that torchrun still runs on the first host.");
}

}  // namespace

std::optional<TorchStore> TorchStore::connect(const std::string& host, int port,
                                              std::string& why_not) {
  // An old store drops a connection that starts in the new way, and lives on.
  for (const bool is_old : {false, true}) {
    TorchStore store(Socket::connect(host, port, why_not), is_old);
    if (!store.socket_.is_open()) break;
    try {
      if (!is_old) store.send(kValidate, bytes_of(kValidationCode));
      store.send(kAdd, pack_strings({"hotrow/probe"}) + bytes_of<int64_t>(0));
      store.receive(sizeof(int64_t));
      return store;
    } catch (const Error&) {
      why_not = "what listens there does not answer as a TCPStore";
    }
  }
  return std::nullopt;
}

void TorchStore::set(const std::string& key, const std::string& value) {
  send(kSet, pack_strings({key, value}));
  has(key);  // A set has no answer of its own.
}

std::optional<std::string> TorchStore::get(const std::string& key) {
  // Asking for a missing key closes the connection in some versions.
  if (!has(key)) return std::nullopt;
  send(kGet, pack_strings({key}));
  uint64_t length = 0;
  std::memcpy(&length, receive(sizeof length).data(), sizeof length);
  if (length > Link::kLargestGreeting) throw store_is_gone();
  return receive(length);
}

bool TorchStore::has(const std::string& key) {
  send(kCheck, bytes_of<uint64_t>(1) + pack_strings({key}));
  return receive(1)[0] == 0;
}

void TorchStore::send(Request request, const std::string& fields) {
  // Requests are far smaller than a socket's buffer, and at most two are unanswered.
  const std::string bytes = static_cast<char>(request - (is_old_ ? 1 : 0)) + fields;
  if (::send(socket_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
    throw store_is_gone();
  }
}

std::string TorchStore::receive(size_t bytes) {
  std::string answer(bytes, '\0');
  for (size_t filled = 0; filled < bytes;) {
    if (!socket_.wait_for(POLLIN, kAnswerSeconds)) throw store_is_gone();
    const ssize_t count = recv(socket_.descriptor(), &answer[filled], bytes - filled, 0);
    if (count <= 0) throw store_is_gone();
    filled += count;
  }
  return answer;
}

}  // namespace hotrow
