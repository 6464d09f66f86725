#include "embedding/vector_legs.h"

#include <algorithm>

namespace hotrow {

std::vector<VectorLeg> vector_legs(const ShardingPlan& plan, int rank) {
  const Hosts& hosts = plan.hosts;
  const auto ranks = static_cast<int>(hosts.size());
  std::vector<std::vector<int>> members(count_hosts(hosts));
  std::vector<size_t> positions(ranks);
  for (int other = 0; other < ranks; ++other) {
    positions[other] = members[hosts[other]].size();
    members[hosts[other]].push_back(other);
  }
  const bool has_relays = members.size() > 1 && plan.vectors_of_hosts() < plan.vectors_of_ranks();
  const auto relay = [&](int host, int samples_rank) {
    if (!has_relays) return samples_rank;
    return members[host][positions[samples_rank] % members[host].size()];
  };

  VectorLeg first;
  first.tables_from.resize(ranks);
  for (int64_t table = 0; table < std::ssize(plan.holders); ++table) {
    for (const ShardingPlan::Holder& holder : plan.holders[table]) {
      if (!has_relays || hosts[holder.rank] == hosts[rank])
        first.tables_from[holder.rank].push_back(table);
    }
  }
  first.tables_sent = first.tables_from[rank];
  for (int other = 0; other < ranks; ++other) {
    first.departures.push_back({other, relay(hosts[rank], other)});
    if (first.departures.back().to == rank) first.arrivals.push_back(other);
  }
  std::ranges::stable_sort(first.departures, {}, &VectorLeg::Departure::to);
  if (!has_relays) return {first};

  VectorLeg second{.arrivals = {rank}};
  for (const int other : first.arrivals) second.departures.push_back({other, other});
  second.tables_from.resize(ranks);
  for (int host = 0; const std::vector<int64_t>& tables : plan.tables_by_host())
    second.tables_from[relay(host++, rank)] = tables;
  second.tables_sent = second.tables_from[rank];
  return {first, second};
}

}  // namespace hotrow
