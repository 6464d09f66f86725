#include "plan/plan.h"

#include "inputs/criteo_inputs.h"
#include "inputs/host_parsing.h"
#include "options/option_table.h"
#include "options/presets.h"
#include "plan/imagined_devices.h"
#include "plan/placement_report.h"
#include "plan/run_setup.h"
#include "plan/shrink.h"

namespace hotrow {
namespace {

class RunPlanner {
 public:
  RunPlanner(const PlanOptions& options, Console& console)
      : options_(with_preset(options.train)),
        console_(console),
        devices_(ImaginedDevices::of(options, job_)),
        backend_(*devices_.device.backend),
        devices_are_real_(options.devices.empty()) {}

  RunPlan plan() {
    for (const std::string& note : devices_.device.notes) console_.say("Note: {}", note);
    settle_model();
    RunPlan plan{devices_.description, backend_.kind(), shape(settings_), settings_.global_batch};
    plan.layout = lay_out(plan.shape, options_.ranks, devices_.memory);
    plan.traffic = Traffic::of(backend_, plan.shape, plan.layout.ranks.front().placement,
                               ceil_div(plan.global_batch, ranks()));
    if (devices_are_real_) check_disk(plan.layout);
    if (!plan.layout.refusal.empty()) add_ways_to_run(plan);
    if (!plan.layout.is_resident() && plan.layout.table_room > 0) add_ways_to_be_resident(plan);
    return plan;
  }

 private:
  int ranks() const { return static_cast<int>(devices_.memory.size()); }

  void settle_model() {
    // With sizes, and files that are not there yet, the data is taken to be Criteo's.
    const bool is_sized =
        options_.model.num_embeddings || options_.model.num_embeddings_per_feature;
    const bool has_data = !is_sized || has_files();
    TrainOptions options = options_;
    if (!has_data) {
      console_.say(
          "Note: the data is not there, so this plan is for Criteo's columns, with "
          "--multi_hot_sizes as its bags.");
      options.data = {};
    }
    RunSetup& setup = setup_.emplace(std::move(options), ranks(), job_, console_);
    Settings& settings = setup.settings;
    const bool counts_ids =
        settings.fits_vocabularies || (settings.extends_vocabularies && !setup.start.state);
    if (counts_ids || setup.table) {
      console_.say("The data decides this model's sizes, so the plan reads it.");
      setup.open_data();
    } else if (!settings.data.is_random() && is_prepared_criteo(settings.data)) {
      setup.open_data();
    } else {
      setup.skip_data();
    }
    settings.data = options_.data;
    const IdMap ids =
        setup.choose_tables(counts_ids ? setup.inputs->splits.train.get() : nullptr, backend_,
                            [&] { return room(shape(settings), settings.ranks, devices_.memory); });
    settings_ = settings;
    if (ids.has_vocabularies())
      vocabulary_bytes_ = settings_.model.embedding.total_rows() * IdMap::kBytesPerId;
    if (!setup.inputs || !setup.inputs->statistics) return;
    vocabulary_bytes_ += setup.inputs->statistics->bytes();
    options_.ranks = settings_.ranks;  // Their part of the budget is gone.
  }

  bool has_files() const {
    const DataOptions& data = options_.data;
    for (const auto& path : {data.npy_directory, data.npz_directory, data.binary_path}) {
      if (path) return is_remote(path->native()) || std::filesystem::exists(*path);
    }
    if (std::ranges::any_of(data.train, is_remote)) return true;
    try {
      expand_criteo_paths(data.train);
      return true;
    } catch (const DataError&) {
      return false;
    }
  }

  WorkspaceShape shape(const Settings& settings) const {
    const Precision precision = devices_.device.precision;
    if (setup_->inputs) return shape_of(settings, precision, &*setup_->inputs, ranks());
    WorkspaceShape shape = shape_of(settings, precision);
    shape.config = settings.model;
    // Files of bags that are not there yet will have those of --multi_hot_sizes, ready made.
    auto& tables = shape.config.embedding.features;
    for (size_t i = 0; options_.data.npz_directory && i < tables.size(); ++i)
      shape.capacity.bags[i] = std::exchange(tables[i].multi_hot_size, 1);
    shape.capacity.samples =
        ceil_div(std::max(settings.global_batch, settings.global_test_batch), ranks());
    shape.most_steps =
        options_.init_from ? 0 : options_.loop.limit_train_batches.value_or(0) * settings.epochs;
    return shape;
  }

  TableRoom room(const WorkspaceShape& shape, const RankOptions& options,
                 const std::vector<RankMemory>& memory) const {
    std::vector<RankRoom> rooms;
    const Hosts hosts = devices_.hosts_of(memory);
    for (Placement roomy = roomy_placement(shape, options, 0, hosts); roomy.rank < roomy.ranks;
         ++roomy.rank)
      rooms.push_back(RankRoom::of(backend_, shape, options, roomy, memory[roomy.rank]));
    return {std::move(rooms), hosts, shape.capacity, options};
  }

