#include "plan/plan_report.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "plan/placement_report.h"

namespace hotrow {
namespace {

using Cells = std::vector<std::string>;

/// The first and last columns are words, and those between are figures.
std::string align_columns(const std::vector<Cells>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Cells& row : rows) {
    text += fmt::format("\n{:<{}}", row.front(), widths.front());
    for (size_t i = 1; i + 1 < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
    if (!row.back().empty()) text += "  " + row.back();
  }
  return text + "\n";
}

std::vector<PlacedTable> tables_in(const RunPlan& plan) {
  return list_tables(plan.shape.config, plan.shape.training.optimizer,
                     plan.layout.ranks.front().placement, plan.device_kind);
}

const char* outcome_of(const DeviceLayout& layout) {
  if (!layout.refusal.empty()) return "refused";
  return layout.is_resident() ? "resident" : "spill";
}

std::string describe_tables(const RunPlan& plan) {
  std::vector<Cells> rows = {{"Table", "Rows", "Memory", "Place"}};
  int64_t all_rows = 0;
  for (const PlacedTable& placed : tables_in(plan)) {
    rows.push_back({printable(placed.table.name), format_count(placed.table.rows),
                    format_bytes(placed.bytes), placed.place});
    all_rows += placed.table.rows;
  }
  rows.push_back({"all", format_count(all_rows),
                  format_bytes(table_bytes(plan.shape.config, plan.shape.training.optimizer)), ""});
  return align_columns(rows);
}

std::string list_ranks(const RunPlan& plan) {
  std::vector<Cells> rows = {{"Rank", "Tables", "Dense", "Batches", "Other", "Total", "Free", ""}};
  for (int number = 0; const RankPlan& rank : plan.layout.ranks) {
    const MemoryPlan& memory = rank.memory;
    rows.push_back({std::to_string(number++), format_bytes(memory.tables()),
                    format_bytes(memory.dense()), format_bytes(memory.activations + memory.batches),
                    format_bytes(rank.total() - memory.total()), format_bytes(rank.total()),
                    format_bytes(rank.available),
                    rank.spill_bytes > 0 ? "spills up to " + format_bytes(rank.spill_bytes) : ""});
  }
  return align_columns(rows);
}

std::string describe_traffic(const RunPlan& plan) {
  const Placement& placement = plan.layout.ranks.front().placement;
  if (!placement.is_shared) return "";
  const int hosts = count_hosts(placement.of(0).plan.hosts);
  const auto row = [](const std::string& name, const Traffic::Amount& amount) -> Cells {
    return {name, fmt::format("{:.1f}", amount.ids), fmt::format("{:.1f}", amount.vectors),
            format_bytes(std::llround(amount.bytes)), ""};
  };
  std::vector<Cells> rows = {{"Traffic for each sample", "Ids", "Vectors", "Bytes", ""},
                             row("between ranks", plan.traffic.between_ranks)};
  if (hosts > 1)
    rows.push_back(row(fmt::format("between the {} hosts", hosts), plan.traffic.between_hosts));
  return align_columns(rows) +
         "Each embedding vector's gradient is sent back. The bytes include those, and the "
         "all-reduce of gradients.\n";
}

std::string verdict_of(const RunPlan& plan) {
  const DeviceLayout& layout = plan.layout;
  if (!layout.refusal.empty())
    return "It does not fit, and a run would be refused: " + layout.refusal;
  const ModelConfig& tables = plan.shape.config;
  const Optimizer& optimizer = plan.shape.training.optimizer;
  const std::string sizes =
      fmt::format("the embedding tables need {}, and there is room for {}",
                  format_bytes(table_bytes(tables, optimizer)), format_bytes(layout.table_room));
  if (layout.is_resident()) return fmt::format("It fits, with all rows resident: {}.", sizes);
  const Placement& first = std::ranges::find_if(layout.ranks, [](const RankPlan& rank) {
                             return rank.placement.cached_rows() > 0;
                           })->placement;
  std::string text =
      fmt::format("It fits only by spilling, which a run would do: {}.\nOn rank {}, {}.", sizes,
                  first.rank, describe_spill(tables, optimizer, first, plan.device_kind));
  int64_t spilled = 0;
  for (const RankPlan& rank : layout.ranks) spilled += rank.spill_bytes;
  if (layout.ranks.size() > 1)
    text += fmt::format(" All ranks together spill up to {}.", format_bytes(spilled));
  const auto tight = std::ranges::find_if_not(layout.ranks, &RankPlan::holds_any_batch);
  if (tight == layout.ranks.end()) return text;
  return text + fmt::format(
                    "\nThat may not be enough: a batch has up to {} ids on rank {}, and the run "
                    "stops if more than {} of them differ.",
                    format_count(tight->batch_ids), tight->placement.rank,
                    format_count(tight->placement.cached_rows()));
}

}  // namespace

std::string plan_to_text(const RunPlan& plan) {
  const TrainingConfig& training = plan.shape.training;
  std::string text = fmt::format(
      "Plan for {}: {} matmuls, {} embeddings, {}, batches of {} over all ranks\n", plan.devices,
      name_of(training.precision), name_of(plan.shape.config.embedding.row_type),
      name_of(training.optimizer.kind), format_count(plan.global_batch));
  text +=
      describe_tables(plan) + list_ranks(plan) + describe_traffic(plan) + "\n" + verdict_of(plan);
  if (plan.remedies.empty()) return text;
  std::vector<Cells> rows = {{"With", "Tables", "Fits", "Cost"}};
  for (const Remedy& remedy : plan.remedies)
    rows.push_back({remedy.options, format_bytes(remedy.table_bytes), remedy.fits ? "yes" : "no",
                    remedy.cost});
  text += "\n" + align_columns(rows);
  text.pop_back();
  return text;
}

std::string plan_to_json(const RunPlan& plan) {
  using Json = nlohmann::ordered_json;
  Json json = {{"outcome", outcome_of(plan.layout)},
               {"refusal", plan.layout.refusal},
               {"tables", Json::array()},
               {"ranks", Json::array()},
               {"remedies", Json::array()}};
  const auto& [between_ranks, between_hosts, summed_bytes, by_rank] = plan.traffic;
  json["traffic_per_sample"] = {{"ids", between_ranks.ids},
                                {"vectors", between_ranks.vectors},
                                {"bytes", between_ranks.bytes},
                                {"ids_between_hosts", between_hosts.ids},
                                {"vectors_between_hosts", between_hosts.vectors},
                                {"bytes_between_hosts", between_hosts.bytes}};
  json["summed_bytes_per_step"] = summed_bytes;
  for (const PlacedTable& placed : tables_in(plan)) {
    json["tables"].push_back({{"feature", placed.table.name},
                              {"rows", placed.table.rows},
                              {"bytes", placed.bytes},
                              {"place", placed.place}});
  }
  for (const RankPlan& rank : plan.layout.ranks) {
    const Traffic::OfRank& own = by_rank[rank.placement.rank];
    json["ranks"].push_back({{"table_bytes", rank.memory.tables()},
                             {"planned_bytes", rank.memory.total()},
                             {"host_bytes", rank.memory.host},
                             {"total_bytes", rank.total()},
                             {"free_bytes", rank.available},
                             {"spills", rank.placement.cached_rows() > 0},
                             {"spill_bytes", rank.spill_bytes},
                             {"holds_any_batch", rank.holds_any_batch},
                             {"host", own.host},
                             {"lookups_per_sample", own.lookups},
                             {"vectors_inside_host", own.vectors_inside_host},
                             {"vectors_to_other_hosts", own.vectors_to_other_hosts}});
  }
  for (const Remedy& remedy : plan.remedies) {
    json["remedies"].push_back({{"options", remedy.options},
                                {"table_bytes", remedy.table_bytes},
                                {"fits", remedy.fits},
                                {"cost", remedy.cost}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace hotrow
