#include "dist/host_collectives.h"

#include <algorithm>
#include <deque>

#include "base/stopwatch.h"

namespace hotrow {
namespace {

/// A thread of its own works through the queue, beside the step.
class HostCollectives final : public Collectives {
 public:
  HostCollectives(std::unique_ptr<HostChannel> channel, int rank, int ranks)
      : Collectives(rank, ranks), channel_(std::move(channel)), thread_([this] { work(); }) {}

  ~HostCollectives() override {
    push(nullptr);
    thread_.join();
  }

  std::string library() const override { return "TCP"; }

  void join(Stream& /*stream*/, Ticket ticket) override {
    const Stopwatch watch;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return done_ >= ticket; });
    seconds_waited_ += watch.seconds();
  }
  double seconds_waited() const override { return seconds_waited_; }

 private:
  Ticket start(Stream& /*stream*/, const AllReduce<float>& op) override {
    return push([=, this] { channel_->all_reduce(op.values, op.count, "the sum of gradients"); });
  }
  Ticket start(Stream& /*stream*/, const AllReduce<double>& op) override {
    return push([=, this] { channel_->all_reduce(op.values, op.count, "the step's loss"); });
  }
  Ticket start(Stream& /*stream*/, const AllGather& op) override {
    return push([=, this] { channel_->all_gather(op.own, op.all, op.bytes, "a layer's weights"); });
  }
  Ticket start(Stream& /*stream*/, const ReduceScatter& op) override {
    return push([=, this] {
      channel_->reduce_scatter(op.all, op.count, "a layer's gradients");
      std::copy_n(op.all + rank() * op.count, op.count, op.own);
    });
  }
  Ticket start(Stream& /*stream*/, const AllToAll& op) override {
    return push([=, this] {
      channel_->all_to_all(op.from, op.send_bytes, op.to, op.receive_bytes, op.what);
    });
  }

  Ticket push(std::function<void()> call) {
    const std::lock_guard lock(mutex_);
    calls_.push_back(std::move(call));
    changed_.notify_all();
    return done_ + std::ssize(calls_);
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return !calls_.empty(); });
      const std::function<void()>& call = calls_.front();
      if (!call) return;
      lock.unlock();
      call();
      lock.lock();
      calls_.pop_front();
      ++done_;
      changed_.notify_all();
    }
  }

  std::unique_ptr<HostChannel> channel_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> calls_;
  Ticket done_ = 0;
  static inline thread_local double seconds_waited_ = 0;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Collectives> make_host_collectives(std::unique_ptr<HostChannel> channel, int rank,
                                                   int ranks) {
  return std::make_unique<HostCollectives>(std::move(channel), rank, ranks);
}

}  // namespace hotrow
