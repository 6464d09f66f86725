#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

// Communication between the devices of all ranks. Pointers are to device memory.

namespace hotrow {

class Stream;

/// values = their sum over ranks, with the same bits on each.
template <class T>
struct AllReduce {
  T* values = nullptr;
  int64_t count = 0;
};

/// `all` gets each rank's `own`, in order.
struct AllGather {
  const void* own = nullptr;
  void* all = nullptr;
  int64_t bytes = 0;  ///< Of one rank's.
};

/// `own` gets this rank's part of the sum of `all`, which may change.
struct ReduceScatter {
  float* all = nullptr;
  float* own = nullptr;
  int64_t count = 0;  ///< Of one part.
};

/// A block for each rank, and one from each, in the order of the ranks.
struct AllToAll {
  const void* from = nullptr;
  std::vector<int64_t> send_bytes;
  void* to = nullptr;
  std::vector<int64_t> receive_bytes;
  const char* what = "the tables' vectors";  ///< For a user who is left waiting.
};

/// A queue of collectives that runs beside a stream. Every rank queues the same ones, in one order
/// and from one thread.
class Collectives {
 public:
  /// Counts from 1. Joining 0 waits for nothing.
  using Ticket = int64_t;

  Collectives(int rank, int ranks) : rank_(rank), ranks_(ranks) {}
  virtual ~Collectives() = default;

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  virtual std::string library() const = 0;

  /// It begins once `stream` has done what it has been given so far.
  template <class Op>
  Ticket queue(Stream& stream, const Op& op) {
    bytes_sent_ += bytes_to_others(op);
    return start(stream, op);
  }
  /// What `stream` is given from now on waits for this collective and those before it. Any
  /// thread may call it.
  virtual void join(Stream& stream, Ticket ticket) = 0;
  template <class Op>
  void run(Stream& stream, const Op& op) {
    join(stream, queue(stream, op));
  }

  /// Gives the message of a failure that no call has reported yet, or else nothing. Any thread may
  /// call it, even once the collectives are gone. Null if calls report all failures.
  virtual std::function<std::string()> failure_probe() const { return nullptr; }
  /// That this thread has spent in join(). A GPU does its waiting in the next operation.
  virtual double seconds_waited() const { return 0; }
  /// To other ranks so far, as ring algorithms send them.
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  virtual Ticket start(Stream& stream, const AllReduce<float>& op) = 0;
  virtual Ticket start(Stream& stream, const AllReduce<double>& op) = 0;
  virtual Ticket start(Stream& stream, const AllGather& op) = 0;
  virtual Ticket start(Stream& stream, const ReduceScatter& op) = 0;
  virtual Ticket start(Stream& stream, const AllToAll& op) = 0;

  template <class T>
  int64_t bytes_to_others(const AllReduce<T>& op) const {
    return 2 * op.count * int64_t{sizeof(T)} * (ranks_ - 1) / ranks_;
  }
  int64_t bytes_to_others(const AllGather& op) const { return op.bytes * (ranks_ - 1); }
  int64_t bytes_to_others(const ReduceScatter& op) const {
    return op.count * int64_t{sizeof(float)} * (ranks_ - 1);
  }
  int64_t bytes_to_others(const AllToAll& op) const {
    return std::reduce(op.send_bytes.begin(), op.send_bytes.end()) - op.send_bytes[rank_];
  }

  int rank_;
  int ranks_;
  int64_t bytes_sent_ = 0;
};

}  // namespace hotrow