  DeviceLayout lay_out(const WorkspaceShape& shape, const RankOptions& options,
                       const std::vector<RankMemory>& memory) const {
    const TableRoom tables = room(shape, options, memory);
    DeviceLayout layout{.table_room = tables.bytes()};
    std::vector<Placement> placements;
    try {
      for (Placement& placement : tables.place_all(backend_, shape))
        placements.push_back(with_spill_directory(std::move(placement), options_.data));
    } catch (const OptionError&) {
      throw;
    } catch (const Error& error) {
      layout.refusal = error.what();
      placements.assign(memory.size(),
                        roomy_placement(shape, options, 0, devices_.hosts_of(memory)));
      for (int rank = 0; Placement & placement : placements) placement.rank = rank++;
    }
    for (int rank = 0; const Placement& placement : placements) {
      MemoryPlan counted = Workspace::count(backend_, shape, placement);
      counted.host += vocabulary_bytes_;
      if (options_.output.collect_multi_hot_stats)
        counted.host += shape.config.embedding.total_rows() * int64_t{sizeof(double)};
      RankPlan& plan = layout.ranks.emplace_back(
          RankPlan{counted, Workspace::working_bytes(backend_, shape, placement),
                   memory[rank++].device, backend_.kind() == "cpu", placement});
      plan.spill_bytes = spill_bytes(shape.config, shape.training.optimizer, placement);
      for (size_t group = 0; const TableGroup& rows : tables_of(shape.config)) {
        const int64_t slots = placement.of(group).spill.slots;
        const int64_t ids = most_ids_per_batch(rows, shape.capacity, placement, group++);
        plan.batch_ids += ids;
        plan.holds_any_batch &= slots == 0 || slots >= ids;
      }
    }
    return layout;
  }

  void check_disk(const DeviceLayout& layout) const {
    int64_t bytes = 0;
    for (const RankPlan& rank : layout.ranks)
      bytes += rank.placement.of(0).spill.to_host_memory ? 0 : rank.spill_bytes;
    if (bytes == 0) return;
    const Path directory = options_.ranks.spill_dir.value_or(cache_directory(options_.data));
    std::error_code error;
    const auto free = static_cast<int64_t>(std::filesystem::space(directory, error).available);
    if (error) {
      console_.say("Note: embedding rows cannot spill to {}: {}. Choose another --spill_dir.",
                   directory.native(), error.message());
    } else if (free < bytes) {
      console_.say(
          "Note: {} has {} free. That is too little if the run touches most embedding rows.",
          directory.native(), format_bytes(free));
    }
  }

  void add_ways_to_run(RunPlan& plan) const {
    const auto add = [&](const std::string& flags, const WorkspaceShape& shape,
                         const RankOptions& options, const char* cost) {
      const DeviceLayout layout = lay_out(shape, options, devices_.memory);
      if (layout.refusal.empty())
        plan.remedies.push_back({flags, layout.table_bytes(), true, cost});
      return layout.refusal.empty();
    };
    RankOptions changed = options_.ranks;
    changed.sharding = Sharding::kTable;
    if (ranks() > 1)
      add("--sharding table", plan.shape, changed,
          "the vectors of small embedding tables are also sent between ranks");
    changed = options_.ranks;
    changed.memory_budget.reset();
    if (add("no --memory_budget", plan.shape, changed, "the embedding tables take all free memory"))
      return;
    changed = options_.ranks;
    changed.fsdp = true;
    if (ranks() > 1) add("--fsdp", plan.shape, changed, "dense weights are gathered for each step");
    for (WorkspaceShape smaller = plan.shape; (smaller.capacity.samples /= 2) > 0;) {
      if (add(fmt::format("--batch_size {0} --test_batch_size {0}", smaller.capacity.samples),
              smaller, options_.ranks,
              "more and noisier steps, which may need a lower learning rate"))
        return;
    }
  }

