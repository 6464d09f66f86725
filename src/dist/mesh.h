#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "dist/watchdog.h"

namespace hotrow {

/// The address of the interface that GLOO_SOCKET_IFNAME names, as in PyTorch, or else `usual`.
std::string address_for_peers(const std::string& usual);

/// A TCP connection from this rank to every other one.
///
/// It cannot tell a slow rank from a dead one, so it waits without limit and leaves deadlines to
/// the watchdog. A connection that breaks throws an Error.
class Mesh {
 public:
  /// What to send to a rank, and where to put what it sends. Either may be empty.
  struct Transfer {
    int rank = 0;
    std::span<const std::byte> out;
    std::span<std::byte> in;
  };

  /// Listens on `address`, and connects to the mesh of this `name` on every rank.
  Mesh(Watchdog& watchdog, const std::string& address, int rank, int ranks,
       const std::string& name);

  int rank() const { return rank_; }
  int ranks() const { return static_cast<int>(sockets_.size()); }

  /// Makes all transfers at once, so that no order of them can deadlock. It leaves them empty.
  void run(std::span<Transfer> transfers);

 private:
  void connect_to(int rank, const std::string& invitation);
  void accept_higher_ranks(const Socket& listener, const std::string& token);
  /// Moves what the socket takes and gives without waiting.
  void advance(Transfer& transfer) const;

  int rank_;
  std::vector<Socket> sockets_;  ///< By rank. This rank's is closed.
};

}  // namespace hotrow
