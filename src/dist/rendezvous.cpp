#include "dist/rendezvous.h"

#include <absl/strings/numbers.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/stopwatch.h"
#include "dist/torch_store.h"

namespace hotrow {
namespace {

constexpr const char* kGreeting = "hotrow 1";
/// Holds rank 0's port and token. torchrun keeps keys over a restart, so it may be a dead rank's.
constexpr const char* kStoreKey = "hotrow/rank0";
constexpr size_t kMostStrangers = 256;
constexpr double kPollSeconds = 0.02;

std::string own_name(const Launch& launch) {
  return fmt::format("rank {} (host {}, pid {})", launch.rank, host_name(), getpid());
}

/// A wait that is mentioned after a few seconds, then ever less often, and that ends.
class Deadline {
 public:
  Deadline(double timeout, const Notify& notify) : timeout_(timeout), notify_(notify) {}

  bool has_passed() const { return watch_.seconds() > timeout_; }
  void mention(const std::string& what) {
    if (watch_.seconds() < next_note_) return;
    notify_(fmt::format("Waiting for {}: {:.0f} s of {:g} (--dist_timeout).", what, next_note_,
                        timeout_));
    next_note_ *= 3;
  }
  double timeout() const { return timeout_; }

 private:
  double timeout_;
  const Notify& notify_;
  Stopwatch watch_;
  double next_note_ = kQuietSeconds;
};

Error cannot_reach(const std::string& what, const Launch& launch, const Deadline& deadline) {
  return Error(
      "Rank {} gave up after {:g} s on {}. Check that rank 0 was started and has not failed, that "
      "MASTER_ADDR is its host, and that no firewall is between.",
      launch.rank, deadline.timeout(), what);
}

TorchStore reach_torch_store(const Launch& launch, Deadline& deadline) {
  while (true) {
    std::string why_not;
    auto store = TorchStore::connect(launch.master_host, launch.master_port, why_not);
    if (store) return std::move(*store);
    const std::string what = fmt::format("torchrun's store at {}:{} ({})", launch.master_host,
                                         launch.master_port, why_not);
    if (deadline.has_passed()) throw cannot_reach(what, launch, deadline);
    deadline.mention(what);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

/// Rank 0's side.
class Reception {
 public:
  Reception(const Launch& launch, Deadline& deadline)
      : launch_(launch), deadline_(deadline), token_(launch.token), listener_(launch.listener) {
    meeting_.links.resize(launch.ranks);
    meeting_.names.resize(launch.ranks);
    meeting_.names[0] = own_name(launch);
    if (!listener_.is_open()) {
      listener_ =
          Socket::listen(launch.is_one_host() ? kLoopback : launch.master_host,
                         launch.has_torch_store ? 0 : launch.master_port, !launch.is_one_host());
    }
    if (!launch.has_torch_store) return;
    token_ = random_token();
    reach_torch_store(launch, deadline)
        .set(kStoreKey, pack_strings({std::to_string(listener_.local_port()), token_}));
  }

  Meeting gather() {
    for (std::string told; !missing().empty();) {
      const std::string absent = list_ranks(missing());
      if (absent != std::exchange(told, absent)) tell_all({"missing", absent});
      if (deadline_.has_passed() || has_member_given_up_) {
        give_up(
            fmt::format("After {:g} s, {} of {} had not joined. Check that {} processes were "
                        "started, that none "
                        "of them has failed, and that they can reach port {} of host {}.",
                        deadline_.timeout(), absent, launch_.ranks, launch_.ranks,
                        listener_.local_port(), host_name()));
      }
      deadline_.mention(fmt::format("{} of {} to join", absent, launch_.ranks));
      Link::wait_for_any(strangers_, kPollSeconds);
      greet_strangers();
      check_members();
    }
    // A host's own name often resolves to loopback there. The others know a better address for it.
    meeting_.address = kLoopback;
    for (const Link& link : meeting_.links) {
      if (!link.is_open() || is_loopback(link.socket().local_address())) continue;
      meeting_.address = link.socket().local_address();
    }
    tell_all({"go", meeting_.address, pack_strings(meeting_.names)});
    return std::move(meeting_);
  }

 private:
  std::vector<int> missing() const {
    std::vector<int> ranks;
    for (int rank = 1; rank < launch_.ranks; ++rank) {
      if (meeting_.names[rank].empty()) ranks.push_back(rank);
    }
    return ranks;
  }

  void tell_all(const Message& message) {
    for (Link& link : meeting_.links) {
      if (link.is_open()) link.send(message);
    }
  }

  [[noreturn]] void give_up(const std::string& reason) {
    tell_all({"failed", reason});
    throw Error("{}", reason);
  }

  void greet_strangers() {
    for (size_t room = kMostStrangers / 2; room > 0; --room) {
      Socket socket = listener_.accept();
      if (!socket.is_open()) break;
      if (strangers_.size() == kMostStrangers) strangers_.erase(strangers_.begin());
      strangers_.emplace_back(std::move(socket));
    }
    for (Link& link : strangers_) {
      if (const auto greeting = link.receive(Link::kLargestGreeting))
        admit(*greeting, std::exchange(link, Link()));
    }
    std::erase_if(strangers_, [](const Link& link) { return !link.is_open(); });
  }

  /// A greeting is kGreeting, the token, the rank, the number of ranks and the rank's name.
  void admit(const Message& greeting, Link link) {
    int rank = 0;
    if (greeting.size() != 5 || greeting[0] != kGreeting || !absl::SimpleAtoi(greeting[2], &rank))
      return;
    if (greeting[1] != token_) return link.send({"refused", "another job is meeting there"});
    if (greeting[3] != std::to_string(launch_.ranks) || rank < 1 || rank >= launch_.ranks) {
      return link.send(
          {"refused", fmt::format("the job that meets there has {} ranks", launch_.ranks)});
    }
    if (!meeting_.names[rank].empty()) {
      return link.send({"refused", meeting_.names[rank] + " has joined already"});
    }
    meeting_.names[rank] = greeting[4];
    meeting_.links[rank] = std::move(link);
  }

  void check_members() {
    for (int rank = 1; rank < launch_.ranks; ++rank) {
      // A rank that started earlier than this one reaches its deadline first, and says so.
      has_member_given_up_ |= meeting_.links[rank].receive().has_value();
      if (has_member_given_up_) return;
      if (meeting_.names[rank].empty() || meeting_.links[rank].is_open()) continue;
      give_up(fmt::format("The job lost {} before it began. See that rank's own output.",
                          meeting_.names[rank]));
    }
  }

  const Launch& launch_;
  Deadline& deadline_;
  std::string token_;
  Socket listener_;
  std::vector<Link> strangers_;
  bool has_member_given_up_ = false;
  Meeting meeting_;
};

/// Another rank's side.
class Visit {
 public:
  Visit(const Launch& launch, Deadline& deadline)
      : launch_(launch),
        deadline_(deadline),
        host_(launch.is_one_host() ? kLoopback : launch.master_host),
        port_(launch.master_port),
        token_(launch.token) {
    if (launch.has_torch_store) store_ = reach_torch_store(launch, deadline);
  }

  Meeting join() {
    while (!deadline_.has_passed()) {
      if (link_.is_open()) {
        if (auto meeting = listen()) return std::move(*meeting);
      } else {
        knock();
      }
      if (missing_.empty()) deadline_.mention(awaited());
      Link::wait_for_any({&link_, 1}, kPollSeconds);
    }
    if (missing_.empty()) throw cannot_reach(awaited(), launch_, deadline_);
    link_.send({"late"});
    throw Error(
        "After {:g} s, {} of {} had not joined. Check that all were started, and that none has "
        "failed.",
        deadline_.timeout(), missing_, launch_.ranks);
  }

 private:
  std::string awaited() const {
    return fmt::format("rank 0 at {}:{} ({})", host_, port_, why_not_);
  }

  void knock() {
    if (store_) {
      const auto fields = unpack_strings(store_->get(kStoreKey).value_or(""));
      if (fields.size() != 2 || !absl::SimpleAtoi(fields[0], &port_)) return;
      token_ = fields[1];
    }
    link_ = Link(Socket::connect(host_, port_, why_not_));
    if (!link_.is_open()) return;
    why_not_ = "what listens there does not answer as hotrow";
    link_.send({kGreeting, token_, std::to_string(launch_.rank), std::to_string(launch_.ranks),
                own_name(launch_)});
  }

  std::optional<Meeting> listen() {
    while (const auto message = link_.receive()) {
      const std::string& kind = message->front();
      if (message->size() < 2) continue;
      const std::string& detail = (*message)[1];
      if (kind == "missing") missing_ = detail;
      if (kind == "failed") throw Error("{}", detail);
      if (kind == "refused" && !store_) {
        throw Error(
            "Rank {} was turned away at {}:{}: {}. Give each job a MASTER_PORT of its own, and "
            "each process a rank of its own.",
            launch_.rank, host_, port_, detail);
      }
      if (kind != "go" || message->size() != 3) continue;
      const std::string own_address = link_.socket().local_address();
      Meeting meeting{
          {}, unpack_strings(message->back()), is_loopback(own_address) ? detail : own_address};
      meeting.links.push_back(std::move(link_));
      return meeting;
    }
    if (!link_.is_open() && !missing_.empty()) {
      throw Error("The job lost rank 0 before it began. See that rank's own output.");
    }
    return std::nullopt;
  }

  const Launch& launch_;
  Deadline& deadline_;
  std::string host_;
  int port_;
  std::string token_;
  std::optional<TorchStore> store_;
  Link link_;
  std::string why_not_ = "it has not announced itself";
  std::string missing_;  ///< As rank 0 last told it; empty until this rank is admitted.
};

}  // namespace

Meeting meet_ranks(const Launch& launch, double timeout, const Notify& notify) {
  Deadline deadline(timeout, notify);
  return launch.rank == 0 ? Reception(launch, deadline).gather() : Visit(launch, deadline).join();
}

std::string list_ranks(const std::vector<int>& ascending) {
  std::string text = ascending.size() == 1 ? "rank " : "ranks ";
  for (size_t first = 0, last = 0; first < ascending.size(); first = ++last) {
    while (last + 1 < ascending.size() && ascending[last + 1] == ascending[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ", ", ascending[first]);
    if (last > first) text += fmt::format("-{}", ascending[last]);
  }
  return text;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string random_token() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

}  // namespace hotrow
