#include "plan/sharding.h"

#include <ranges>

#include "base/host_memory.h"

namespace hotrow {

int64_t memory_of_rank(const Backend& backend, const Job& job) {
  return backend.free_bytes() / (backend.identity().empty() ? std::ssize(job.neighbours()) : 1);
}

TableRoom measure_room(Job& job, Backend& backend, const WorkspaceShape& shape,
                       const RankOptions& options, int64_t available) {
  const RankMemory memory{available, available_host_memory() / std::ssize(job.neighbours())};
  const RankRoom own = RankRoom::of(
      backend, shape, options, roomy_placement(shape, options, job.rank(), job.hosts()), memory);
  return {job.value_of_each(own, "the ranks' free memory"), job.hosts(), shape.capacity, options};
}

Placement place_model(Job& job, Backend& backend, const WorkspaceShape& shape,
                      const RankOptions& options, int64_t available) {
  return measure_room(job, backend, shape, options, available).place(backend, shape, job.rank());
}

int64_t batch_that_surely_fits(Job& job, const Workspace& work) {
  const Model& model = work.model;
  const auto fits = [&](int64_t samples) {
    return std::ranges::all_of(model.groups(), [&](const GroupTables& group) {
      const EmbeddingTables& own = group.own();
      const BatchCapacity batch = own.config().capacity_for({samples, model.capacity().bags});
      return own.cache() == nullptr ||
             most_ids(own.config(), batch, own.shards()) <= own.slot_map().slots();
    });
  };
  const auto sizes = std::views::iota(int64_t{1}, model.capacity().samples * job.ranks() + 1);
  const auto samples =
      std::max<int64_t>(std::ranges::partition_point(sizes, fits) - sizes.begin(), 1);
  return std::ranges::min(job.value_of_each(samples, "the ranks' room"));
}

}  // namespace hotrow
