#pragma once

#include <map>
#include <set>

#include "support/backends.h"

namespace hotrow {

/// Follows the moves of rows on its streams. A move is in flight from when it is queued until its
/// stream is waited for, which is also when the simulated GPU makes it.
class MoveWatcher final : public WatchedBackend {
 public:
  /// Each is a number of rows.
  struct Counts {
    int64_t leaving = 0;
    int64_t arriving = 0;
    int64_t leaving_beside_arrivals = 0;  ///< Which were in flight on another stream.
    int64_t listed_beside_moves = 0;      ///< Arrivals that the host had ready before those ended.
    int64_t slots_in_both_directions = 0;
  };

  using WatchedBackend::WatchedBackend;

  std::unique_ptr<Stream> make_stream(StreamRole role, Precision precision) override {
    return std::make_unique<WatchedStream>(*this, WatchedBackend::make_stream(role, precision));
  }

  Counts counts;

 private:
  class WatchedStream final : public Stream {
   public:
    WatchedStream(MoveWatcher& watcher, std::unique_ptr<Stream> inner)
        : watcher_(watcher), inner_(std::move(inner)) {}

    void run(const Operation& operation) override {
      if (const auto* move = std::get_if<MoveRows>(&operation)) watcher_.start(*inner_, *move);
      inner_->run(operation);
    }
    void zero(void* device, int64_t bytes) override { inner_->zero(device, bytes); }
    void upload_bytes(void* device, const void* host, int64_t bytes) override {
      inner_->upload_bytes(device, host, bytes);
    }
    void download_bytes(void* host, const void* device, int64_t bytes) override {
      wait();
      inner_->download_bytes(host, device, bytes);
    }
    void wait() override {
      watcher_.finish(*inner_);
      inner_->wait();
    }
    std::unique_ptr<Fence> make_fence() override { return inner_->make_fence(); }

   private:
    MoveWatcher& watcher_;
    std::unique_ptr<Stream> inner_;
  };

  struct Flight {
    void* stream;
    bool is_leaving;
    std::set<uint32_t> slots;
    bool has_company = false;
  };

  static std::vector<uint32_t> slots_of(const RowRecord* rows, int64_t count) {
    std::vector<uint32_t> slots(count);
    for (uint32_t& slot : slots) slot = rows++->slot;
    return slots;
  }

  void start(Stream& stream, const MoveRows& move) {
    const std::vector<uint32_t> slots = slots_of(move.rows, move.count);
    Flight flight{stream.native_handle(), move.to_records, {slots.begin(), slots.end()}};
    for (Flight& other : flights_) {
      if (other.stream == flight.stream || other.is_leaving == flight.is_leaving) continue;
      other.has_company = flight.has_company = true;
      for (const uint32_t slot : slots) counts.slots_in_both_directions += other.slots.count(slot);
    }
    flights_.push_back(std::move(flight));
    (move.to_records ? counts.leaving : counts.arriving) += move.count;
    if (move.to_records) return;
    std::vector<uint32_t>& earlier = lists_[move.rows];
    earlier.resize(std::max(earlier.size(), slots.size()));
    for (size_t i = 0; i < slots.size(); ++i)
      counts.listed_beside_moves += std::exchange(earlier[i], ~0U) == slots[i] ? 1 : 0;
  }

  void finish(Stream& stream) {
    std::erase_if(flights_, [&](const Flight& flight) {
      if (flight.stream != stream.native_handle()) return false;
      if (flight.is_leaving && flight.has_company)
        counts.leaving_beside_arrivals += std::ssize(flight.slots);
      for (auto& [rows, slots] : lists_) slots = slots_of(rows, std::ssize(slots));
      return true;
    });
  }

  std::vector<Flight> flights_;
  /// What each list of arrivals held when a move last ended.
  std::map<const RowRecord*, std::vector<uint32_t>> lists_;
};

}  // namespace hotrow
