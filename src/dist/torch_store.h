#pragma once

#include <optional>
#include <string>

#include "dist/socket.h"

namespace hotrow {

/// A client of the TCPStore that torchrun serves.
class TorchStore {
 public:
  /// One attempt. If it fails, `why_not` says why.
  static std::optional<TorchStore> connect(const std::string& host, int port, std::string& why_not);

  /// Each throws if the store does not answer within a few seconds.
  void set(const std::string& key, const std::string& value);
  std::optional<std::string> get(const std::string& key);

 private:
  enum Request : char { kValidate, kSet, kCompareAndSet, kGet, kAdd, kCheck };

  TorchStore(Socket socket, bool is_old) : socket_(std::move(socket)), is_old_(is_old) {}

  bool has(const std::string& key);
  void send(Request request, const std::string& fields);
  std::string receive(size_t bytes);

  Socket socket_;
  bool is_old_;  ///< Before PyTorch 2.2 there was no kValidate, and the other codes were one less.
};

}  // namespace hotrow
