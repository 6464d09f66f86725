#include "placement/placement_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "placement/traffic.h"

namespace hotrow {
namespace {

bool is_in_memory(const Path& directory) {
  struct statfs system{};
  return statfs(directory.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

}  // namespace

std::string describe_holders(const Placement& placement, int64_t table, const std::string& device) {
  if (!placement.is_shared)
    return (placement.spill.slots > 0 ? "hot rows on the " : "whole on the ") + device;
  const auto& holders = placement.plan.holders[table];
  if (holders.empty()) return "replicated";
  if (holders.size() == 1) return fmt::format("whole on rank {}", holders.front().rank);
  std::vector<std::string> parts;
  parts.reserve(holders.size());
  for (auto first = holders.begin(), last = first; first != holders.end(); first = ++last) {
    while (last + 1 != holders.end() && last[1].rank == last->rank + 1 &&
           last[1].share.width == first->share.width)
      ++last;
    const double percent = 100.0 * first->share.width / RowShare::kPlaces;
    if (last - first < 2) last = first;
    parts.push_back(fmt::format(
        "{:.{}f}% on {}", percent, percent < 5 ? 1 : 0,
        first == last ? fmt::format("rank {}", first->rank)
                      : fmt::format("each of ranks {} to {}", first->rank, last->rank)));
  }
  return fmt::format("split by row: {}", fmt::join(parts, ", "));
}

std::string describe_spill(const EmbeddingConfig& tables, const Optimizer& optimizer,
                           const Placement& placement, const std::string& device) {
  const SpillPlan& spill = placement.spill;
  const int64_t row_bytes = bytes_per_row(tables, optimizer);
  const int64_t most_bytes = spill.most_bytes(row_bytes);
  return fmt::format("{} of {} rows stay on the {} in {}, and other changed ones go to {}",
                     format_count(spill.slots), format_count(own_rows(tables, placement)),
                     device == "cpu" ? "CPU" : "GPU", format_bytes(spill.slots * row_bytes),
                     spill.to_host_memory
                         ? fmt::format("up to {} of host memory", format_bytes(most_bytes))
                         : fmt::format("a file of up to {} in {}", format_bytes(most_bytes),
                                       spill.directory.native()));
}

void announce_fit(Job& job, const Workspace& work, const Optimizer& optimizer,
                  const RankOptions& options, const std::string& device, Console& console) {
  const EmbeddingConfig& tables = work.model.config().embedding;
  const SpillPlan& spill = work.model.placement().spill;
  std::string own =
      spill.slots == 0 ? "" : describe_spill(tables, optimizer, work.model.placement(), device);
  if (spill.slots > 0 && !spill.to_host_memory && is_in_memory(spill.directory))
    own += ", which is itself in memory: give --spill_dir a disk";
  const std::vector<std::string> all = job.all_gather(own, "which ranks spill");
  const auto spills = [](const std::string& line) { return !line.empty(); };
  const auto first = std::ranges::find_if(all, spills);
  const std::string size =
      fmt::format("Tables: {} of {} rows{}", format_bytes(table_bytes(tables, optimizer)),
                  name_of(tables.row_type),
                  optimizer.kind == OptimizerKind::kSgd ? "" : " and optimiser state");
  if (first == all.end()) {
    console.say("{}, all resident (--fit {})", size, name_of(options.fit));
    if (options.spill_dir) console.say("Note: --spill_dir changes nothing: no rows spill.");
    return;
  }
  console.say("{}, which spill{} (--fit {}). Spilling changes no result.", size,
              job.is_alone() ? ""
                             : fmt::format(" on {} of {} ranks", std::ranges::count_if(all, spills),
                                           job.ranks()),
              name_of(options.fit));
  console.say("Spilling{}: {}",
              job.is_alone() ? "" : fmt::format(" on rank {}", first - all.begin()), *first);
}

std::optional<SpillFigures> report_spill(Job& job, const Workspace& work, int64_t steps,
                                         Console& console) {
  RowCache* cache = work.model.row_cache();
  SpillFigures total;
  for (const SpillFigures& rank :
       job.value_of_each(cache != nullptr ? cache->figures() : total, "the ranks' figures")) {
    total.resident_rows += rank.resident_rows;
    total.touched_rows += rank.touched_rows;
    total.used_rows += rank.used_rows;
    total.fetched_rows += rank.fetched_rows;
    total.written_rows += rank.written_rows;
    total.late_batches = std::max(total.late_batches, rank.late_batches);
    total.store_bytes += rank.store_bytes;
  }
  if (total.used_rows == 0) return std::nullopt;
  console.say(
      "Spilling: {} rows were touched, and {} spilled. Batches fetched {:.1f}% of their rows back.",
      format_count(total.touched_rows), format_bytes(total.store_bytes),
      100.0 * total.fetched_rows / total.used_rows);
  if (steps > 0 && 2 * total.late_batches > steps) {
    console.say(
        "Note: {} batches had to wait for the step before them. A --memory_budget that holds two "
        "batches' rows is faster.",
        format_count(total.late_batches));
  }
  return total;
}

void note_grown_buffers(Job& job, const Workspace& work, Console& console) {
  int64_t own = 0;
  for (const LoaderBuffers* buffers : {&work.training_batches, &work.evaluation_batches}) {
    for (const LoadedBatch& slot : buffers->slots) own = std::max(own, slot.device.growth());
  }
  const std::vector<int64_t> growth = job.value_of_each(own, "the ranks' figures");
  const auto most = std::ranges::max_element(growth);
  if (*most == 0) return;
  if (std::ranges::any_of(work.model.capacity().bags, &BagLengths::varies)) {
    // Lists often outgrow their plan by a little. This many ids take about 100 MiB.
    if (*most < 1 << 20) return;
    console.say(
        "Note: long lists came together in a batch, so its buffers grew by {} ids beyond the plan. "
        "If memory is short, lower --batch_size and --test_batch_size.",
        format_count(*most));
    return;
  }
  console.say(
      "Note: rank {} got more than its share of a split table's ids, as it does if a few ids are "
      "very common. Its buffers grew by {} ids for each batch. --sharding table splits no table.",
      most - growth.begin(), format_count(*most));
}

void print_plan(Job& job, const Workspace& work, const Optimizer& optimizer,
                const std::string& device, Console& console) {
  const EmbeddingConfig& embedding = work.model.config().embedding;
  const Placement& placement = work.model.placement();
  console.say("model.sparse_arch.embedding_bag_collection");
  for (int64_t number = 0; const TableConfig& table : embedding.tables) {
    console.say("t_{}: {} x {}, {} with its state, {} of {}, {}", printable(table.feature),
                format_count(table.rows), embedding.dim,
                format_bytes(table.rows * bytes_per_row(embedding, optimizer)),
                name_of(table.pooling), table.multi_hot_size,
                describe_holders(placement, number++, device));
  }
  if (!placement.is_shared) return;
  const double lookups = lookups_of(embedding, work.model.capacity(), placement.plan, job.rank());
  const std::string own =
      fmt::format("rank {}: {:.1f} lookups for each sample of the global batch; {}", job.rank(),
                  lookups, describe(work.pool.plan()));
  for (const std::string& line : job.gather(own, "the plan")) console.say("{}", line);
}

}  // namespace hotrow
