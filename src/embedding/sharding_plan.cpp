#include "embedding/sharding_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

using Holders = std::vector<ShardingPlan::Holder>;

constexpr int64_t kPlaces = RowShare::kPlaces;
constexpr double kNoCeiling = std::numeric_limits<double>::infinity();
/// A holder writes, sends and gets back a vector for every sample, however few of the sample's ids
/// it has. That costs about as much as this many lookups with their updates.
constexpr double kVectorLoad = 2;
/// The busiest rank may have this many times the least possible load, if that saves vectors.
constexpr double kImbalanceForFewerVectors = 1.05;

struct SizedTable {
  int64_t number;
  int64_t rows;
  double lookups = 0;  ///< Of rows, for each sample.
  double vector_load = 0;
};

/// One try at placing tables with no rank's load above a ceiling.
class Packing {
 public:
  /// `is_tight` says that the tables are more than the smallest rank could hold alone.
  Packing(const Hosts& hosts, const std::vector<int64_t>& room, bool is_tight, int64_t row_bytes,
          Sharding sharding)
      : hosts_(hosts),
        row_bytes_(row_bytes),
        sharding_(sharding),
        tables_by_host_(count_hosts(hosts)) {
    // Free memory differs a little from run to run, so it breaks ties only where it matters.
    for (int rank = 0; const int64_t bytes : room)
      ranks_.push_back({.number = rank++, .room = bytes, .fullness = is_tight ? -bytes : 0});
  }

  double highest_load() const { return std::ranges::max(ranks_, {}, &Rank::load).load; }

  /// Empty if the table finds no room under the ceiling.
  Holders place(const SizedTable& table, double ceiling) {
    for (Rank& rank : ranks_) rank.offer = offer_of(rank, table, ceiling);
    std::ranges::sort(ranks_, {}, [&](const Rank& rank) {
      return std::tuple(!rank.takes_whole(), -rank.offer, rank.load,
                        tables_by_host_[hosts_[rank.number]], rank.fullness, rank.number);
    });
    std::vector<Rank*> chosen = choose_ranks();
    std::vector<int64_t> widths(ranks_.size());
    for (int64_t place = 0; place < kPlaces; ++place) {
      if (chosen.empty()) return {};
      const auto next = std::ranges::min_element(chosen, {}, [&](const Rank* rank) {
        const auto width = static_cast<double>(widths[rank->number]);
        return sharding_ == Sharding::kRow ? width : rank->load + table.lookups * width / kPlaces;
      });
      if (++widths[(*next)->number] == (*next)->offer) chosen.erase(next);
    }
    return take(table, widths);
  }

 private:
  struct Rank {
    int number = 0;
    int64_t room = 0;
    int64_t fullness = 0;
    double load = 0;    ///< In lookups for each sample of the global batch.
    int64_t offer = 0;  ///< The places that it could take of the table at hand.

    bool takes_whole() const { return offer > kPlaces; }
  };

  int64_t offer_of(const Rank& rank, const SizedTable& table, double ceiling) const {
    const double lookups = ceiling - rank.load - table.vector_load;
    if (sharding_ != Sharding::kRow && lookups >= table.lookups &&
        rank.room >= table.rows * row_bytes_) {
      return kPlaces + 1;
    }
    // A part with under one lookup for each sample would mostly send zeros.
    const double least = table.rows < kPlaces ? table.lookups : 1;
    if (sharding_ == Sharding::kTable || lookups < least) return 0;
    const int64_t place_bytes = RowShare{0, 1}.local_rows(table.rows) * row_bytes_;
    return std::min(static_cast<int64_t>(std::min(lookups / table.lookups, 1.0) * kPlaces),
                    rank.room / place_bytes);
  }

  /// The fewest hosts whose offers cover a table, and in those the fewest ranks.
  std::vector<Rank*> choose_ranks() {
    std::vector<int> hosts;  // In the order of their best ranks.
    std::vector<int64_t> offers(tables_by_host_.size());
    for (const Rank& rank : ranks_) {
      int64_t& offer = offers[hosts_[rank.number]];
      if (offer == 0 && rank.offer > 0) hosts.push_back(hosts_[rank.number]);
      offer = std::min(offer + rank.offer, kPlaces);
    }
    std::ranges::stable_sort(hosts, std::greater(), [&](int host) { return offers[host]; });
    const int64_t needed = sharding_ == Sharding::kRow ? kPlaces * std::ssize(ranks_) : kPlaces;
    std::vector<bool> is_used(offers.size());
    for (int64_t covered = 0; const int host : hosts) {
      is_used[host] = covered < needed;
      covered += offers[host];
    }
    // Among equal offers the hosts take turns. Each then has ranks left for small tables, which
    // evens out the vectors that hosts send.
    std::vector<std::pair<int, Rank*>> candidates;
    std::vector<int> turns(offers.size());
    for (Rank& rank : ranks_) {
      const int host = hosts_[rank.number];
      if (rank.offer > 0 && is_used[host]) candidates.emplace_back(turns[host]++, &rank);
    }
    std::ranges::stable_sort(candidates, {}, [](const auto& candidate) {
      return std::pair(-candidate.second->offer, candidate.first);
    });
    std::vector<Rank*> chosen;
    for (int64_t covered = 0; const auto& [turn, rank] : candidates) {
      if (covered < needed) chosen.push_back(rank);
      covered += rank->offer;
    }
    return chosen;
  }

