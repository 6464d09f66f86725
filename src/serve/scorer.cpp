#include "serve/scorer.h"

#include "base/text.h"
#include "features/events/event_files.h"
#include "inputs/host_parsing.h"
#include "inputs/table_inputs.h"
#include "model/networks/networks.h"
#include "options/option_table.h"

namespace hotrow {
namespace {

DeviceOptions with_precision_of(const Manifest& manifest, DeviceOptions options) {
  // Items' scores lie so close together that 16 bits would change their order.
  if (manifest.model.predicts_next_item() && !options.precision)
    options.precision = Precision::kFp32;
  const auto trained = manifest.training.find("precision");
  if (options.precision || trained == manifest.training.end()) return options;
  options.precision = from_name<Precision>(trained->second);
  if (options.precision == Precision::kTf32) {
    options.precision = Precision::kFp32;
    options.allow_tf32 = true;
  }
  return options;
}

IdMap ids_of(const StartingPoint& saved) {
  if (auto vocabularies = saved.vocabularies()) return std::move(*vocabularies);
  std::vector<int64_t> rows;
  for (const FeatureConfig& table : saved.manifest()->model.embedding.features)
    rows.push_back(table.rows);
  return saved.manifest()->model.embedding.sharing_tables(IdMap::modulo(std::move(rows)));
}

/// Lists start with room for one id each, which grows with the data.
BatchCapacity full_capacity(const Manifest& manifest) {
  BatchCapacity capacity{Scorer::kBatchRows,
                         std::vector<BagLengths>(manifest.schema.sparse.size(), 1)};
  for (size_t feature = 0; BagLengths & bags : capacity.bags) {
    if (manifest.columns) bags = bag_length(manifest.columns->used[feature]);
    if (!manifest.bag_sizes.empty()) bags = manifest.bag_sizes[feature];
    ++feature;
  }
  return capacity;
}

/// The features of the rows [first, end), without their labels.
Batch features_of_rows(const Batch& batch, int64_t first, int64_t end) {
  const int64_t width = std::ssize(batch.dense) / batch.rows;
  Batch part{.rows = end - first,
             .dense = {batch.dense.begin() + first * width, batch.dense.begin() + end * width},
             .offsets = {0},
             .choice = {batch.choice.catalogue}};
  for (int64_t start = 0; start + 1 < std::ssize(batch.offsets); start += batch.rows) {
    for (int64_t bag = start + first; bag < start + end; ++bag) {
      part.ids.insert(part.ids.end(), batch.ids.begin() + batch.offsets[bag],
                      batch.ids.begin() + batch.offsets[bag + 1]);
      part.offsets.push_back(part.ids.size());
    }
  }
  return part;
}

}  // namespace

void add_scorer_options(OptionTable& table, ScorerOptions& options) {
  add_device_options(table, options.device);
  add_memory_options(table, options.memory);
  table.flag("map_rows", options.map_rows,
             "Memory-map the embedding tables instead of loading them, so that a model of any size "
             "opens at once. The scores are the same");
  table.group("Event logs");
  table.paths(
      "events", options.events,
      "Files of events since training, which are added to the users' saved histories [none]");
  table.paths(
      "user_data", options.users,
      "A file of user features, whose rows add to or replace those saved with the model [none]");
  table.paths(
      "item_data", options.items,
      "A file of item features, whose rows add to or replace those saved with the model [none]");
}

Scorer::Scorer(const Path& model, const ScorerOptions& options, bool outlives_files)
    : saved_(StartingPoint::of_model(model, !options.map_rows, options.keeps_update_state)),
      device_(open_device(with_precision_of(manifest(), options.device), job_)),
      ids_(ids_of(saved_)),
      maps_rows_(options.map_rows),
      capacity_(full_capacity(manifest())),
      notes_(device_.notes),
      pool_(*device_.backend, MemoryPool::kAllocate) {
  if (!saved_.edits().empty()) notes_.push_back(saved_.edits());
  open_events(options);
  if (outlives_files) saved_.detach();
  plan_memory(options);
  saved_weights_.emplace(saved_.files(), manifest(), maps_rows_ && !options.map_rows);
  weights_ = make_weights(pool_);
  const auto stream = device_.backend->make_stream(StreamRole::kCompute, device_.precision);
  weights_->initialize(*stream, manifest().seed);
  saved_.load_into(*weights_, *stream);
  stream->wait();
}

void Scorer::open_events(const ScorerOptions& options) {
  const Columns columns = manifest().columns.value_or(Columns{});
  BadRows bad_rows;
  const TableParsing parsing{.cache_dir = cache_directory({}),
                             .bad_rows = bad_rows,
                             .note = [&](const std::string& note) { notes_.push_back(note); }};
  events_ = with_side_tables(
      saved_.event_data(),
      {table_sources(options.users, options.frames), table_sources(options.items, options.frames)},
      columns, parsing);
  if (options.events.empty()) return;
  if (!columns.keeps_events())
    throw OptionError(
        "--events is for a model that was trained with --history or --task next_item. Leave it "
        "out.");
  const auto texts =
      std::make_shared<IdTexts>(events_.user_texts ? *events_.user_texts : IdTexts());
  const EventLog later =
      read_events(table_sources(options.events, options.frames), columns, parsing, *texts);
  int64_t known_users = 0, earlier_users = 0;
  later.for_each_user([&](std::span<const Event> own) {
    const std::span<const Event> saved = events_.events.of(own.front().user);
    known_users += saved.empty() ? 0 : 1;
    earlier_users += !saved.empty() && own.back().time < saved.back().time ? 1 : 0;
  });
  if (2 * earlier_users > known_users) {
    notes_.push_back(fmt::format(
        "for {} of the {} users that the model knows, all --events come before their last saved "
        "event. Check that {} continues from the times in the training data, in the same unit.",
        format_count(earlier_users), format_count(known_users), quote(columns.time)));
  }
  events_.events = EventLog(events_.events.merged(later, parsing.cache_dir));
  events_.user_texts = texts;
}

const IdValues* Scorer::id_values() const {
  if (manifest().id_values_file.empty()) return nullptr;
  std::call_once(id_values_read_, [&] {
    const HeldFile& file = saved_.files().at(manifest().id_values_file);
    file.require_unchanged();
    id_values_.emplace(file.tensors());
  });
  return &*id_values_;
}

Placement Scorer::placement() const {
  Placement placement;
  const size_t groups = maps_rows_ ? tables_of(manifest().model).size() : 0;
  for (size_t group = 0; group < groups; ++group) {
    placement.groups.push_back({.source = [this, group](int64_t table, int64_t row, std::byte* to) {
      saved_weights_->copy_row(group, table, row, to);
    }});
  }
  return placement;
}

std::unique_ptr<Weights> Scorer::make_weights(MemoryPool& pool) const {
  const ModelConfig& model = manifest().model;
  return std::make_unique<Weights>(pool, model, describe_network(model),
                                   storage_type(device_.precision), std::nullopt, placement());
}

MemoryPlan Scorer::count_memory() const {
  MemoryPool pool(*device_.backend, MemoryPool::kCountOnly);
  const auto weights = make_weights(pool);
  const Network network(pool, *weights, capacity_, false);
  const DeviceBatch batch(pool, *weights, capacity_);
  return pool.plan();
}

void Scorer::plan_memory(const ScorerOptions& options) {
  const int64_t available = device_.backend->free_bytes();
  const auto fit_batch = [&] {
    // A wide model may have been trained in small batches because no others fit.
    constexpr int64_t kMostBatchBytes = int64_t{512} << 20;
    for (;; capacity_.samples /= 2) {
      const MemoryPlan plan = count_memory();
      const int64_t room = std::min(kMostBatchBytes, (available - plan.dense()) / 4);
      if (plan.activations + plan.batches <= room || capacity_.samples == 1) return plan;
    }
  };
  MemoryPlan plan = fit_batch();
  // A tenth is left for the libraries, and for reading the data.
  const int64_t room = std::min(available / 10 * 9 - (plan.total() - plan.tables()),
                                options.memory.memory_budget.value_or(available));
  if (!maps_rows_ && plan.tables() > room) {
    notes_.push_back(
        fmt::format("the embedding tables need {}, and there is room for {}, so each batch reads "
                    "its rows from the model's files. That changes no score.",
                    format_bytes(plan.tables()), format_bytes(std::max<int64_t>(room, 0))));
    maps_rows_ = true;
    plan = fit_batch();
  }
  if (options.memory.spill_dir)
    notes_.emplace_back("--spill_dir changes nothing: scoring never spills embedding rows.");
  if (plan.total() <= available) return;
  throw Error(
      "The model needs {} even without its embedding tables, and the device has {} free. Score it "
      "on a larger one.",
      format_bytes(plan.total()), format_bytes(available));
}

void require_ranker(const Scorer& scorer) {
  if (scorer.manifest().model.predicts_next_item())
    throw OptionError(
        "This model was trained with --task next_item, and has no label to predict. Use `hotrow "
        "recommend`.");
}

ScoringSession::ScoringSession(const Scorer& scorer)
    : scorer_(scorer),
      pool_(*scorer.device_.backend, MemoryPool::kAllocate),
      network_(pool_, *scorer.weights_, scorer.capacity_, false),
      batch_(pool_, *scorer.weights_, scorer.capacity_),
      loading_(pool_.backend().make_stream(StreamRole::kLoader, scorer.device_.precision)),
      stream_(pool_.backend().make_stream(StreamRole::kCompute, scorer.device_.precision)) {}

std::vector<float> ScoringSession::score(const Batch& batch) {
  batch_.load(*loading_, batch, false);
  loading_->wait();
  network_.predict(*stream_, batch_);
  return network_.logits(*stream_, batch.rows);
}

std::vector<float> ScoringSession::values(const Batch& batch, Value value) {
  score(batch);
  return network_.values(*stream_, value);
}

std::vector<float> ScoringSession::logits(const Batch& batch, int64_t& rows_scored) {
  const int64_t most = scorer_.capacity_.samples;
  std::vector<float> scores = batch.rows <= most ? score(batch) : std::vector<float>();
  for (int64_t first = 0; batch.rows > most && first < batch.rows; first += most) {
    std::ranges::copy(score(features_of_rows(batch, first, std::min(first + most, batch.rows))),
                      std::back_inserter(scores));
  }
  if (scorer_.maps_rows_) require_unchanged(scorer_.saved_.files());
  if (const auto bad = first_not_finite(scores); bad != scores.end()) {
    throw Error(
        "The model scores row {} of the data as {}. Its weights are too large: train with a lower "
        "--learning_rate.",
        rows_scored + (bad - scores.begin()) / (std::ssize(scores) / batch.rows) + 1, *bad);
  }
  rows_scored += batch.rows;
  return scores;
}

}  // namespace hotrow
