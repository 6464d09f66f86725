#include "embedding/id_exchange.h"

#include <algorithm>
#include <numeric>

#include "embedding/reference_bags.h"
#include "embedding/vector_legs.h"

namespace hotrow {
namespace {

constexpr const char* kWhat = "the next batch's ids";
constexpr int64_t kWordBytes = sizeof(uint32_t);
/// A message's flag, and its first bag's start.
constexpr int64_t kLeadingCells = 2;

}  // namespace

IdRoutes::IdRoutes(MemoryPool& pool, const TableGroup& config, const BatchCapacity& capacity,
                   const Placement& placement, const ShardingPlan& plan)
    : config_(config),
      capacity_(capacity),
      placement_(placement),
      plan_(plan),
      first_shards_{0},
      routes_(config.lookups.size() * RowShare::kPlaces) {
  uint32_t shards = 0;
  for (int rank = 0; rank <= placement.ranks; ++rank) {
    for (const auto& [lookup, share] :
         rank < placement.ranks ? plan.owned_by(rank) : plan.replicated()) {
      std::fill_n(&routes_[lookup * RowShare::kPlaces + share.first], share.width,
                  IdRoute{share, shards++, static_cast<uint32_t>(kLeadingCells * (rank + 1))});
    }
    first_shards_.push_back(shards);
  }
  const std::vector<VectorLeg> legs = vector_legs(plan, placement.rank);
  for (const VectorLeg::Departure& departure : legs.front().departures)
    sample_order_.push_back(departure.samples_rank);
  for (int64_t lookup = 0; lookup < std::ssize(config.lookups); ++lookup)
    layouts_.push_back(make_layout(pool, config, lookup, plan.is_split(lookup)));
  device_layouts_ = pool.array<TableLayout>(&MemoryPlan::batches, std::ssize(layouts_));
  device_routes_ = pool.array<IdRoute>(&MemoryPlan::batches, std::ssize(routes_));
}

void IdRoutes::initialize(Stream& stream) const {
  stream.upload(device_layouts_, layouts_);
  stream.upload(device_routes_, routes_);
  store_reference_bags(stream, config_, whole_tables(config_), layouts_);
}

BatchIndex IdRoutes::bags_to_average() const {
  if (std::ranges::count(layouts_, Pooling::kMean, &TableLayout::pooling) == 0) return {};
  return {.tables = device_layouts_};
}

int64_t IdRoutes::ids_sent(absl::FunctionRef<int64_t(int64_t)> given) const {
  int64_t ids = 0;
  for (int64_t lookup = 0; const TableLayout& layout : layouts_)
    ids += given(lookup++) * layout.expansion;
  return ids;
}

int64_t IdRoutes::planned_ids_sent() const {
  return ids_sent(
      [&](int64_t lookup) { return capacity_.bags[lookup].planned(capacity_.samples); });
}

IdParcel::IdParcel(MemoryPool& pool, const IdRoutes& routes)
    : routes_(routes),
      backend_(pool.backend()),
      rank_(routes.placement_.rank),
      ranks_(routes.placement_.ranks),
      own_shards_(routes.shards_of(rank_)),
      given_(pool, routes.capacity_),
      outbox_(pool.scratch(&MemoryPlan::batches, kWordBytes * routes.planned_ids_sent())),
      inbox_(pool.scratch(
          &MemoryPlan::batches,
          kWordBytes * planned_input_ids(routes.config_, routes.capacity_.over_ranks(ranks_),
                                         routes.plan_.owned_by(rank_)))),
      replicated_runs_(pool, routes.shards_of(ranks_)),
      owned_runs_(pool, own_shards_ * ranks_) {
  const int64_t samples = routes.capacity_.samples;
  const int64_t cells = routes.first_shards_.back() * samples + kLeadingCells * (ranks_ + 1);
  require_positions(samples, std::max(routes.planned_ids_sent(), cells));
  cells_ = pool.array<uint32_t>(&MemoryPlan::batches, cells);
  received_cells_ =
      pool.array<uint32_t>(&MemoryPlan::batches, (own_shards_ * samples + kLeadingCells) * ranks_);
  const int64_t sizes = (own_shards_ + kLeadingCells + 1) * ranks_ + routes.shards_of(ranks_) + 1;
  sizes_ = static_cast<uint32_t*>(pool.staging(sizes * kWordBytes));
  flag_ = static_cast<uint32_t*>(pool.staging(kWordBytes));
  copies_ = static_cast<CopyWords::Copy*>(pool.staging((ranks_ + sizes) * sizeof *copies_));
}

int64_t IdParcel::samples_of(int rank) const {
  return Slice::of(global_samples_, rank, ranks_).count;
}

uint32_t* IdParcel::outgoing(int rank) const {
  return cells_ + routes_.first_shards_[rank] * samples_of(rank_) + kLeadingCells * rank;
}

void IdParcel::pack(const Batch& features, int64_t global_samples) {
  const Batch& batch = routes_.config_.bags_in(features, room_);
  if (!stream_) stream_ = backend_.make_stream(StreamRole::kLoader, Precision::kFp32);
  global_samples_ = routes_.config_.stack.empty() ? global_samples : batch.rows * ranks_;
  const auto [offsets, rows] = given_.upload(*stream_, batch);
  const int64_t ids = routes_.ids_sent([&](int64_t lookup) { return batch.id_count(lookup); });
  require_positions(batch.rows, ids);
  sent_ = outbox_.array<uint32_t>(ids);
  RouteIds route{.bags = {.samples = batch.rows,
                          .features = std::ssize(routes_.layouts_),
                          .tables = routes_.device_layouts_,
                          .input_offsets = offsets},
                 .rows = rows,
                 .distribution = routes_.config_.multi_hot_distribution,
                 .routes = routes_.device_routes_,
                 .cells = cells_};
  const int64_t cells = outgoing(ranks_ + 1) - cells_;
  stream_->zero(cells_, cells * kWordBytes);
  stream_->run(route);
  stream_->run(SumPrefixes{cells_, cells});
  route.sent = sent_;
  stream_->run(route);
}

void IdParcel::announce(int flag) {
  *flag_ = flag;
  AllToAll op{.from = cells_, .to = received_cells_, .what = kWhat};
  first_cells_.clear();
  const uint32_t* next = received_cells_;
  for (int rank = 0; rank < ranks_; ++rank) {
    copies_[rank] = {flag_, outgoing(rank)};
    const int64_t cells = own_shards_ * samples_of(rank) + kLeadingCells;
    op.send_bytes.push_back((outgoing(rank + 1) - outgoing(rank)) * kWordBytes);
    op.receive_bytes.push_back(cells * kWordBytes);
    first_cells_.push_back(std::exchange(next, next + cells));
  }
  stream_->run(CopyWords{copies_, ranks_});
  ticket_ = routes_.placement_.collectives->queue(*stream_, op);
}

void IdParcel::read_sizes() {
  // The device may still be reading announce()'s part of the list.
  CopyWords::Copy* const copies = copies_ + ranks_;
  int64_t count = 0;
  const auto read = [&](const uint32_t* cell) {
    copies[count] = {cell, sizes_ + count};
    ++count;
  };
  const auto read_bounds = [&](const uint32_t* message, int64_t shards, int64_t samples) {
    for (int64_t shard = 0; shard <= shards; ++shard) read(message + 1 + shard * samples);
  };
  for (int rank = 0; rank < ranks_; ++rank) {
    read(first_cells_[rank]);
    read_bounds(first_cells_[rank], own_shards_, samples_of(rank));
  }
  for (int rank = 0; rank < ranks_; ++rank) read(outgoing(rank) + 1);
  read_bounds(outgoing(ranks_), routes_.shards_of(ranks_), samples_of(rank_));
  routes_.placement_.collectives->join(*stream_, ticket_);
  stream_->run(CopyWords{copies, count});
  stream_->wait();
}

uint32_t IdParcel::received_bound(int rank, int64_t shard) const {
  return sizes_[rank * (own_shards_ + kLeadingCells) + 1 + shard];
}

int IdParcel::send() {
  read_sizes();
  const uint32_t* sent_bounds = sizes_ + ranks_ * (own_shards_ + kLeadingCells);
  AllToAll op{.from = sent_, .what = kWhat};
  uint32_t flag = 0;
  for (int rank = 0; rank < ranks_; ++rank) {
    flag = std::max(flag, sizes_[rank * (own_shards_ + kLeadingCells)]);
    op.send_bytes.push_back((sent_bounds[rank + 1] - sent_bounds[rank]) * kWordBytes);
    op.receive_bytes.push_back((received_bound(rank, own_shards_) - received_bound(rank, 0)) *
                               kWordBytes);
  }
  const int64_t ids = std::reduce(op.receive_bytes.begin(), op.receive_bytes.end()) / kWordBytes;
  require_positions(global_samples_, ids);
  op.to = received_ = inbox_.array<uint32_t>(ids);
  ticket_ = routes_.placement_.collectives->queue(*stream_, op);
  return static_cast<int>(flag);
}

void IdParcel::unpack(Stream& stream, DeviceBags& replicated, DeviceBags& owned,
                      bool for_training) {
  const int64_t samples = samples_of(rank_);
  const uint32_t* bounds = sizes_ + ranks_ * (own_shards_ + kLeadingCells + 1);
  BagRuns kept(samples);
  for (int64_t shard = 0; shard < routes_.shards_of(ranks_); ++shard) {
    kept.begin_shard();
    kept.add(outgoing(ranks_) + 1 + shard * samples, samples, sent_ + bounds[shard],
             bounds[shard + 1] - bounds[shard]);
  }
  replicated.load(stream, kept, replicated_runs_.upload(stream, kept.runs), for_training);

  std::vector<const uint32_t*> next_ids = {received_};
  for (int rank = 0; rank < ranks_; ++rank)
    next_ids.push_back(next_ids.back() +
                       (received_bound(rank, own_shards_) - received_bound(rank, 0)));
  BagRuns arrived(global_samples_);
  for (int64_t shard = 0; shard < own_shards_; ++shard) {
    arrived.begin_shard();
    for (const int rank : routes_.sample_order_) {
      const uint32_t ids = received_bound(rank, shard + 1) - received_bound(rank, shard);
      arrived.add(first_cells_[rank] + 1 + shard * samples_of(rank), samples_of(rank),
                  std::exchange(next_ids[rank], next_ids[rank] + ids), ids);
    }
  }
  routes_.placement_.collectives->join(stream, std::exchange(ticket_, 0));
  owned.load(stream, arrived, owned_runs_.upload(stream, arrived.runs), for_training);
}

void IdParcel::abandon() {
  if (!stream_) return;
  routes_.placement_.collectives->join(*stream_, std::exchange(ticket_, 0));
  stream_->wait();
}

}  // namespace hotrow