  Holders take(const SizedTable& table, const std::vector<int64_t>& widths) {
    std::ranges::sort(ranks_, {}, &Rank::number);
    Holders holders;
    std::vector<bool> has_table(tables_by_host_.size());
    for (uint32_t first = 0; Rank & rank : ranks_) {
      const auto width = static_cast<uint32_t>(widths[rank.number]);
      if (width == 0) continue;
      const RowShare share{std::exchange(first, first + width), width};
      holders.push_back({rank.number, share});
      const int64_t bytes = share.local_rows(table.rows) * row_bytes_;
      rank.room -= bytes;
      rank.fullness += bytes;
      rank.load += table.vector_load + table.lookups * width / kPlaces;
      if (!has_table[hosts_[rank.number]]) ++tables_by_host_[hosts_[rank.number]];
      has_table[hosts_[rank.number]] = true;
    }
    return holders;
  }

  const Hosts& hosts_;
  int64_t row_bytes_;
  Sharding sharding_;
  std::vector<Rank> ranks_;
  std::vector<int> tables_by_host_;
};

class Planner {
 public:
  Planner(const TableGroup& config, const Optimizer& optimizer, const BatchCapacity& capacity,
          const std::vector<int64_t>& budgets, Sharding sharding, const Hosts& hosts)
      : config_(config),
        budgets_(budgets),
        sharding_(sharding),
        hosts_(hosts.empty() ? Hosts(budgets.size()) : hosts),
        row_bytes_(bytes_per_row(config, optimizer)),
        replica_bytes_(bytes_per_replica(config, optimizer)),
        room_(budgets) {
    for (int64_t number = 0; const Table& table : config.tables)
      tables_.push_back({number++, table.rows});
    for (int64_t number = 0; const Lookup& lookup : config.lookups) {
      SizedTable& table = tables_[lookup.table];
      table.lookups += std::max(capacity.bags[number++].mean * lookup.multi_hot_size, 1.0);
      table.vector_load += kVectorLoad;
    }
    std::ranges::stable_sort(tables_, {}, &SizedTable::rows);
    int64_t spare = std::reduce(room_.begin(), room_.end()) - config_.total_rows() * row_bytes_;
    std::erase_if(tables_, [&](const auto& table) { return replicate(table, capacity, spare); });
    // Tables that may not be split must be packed, largest first.
    std::ranges::stable_sort(tables_, std::greater(), [&](const SizedTable& table) {
      return std::pair(sharding_ == Sharding::kTable && is_tight() ? 0 : table.lookups, table.rows);
    });
  }

  ShardingPlan plan() {
    Outcome best = pack(kNoCeiling);
    if (best.misfit != nullptr) {
      // Smaller tables then fill the gaps that the larger ones' places leave.
      std::ranges::stable_sort(tables_, std::greater(), &SizedTable::rows);
      best = pack(kNoCeiling);
    }
    if (best.misfit != nullptr) {
      refuse(*best.misfit, sharding_ == Sharding::kTable ? "does not fit whole on any rank"
                                                         : "does not fit beside the others");
    }
    if (sharding_ != Sharding::kAuto) return best.plan;

    double too_low = 0;
    for (const SizedTable& table : tables_)
      too_low += (table.lookups + table.vector_load) / static_cast<double>(room_.size());
    while (best.load > 1.01 * too_low) {
      const double ceiling = std::sqrt(best.load * too_low);
      if (Outcome tried = pack(ceiling); tried.misfit == nullptr) {
        best = std::move(tried);
      } else {
        too_low = ceiling;
      }
    }
    const Outcome looser = pack(best.load * kImbalanceForFewerVectors);
    const auto vectors = [](const ShardingPlan& plan) {
      return std::pair(plan.vectors_of_hosts(), plan.vectors_of_ranks());
    };
    return looser.misfit == nullptr && vectors(looser.plan) < vectors(best.plan) ? looser.plan
                                                                                 : best.plan;
  }

 private:
  struct Outcome {
    ShardingPlan plan;
    double load = 0;                     ///< Of the busiest rank.
    const SizedTable* misfit = nullptr;  ///< The table that found no room.
  };

  bool is_tight() const { return config_.total_rows() * row_bytes_ > std::ranges::min(budgets_); }

  /// `spare` is the memory that would be left over with no more replicas.
  bool replicate(const SizedTable& table, const BatchCapacity& capacity, int64_t& spare) {
    const int64_t bytes = table.rows * replica_bytes_;
    const bool fits = bytes <= std::ranges::min(room_);
    const int64_t extra = bytes * std::ssize(room_) - table.rows * row_bytes_;
    if (sharding_ == Sharding::kReplicate && !fits) refuse(table, "has no room on every rank");
    if (sharding_ != Sharding::kReplicate &&
        (sharding_ != Sharding::kAuto || table.rows > capacity.samples || !fits ||
         2 * extra > spare)) {
      return false;
    }
    spare -= extra;
    for (int64_t& room : room_) room -= bytes;
    return true;
  }

