#include "plan/placement_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "plan/traffic.h"

namespace hotrow {
namespace {

bool is_in_memory(const Path& directory) {
  struct statfs system{};
  return statfs(directory.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

/// All groups that spill do so to one kind of place.
const SpillPlan& first_spill(const Placement& placement) {
  return std::ranges::find_if(placement.groups,
                              [](const auto& group) { return group.spill.slots > 0; })
      ->spill;
}

std::string describe_holders(const GroupPlacement& group, int64_t lookup,
                             const std::string& device) {
  if (group.plan.holders.empty())
    return (group.spill.slots > 0 ? "hot rows on the " : "whole on the ") + device;
  const auto& holders = group.plan.holders[lookup];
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

}  // namespace

std::vector<PlacedTable> list_tables(const ModelConfig& model, const Optimizer& optimizer,
                                     const Placement& placement, const std::string& device) {
  std::vector<PlacedTable> listed;
  for (size_t group = 0; const TableGroup& tables : tables_of(model)) {
    for (const auto& [lookup, share] : one_for_each_table(tables, whole_tables(tables))) {
      const Table& table = tables.table_of(lookup);
      listed.push_back({table, tables.dim, tables.lookups[lookup],
                        table.rows * bytes_per_row(tables, optimizer),
                        describe_holders(placement.of(group), lookup, device)});
    }
    ++group;
  }
  return listed;
}

int64_t spill_bytes(const ModelConfig& model, const Optimizer& optimizer,
                    const Placement& placement) {
  int64_t bytes = 0;
  for (size_t group = 0; const TableGroup& tables : tables_of(model))
    bytes += placement.of(group++).spill.most_bytes(bytes_per_row(tables, optimizer));
  return bytes;
}

std::string describe_spill(const ModelConfig& model, const Optimizer& optimizer,
                           const Placement& placement, const std::string& device) {
  int64_t rows = 0;
  int64_t cached_bytes = 0;
  for (size_t group = 0; const TableGroup& tables : tables_of(model)) {
    rows += own_rows(tables, placement, group);
    cached_bytes += placement.of(group++).spill.slots * bytes_per_row(tables, optimizer);
  }
  const SpillPlan& spill = first_spill(placement);
  const int64_t most_bytes = spill_bytes(model, optimizer, placement);
  return fmt::format(
      "{} of {} rows stay on the {} in {}, and other rows that training changes go to {}",
      format_count(placement.cached_rows()), format_count(rows), device == "cpu" ? "CPU" : "GPU",
      format_bytes(cached_bytes),
      spill.to_host_memory ? fmt::format("up to {} of host memory", format_bytes(most_bytes))
                           : fmt::format("a file of up to {} in {}", format_bytes(most_bytes),
                                         spill.directory.native()));
}

void announce_fit(Job& job, const Workspace& work, const Optimizer& optimizer,
                  const RankOptions& options, const std::string& device, Console& console) {
  const ModelConfig& model = work.model.config();
  std::string own;
  if (const Placement& placement = work.model.placement(); placement.cached_rows() > 0) {
    own = describe_spill(model, optimizer, placement, device);
    if (const SpillPlan& spill = first_spill(placement);
        !spill.to_host_memory && is_in_memory(spill.directory))
      own += ", which is itself in memory: give --spill_dir a disk";
  }
  const std::vector<std::string> all = job.all_gather(own, "which ranks spill");
  const auto spills = [](const std::string& line) { return !line.empty(); };
  const auto first = std::ranges::find_if(all, spills);
  const std::string size =
      fmt::format("Tables: {} of {} rows{}", format_bytes(table_bytes(model, optimizer)),
                  name_of(model.embedding.row_type),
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
  std::vector<SpillFigures> parts;
  for (const GroupTables& group : work.model.groups()) {
    RowCache* cache = group.own().cache();
    std::ranges::copy(job.value_of_each(cache != nullptr ? cache->figures() : SpillFigures{},
                                        "the ranks' figures"),
                      std::back_inserter(parts));
  }
  SpillFigures total;
  for (const SpillFigures& rank : parts) {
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
      "Spilling: {} embedding rows were touched, and {} spilled. Batches had to fetch {:.1f}% of "
      "their rows back.",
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
      "Note: rank {} got more than its share of the ids of an embedding table that is split by "
      "row, as it does if a few ids are very common. Its buffers grew by {} ids for each batch. "
      "Use --sharding table to keep each table whole.",
      most - growth.begin(), format_count(*most));
}

void print_plan(Job& job, const Workspace& work, const Optimizer& optimizer,
                const std::string& device, Console& console) {
  const Placement& placement = work.model.placement();
  console.say("model.sparse_arch.embedding_bag_collection");
  for (const auto& [table, dim, lookup, bytes, place] :
       list_tables(work.model.config(), optimizer, placement, device)) {
    console.say("t_{}: {} x {}, {} with its state, {} of {}, {}", printable(table.name),
                format_count(table.rows), dim, format_bytes(bytes), name_of(lookup.pooling),
                lookup.multi_hot_size, place);
  }
  if (!placement.is_shared) return;
  const double lookups = lookups_of(work.model, job.rank());
  const std::string own =
      fmt::format("rank {}: {:.1f} lookups for each sample of the global batch; {}", job.rank(),
                  lookups, describe(work.pool.plan()));
  for (const std::string& line : job.gather(own, "the plan")) console.say("{}", line);
}

}  // namespace hotrow
