#include "dist/job.h"

#include <filesystem>
#include <fstream>
#include <map>

#include "backend/memory_pool.h"
#include "base/error.h"
#include "base/text.h"
#include "dist/host_collectives.h"

namespace hotrow {
namespace {

/// Containers on different machines can have one name.
std::string host_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return host_name() + " " + boot;
}

std::string network_identity() {
  std::error_code unknown;
  return host_identity() +
         std::filesystem::read_symlink("/proc/thread-self/ns/net", unknown).native();
}

/// NCCL picks an algorithm by the size, and connects each at its first use.
void try_every_collective(Collectives& collectives, Backend& backend, int64_t most_bytes) {
  constexpr int64_t kFloatBytes = sizeof(float);
  const int ranks = collectives.ranks();
  // A sharded model's weights may be more than one GPU holds, and NCCL treats all large sizes
  // alike.
  constexpr int64_t kLargeBytes = 256 << 20;
  const int64_t most_floats = ceil_div(std::min(most_bytes, kLargeBytes), kFloatBytes * ranks);
  MemoryPool pool(backend, MemoryPool::kAllocate);
  auto* from = pool.array<float>(&MemoryPlan::activations, most_floats * ranks);
  auto* to = pool.array<float>(&MemoryPlan::activations, most_floats * ranks);
  const auto stream = backend.make_stream(StreamRole::kCompute, Precision::kFp32);
  stream->zero(from, most_floats * ranks * kFloatBytes);
  for (int64_t floats = most_floats; floats > 0; floats /= 4) {
    const std::vector blocks(ranks, floats * kFloatBytes);
    collectives.queue(*stream, AllToAll{from, blocks, to, blocks});
    collectives.queue(*stream, AllReduce<float>{from, floats * ranks});
    collectives.queue(*stream, AllGather{from, to, floats * kFloatBytes});
    collectives.run(*stream, ReduceScatter{from, to, floats});
  }
  stream->wait();
}

}  // namespace

Failure failure_of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::bad_alloc&) {
    return {
        "The host ran out of memory. Use a smaller --batch_size, or give --num_embeddings so that "
        "ids need not be counted."};
  } catch (const OptionError& error) {
    return {printable_lines(error.what()), 2};
  } catch (const std::exception& error) {
    return {printable_lines(error.what())};
  }
}

Job::Job(const Launch& launch, double timeout, JobHooks hooks) : launch_(launch) {
  if (is_alone()) return;
  Meeting meeting = meet_ranks(launch, timeout, hooks.notify);
  const std::string address = meeting.address;
  watchdog_ = std::make_unique<Watchdog>(launch, std::move(meeting), timeout, std::move(hooks));
  guard([&] {
    address_ = address_for_peers(address);
    control_ = open_channel();
    const std::vector<std::string> hosts = all_gather(host_identity(), "the hosts' names");
    neighbours_.clear();
    for (int other = 0; other < ranks(); ++other) {
      if (hosts[other] == hosts[rank()]) neighbours_.push_back(other);
    }
    if (!launch_.knows_local_ranks) launch_.local_ranks = static_cast<int>(neighbours_.size());
    if (!launch_.knows_local_rank)
      launch_.local_rank =
          static_cast<int>(std::ranges::find(neighbours_, rank()) - neighbours_.begin());
    launch_.knows_local_ranks = launch_.knows_local_rank = true;
    std::map<std::string, int> numbers;
    hosts_.clear();
    for (const std::string& network : all_gather(network_identity(), "the hosts' names"))
      hosts_.push_back(numbers.try_emplace(network, numbers.size()).first->second);
  });
}

std::vector<std::string> Job::all_gather(const std::string& own, const char* what) {
  if (is_alone()) return {own};
  return control_->exchange(std::vector(ranks(), own), what);
}

std::string Job::broadcast(const std::string& leaders, const char* what) {
  if (is_alone()) return leaders;
  const int64_t bytes = value_of_each(std::ssize(leaders), what).front();
  std::string message = is_leader() ? leaders : std::string(bytes, '\0');
  control_->broadcast(message.data(), bytes, what);
  return message;
}

std::vector<std::string> Job::gather(std::string own, const char* what) {
  std::vector<std::string> messages(ranks());
  messages.front() = std::move(own);
  if (is_alone()) return messages;
  messages = control_->exchange(messages, what);
  if (!is_leader()) messages.clear();
  return messages;
}

std::unique_ptr<HostChannel> Job::open_channel() {
  return std::make_unique<HostChannel>(*watchdog_, address_, rank(), ranks(),
                                       std::to_string(channels_++));
}

std::unique_ptr<Collectives> Job::open_collectives(Backend& backend, int64_t most_bytes) {
  std::optional<Watchdog::Waiting> waiting;
  if (watchdog_) waiting.emplace(*watchdog_, "the devices to connect");
  auto own = backend.make_collectives(rank(), ranks(), [&](const std::string& leaders) {
    return broadcast(leaders, "the devices to connect");
  });
  if (!own) return is_alone() ? nullptr : make_host_collectives(open_channel(), rank(), ranks());
  if (watchdog_) watchdog_->poll_for_failure(own->failure_probe());
  try_every_collective(*own, backend, most_bytes);
  return own;
}

void Job::now_doing(const std::string& activity, Progress progress) {
  if (watchdog_) watchdog_->set_activity(activity, progress);
}

void Job::note_finished_step() {
  if (watchdog_) watchdog_->note_progress();
}

void Job::finish() {
  if (watchdog_) watchdog_->finish();
}

}  // namespace hotrow