  Outcome pack(double ceiling) const {
    Packing packing(hosts_, room_, is_tight(), row_bytes_, sharding_);
    std::vector<Holders> by_table(config_.tables.size());
    for (const SizedTable& table : tables_) {
      by_table[table.number] = packing.place(table, ceiling);
      if (by_table[table.number].empty()) return {.misfit = &table};
    }
    ShardingPlan plan{.hosts = hosts_};
    for (const Lookup& lookup : config_.lookups) plan.holders.push_back(by_table[lookup.table]);
    return {std::move(plan), packing.highest_load()};
  }

  [[noreturn]] void refuse(const SizedTable& table, const char* cause) const {
    const auto [least, most] = std::ranges::minmax(budgets_);
    throw TablesDoNotFit(
        "Embedding table {} ({}) {}. The tables need {} with their optimiser state, and the {} "
        "ranks have {} for them, from {} to {} each. {}",
        quote(config_.tables[table.number].name), format_bytes(table.rows * row_bytes_), cause,
        format_bytes(config_.total_rows() * row_bytes_), budgets_.size(),
        format_bytes(std::reduce(budgets_.begin(), budgets_.end())), format_bytes(least),
        format_bytes(most),
        sharding_ == Sharding::kTable || sharding_ == Sharding::kReplicate
            ? "Use --sharding auto, which can split an embedding table by row."
            : "Use more ranks, or --fit spill.");
  }

  const TableGroup& config_;
  const std::vector<int64_t>& budgets_;
  Sharding sharding_;
  Hosts hosts_;
  int64_t row_bytes_;
  int64_t replica_bytes_;
  std::vector<int64_t> room_;       ///< That the replicas leave.
  std::vector<SizedTable> tables_;  ///< Those that are not replicated, in the order of packing.
};

}  // namespace

int count_hosts(const Hosts& hosts) {
  return hosts.empty() ? 0 : std::ranges::max(hosts) + 1;
}

Hosts hosts_in_order(int ranks, int ranks_per_host) {
  Hosts hosts(ranks);
  for (int rank = 0; rank < ranks; ++rank) hosts[rank] = rank / ranks_per_host;
  return hosts;
}

std::vector<Shard> ShardingPlan::replicated() const {
  std::vector<Shard> shards;
  for (int64_t lookup = 0; lookup < std::ssize(holders); ++lookup) {
    if (holders[lookup].empty()) shards.push_back({lookup});
  }
  return shards;
}

std::vector<Shard> ShardingPlan::owned_by(int rank) const {
  std::vector<Shard> shards;
  for (int64_t lookup = 0; lookup < std::ssize(holders); ++lookup) {
    const auto holder = std::ranges::lower_bound(holders[lookup], rank, {}, &Holder::rank);
    if (holder != holders[lookup].end() && holder->rank == rank)
      shards.push_back({lookup, holder->share});
  }
  return shards;
}

std::vector<std::vector<int64_t>> ShardingPlan::tables_by_host() const {
  std::vector<std::vector<int64_t>> tables(count_hosts(hosts));
  for (int64_t lookup = 0; lookup < std::ssize(holders); ++lookup) {
    for (const Holder& holder : holders[lookup]) {
      std::vector<int64_t>& own = tables[hosts[holder.rank]];
      if (own.empty() || own.back() != lookup) own.push_back(lookup);
    }
  }
  return tables;
}

int64_t ShardingPlan::vectors_of_ranks() const {
  int64_t vectors = 0;
  for (const Holders& of_table : holders) vectors += std::ssize(of_table);
  return vectors;
}

int64_t ShardingPlan::vectors_of_hosts() const {
  int64_t vectors = 0;
  for (const auto& tables : tables_by_host()) vectors += std::ssize(tables);
  return vectors;
}

int64_t bytes_per_row(const TableGroup& config, const Optimizer& optimizer) {
  return config.dim * size_of(config.row_type) + 4 * optimizer.state_width(config.dim) + 1;
}

int64_t bytes_per_replica(const TableGroup& config, const Optimizer& optimizer) {
  return bytes_per_row(config, optimizer) + 4 * (config.dim + 2);
}

ShardingPlan plan_sharding(const TableGroup& config, const Optimizer& optimizer,
                           const BatchCapacity& capacity, const std::vector<int64_t>& budgets,
                           Sharding sharding, const Hosts& hosts) {
  try {
    return Planner(config, optimizer, capacity, budgets, sharding, hosts).plan();
  } catch (const TablesDoNotFit&) {
    if (sharding != Sharding::kAuto) throw;
    // The slowest plan, but it has no replicas.
    return Planner(config, optimizer, capacity, budgets, Sharding::kRow, hosts).plan();
  }
}

}  // namespace hotrow