  void add_ways_to_be_resident(RunPlan& plan) const {
    const TableRoom tables = room(plan.shape, options_.ranks, devices_.memory);
    const auto add = [&](const std::string& flags, const Settings& settings,
                         const std::string& cost) {
      plan.remedies.push_back({flags, table_bytes(settings.model, settings.optimizer),
                               tables.holds(settings.model, settings.optimizer), cost});
    };
    if (tables.holds(settings_.model, settings_.optimizer))
      return add(
          "--fit auto", settings_,
          "embedding tables are sharded differently, which changes results only by rounding");
    if (plan.layout.refusal.empty()) {
      const bool is_sure = std::ranges::all_of(plan.layout.ranks, &RankPlan::holds_any_batch);
      plan.remedies.push_back({"--fit spill", plan.layout.table_bytes(), is_sure,
                               is_sure ? "the same result, but slower the more often batches need "
                                         "embedding rows that have spilled"
                                       : "works only if a batch's ids repeat enough"});
    }
    add_more_devices(plan);
    const bool can_narrow = settings_.model.embedding.row_type == NumberType::kFloat32;
    const bool has_large_state = settings_.optimizer.state_width(settings_.model.embedding.dim) > 1;
    Settings narrow = settings_;
    narrow.model.embedding.row_type = NumberType::kBFloat16;
    if (can_narrow)
      add("--embedding_dtype bf16", narrow,
          "embedding rows keep 8 bits of precision, rounded without bias");
    Settings rowwise = settings_;
    narrow.optimizer.kind = rowwise.optimizer.kind = OptimizerKind::kRowwiseAdagrad;
    if (has_large_state)
      add("--optimizer rowwise_adagrad", rowwise,
          "the weights of an embedding row share one step size");
    if (can_narrow && has_large_state)
      add("--embedding_dtype bf16 --optimizer rowwise_adagrad", narrow, "both of the costs above");
    if (options_.ranks.fit == Fit::kShrink || options_.init_from) return;

    const Shrinker shrinker(settings_, tables, backend_.kind() == "cpu");
    Settings shrunk = settings_;
    const bool cuts = !shrinker.can_keep(shrunk.table_rows());
    if (cuts) shrunk.set_table_rows(shrinker.capped(shrunk.table_rows()));
    std::string picked = shrinker.choose_format(shrunk);
    if (cuts) {
      picked +=
          fmt::format("{}rows for the {} commonest ids only, of {}", picked.empty() ? "" : ", and ",
                      format_count(shrunk.model.embedding.total_rows()),
                      format_count(settings_.model.embedding.total_rows()));
    }
    add("--fit shrink", shrunk, "picks " + picked);
  }

  void add_more_devices(RunPlan& plan) const {
    constexpr int64_t kMostTried = 256;
    // This machine's CPU ranks would only divide its memory further.
    if (devices_.share_memory && !options_.ranks.memory_budget) return;
    const int64_t needed = table_bytes(settings_.model, settings_.optimizer);
    const int64_t each = room(plan.shape, options_.ranks, devices_.like_the_largest(1)).bytes();
    const int64_t fewest = std::max<int64_t>(std::ssize(devices_.memory), 2);
    for (int64_t count = std::max(ceil_div(needed, std::max<int64_t>(each, 1)), fewest);
         count <= kMostTried; count += 1 + count / 16) {
      const TableRoom more =
          room(plan.shape, options_.ranks, devices_.like_the_largest(static_cast<int>(count)));
      if (!more.holds(settings_.model, settings_.optimizer)) continue;
      return plan.remedies.push_back(
          {fmt::format("{} ranks like the largest", count), needed, true,
           "more hardware, and a larger global batch unless --batch_size falls"});
    }
  }

  TrainOptions options_;
  Console& console_;
  Job job_;
  ImaginedDevices devices_;
  Backend& backend_;
  bool devices_are_real_;
  Settings settings_;
  std::optional<RunSetup> setup_;
  int64_t vocabulary_bytes_ = 0;  ///< With those of the id statistics.
};

}  // namespace

void add_plan_options(OptionTable& table, PlanOptions& options) {
  table.group("Plan");
  table.add("devices", "SIZES",
            "Plan for GPUs with this much memory, such as 8x24GiB or 24GiB,16GiB. With --device "
            "cpu, the sizes are those of hosts [this machine]",
            [&options](const std::string& text) { options.devices = parse_devices(text); });
  table.add("ranks_per_host", "N",
            "The number of ranks on each host, which decides the traffic between hosts [all; with "
            "--device cpu and --devices: 1]",
            [&options](const std::string& text) {
              options.ranks_per_host = static_cast<int>(
                  parse_number("ranks_per_host", text, Range<int64_t>{1, kMostPlannedDevices}));
            });
  table.flag("json", options.json, "Print the plan as JSON");
  add_train_options(table, options.train);
}

bool DeviceLayout::is_resident() const {
  return refusal.empty() && std::ranges::all_of(ranks, [](const RankPlan& rank) {
           return rank.placement.cached_rows() == 0;
         });
}

int64_t DeviceLayout::table_bytes() const {
  int64_t bytes = 0;
  for (const RankPlan& rank : ranks) bytes += rank.memory.tables();
  return bytes;
}

RunPlan plan_run(const PlanOptions& options, Console& console) {
  return RunPlanner(options, console).plan();
}

}  // namespace hotrow
