#include "embedding/sharding_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

using Holders = std::vector<ShardingPlan::Holder>;

class Planner {
 public:
  Planner(const EmbeddingConfig& config, const Optimizer& optimizer, const BatchCapacity& capacity,
          const std::vector<int64_t>& budgets, Sharding sharding)
      : config_(config),
        capacity_(capacity),
        budgets_(budgets),
        sharding_(sharding),
        row_bytes_(bytes_per_row(config, optimizer)),
        replica_bytes_(bytes_per_replica(config, optimizer)),
        room_(budgets),
        load_(budgets.size()) {}

  ShardingPlan plan() {
    std::vector<int64_t> tables(config_.tables.size());
    std::iota(tables.begin(), tables.end(), 0);
    ShardingPlan plan{std::vector<Holders>(tables.size())};
    std::ranges::stable_sort(tables, {}, [&](int64_t table) { return rows(table); });
    int64_t spare = std::reduce(room_.begin(), room_.end()) - config_.total_rows() * row_bytes_;
    std::erase_if(tables, [&](int64_t table) { return replicate(table, spare); });

    for (const int64_t table : tables) fair_load_ += lookups(table) / std::ssize(room_);
    // Tables that may not be split must be packed, largest first.
    std::ranges::stable_sort(tables, std::greater(), [&](int64_t table) {
      return std::pair(sharding_ == Sharding::kTable && is_tight() ? 0 : lookups(table),
                       rows(table));
    });
    for (const int64_t table : tables) plan.holders[table] = place(table);
    return plan;
  }

 private:
  int64_t rows(int64_t table) const { return config_.tables[table].rows; }
  double lookups(int64_t table) const {
    return std::max<int64_t>(capacity_.longest_bags[table] * config_.tables[table].multi_hot_size,
                             1);
  }
  bool is_tight() const { return config_.total_rows() * row_bytes_ > std::ranges::min(budgets_); }

  /// `spare` is the memory that would be left over with no more replicas.
  bool replicate(int64_t table, int64_t& spare) {
    const int64_t bytes = rows(table) * replica_bytes_;
    const bool fits = bytes <= std::ranges::min(room_);
    const int64_t extra = bytes * std::ssize(room_) - rows(table) * row_bytes_;
    if (sharding_ == Sharding::kReplicate && !fits) refuse(table, "has no room on every rank");
    if (sharding_ != Sharding::kReplicate &&
        (sharding_ != Sharding::kAuto || rows(table) > capacity_.samples || !fits ||
         2 * extra > spare)) {
      return false;
    }
    spare -= extra;
    for (int64_t& room : room_) room -= bytes;
    return true;
  }

  Holders place(int64_t table) {
    std::vector<int> ranks(room_.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    // Free memory differs a little from run to run, so it breaks ties only where it matters.
    const bool tight = is_tight();
    std::ranges::stable_sort(ranks, {}, [&](int rank) {
      return std::pair(load_[rank], (tight ? 0 : budgets_[rank]) - room_[rank]);
    });

    int64_t parts = sharding_ == Sharding::kRow ? std::ssize(ranks) : 1;
    if (sharding_ == Sharding::kAuto && lookups(table) > fair_load_ &&
        rows(table) >= RowShare::kPlaces) {
      // Each part costs a vector in the exchange. Half a fair share leaves room to balance the
      // rest.
      parts = std::min<int64_t>(std::ssize(ranks), std::ceil(2 * lookups(table) / fair_load_));
    }
    if (parts == 1) {
      const auto rank =
          std::ranges::find_if(ranks, [&](int r) { return room_[r] >= rows(table) * row_bytes_; });
      if (rank != ranks.end()) return take(table, {{*rank, RowShare::kPlaces}});
      if (sharding_ == Sharding::kTable) refuse(table, "fits whole on no rank");
    }
    return take(table, deal_places(table, ranks, parts));
  }

  /// Evenly over the first `parts` ranks, as far as they have room. The rest go where most is left.
  std::map<int, uint32_t> deal_places(int64_t table, const std::vector<int>& ranks,
                                      int64_t parts) const {
    const int64_t place_bytes = RowShare{0, 1}.local_rows(rows(table)) * row_bytes_;
    std::vector<int64_t> room = room_;
    std::map<int, uint32_t> widths;
    for (uint32_t place = 0; place < RowShare::kPlaces; ++place) {
      int rank = ranks[place % parts];
      if (parts == 1 || room[rank] < place_bytes)
        rank = std::ranges::max_element(room) - room.begin();
      if (room[rank] < place_bytes) refuse(table, "does not fit beside the others");
      room[rank] -= place_bytes;
      ++widths[rank];
    }
    return widths;
  }

  Holders take(int64_t table, const std::map<int, uint32_t>& widths) {
    Holders holders;
    for (uint32_t first = 0; const auto& [rank, width] : widths) {
      const RowShare share{std::exchange(first, first + width), width};
      holders.push_back({rank, share});
      room_[rank] -= share.local_rows(rows(table)) * row_bytes_;
      load_[rank] += lookups(table) * width / RowShare::kPlaces;
    }
    return holders;
  }

  [[noreturn]] void refuse(int64_t table, const char* cause) const {
    const auto [least, most] = std::ranges::minmax(budgets_);
    throw TablesDoNotFit(
        "Table {} ({}) {}. The tables need {} with their optimiser state, and the {} ranks have {} "
        "for them, from {} to {} each. {}",
        quote(config_.tables[table].feature), format_bytes(rows(table) * row_bytes_), cause,
        format_bytes(config_.total_rows() * row_bytes_), budgets_.size(),
        format_bytes(std::reduce(budgets_.begin(), budgets_.end())), format_bytes(least),
        format_bytes(most),
        sharding_ == Sharding::kTable || sharding_ == Sharding::kReplicate
            ? "Use --sharding auto, which can split a table by row."
            : "Use more ranks, or --fit spill.");
  }

  const EmbeddingConfig& config_;
  const BatchCapacity& capacity_;
  const std::vector<int64_t>& budgets_;
  Sharding sharding_;
  int64_t row_bytes_;
  int64_t replica_bytes_;
  std::vector<int64_t> room_;
  std::vector<double> load_;  ///< Lookups for each sample of the global batch.
  double fair_load_ = 0;
};

}  // namespace

std::vector<Shard> ShardingPlan::replicated() const {
  std::vector<Shard> shards;
  for (int64_t table = 0; table < std::ssize(holders); ++table) {
    if (holders[table].empty()) shards.push_back({table});
  }
  return shards;
}

std::vector<Shard> ShardingPlan::owned_by(int rank) const {
  std::vector<Shard> shards;
  for (int64_t table = 0; table < std::ssize(holders); ++table) {
    const auto holder = std::ranges::find(holders[table], rank, &Holder::rank);
    if (holder != holders[table].end()) shards.push_back({table, holder->share});
  }
  return shards;
}

int64_t bytes_per_row(const EmbeddingConfig& config, const Optimizer& optimizer) {
  return config.dim * size_of(config.row_type) + 4 * optimizer.state_width(config.dim) + 1;
}

int64_t bytes_per_replica(const EmbeddingConfig& config, const Optimizer& optimizer) {
  return bytes_per_row(config, optimizer) + 4 * (config.dim + 2);
}

ShardingPlan plan_sharding(const EmbeddingConfig& config, const Optimizer& optimizer,
                           const BatchCapacity& capacity, const std::vector<int64_t>& budgets,
                           Sharding sharding) {
  return Planner(config, optimizer, capacity, budgets, sharding).plan();
}

}  // namespace hotrow
