#include "embedding/guest_table.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"

namespace hotrow {
namespace {

/// Keys and positions travel as signed 32-bit numbers.
constexpr int64_t kMostGuestKeys = (int64_t{1} << 31) - RowShare::kPlaces;
constexpr int64_t kMostChunkRows = 65536;

TableGroup embedding_of(const GuestTableConfig& config) {
  config.check();
  return {.dim = config.dim,
          .tables = {{config.name, config.rows, config.initial_bound}},
          .lookups = {{}}};
}

}  // namespace

int64_t GuestTableConfig::row_bytes() const {
  return (dim + Optimizer{optimizer}.state_width(dim)) * size_of(NumberType::kFloat32) + 1;
}

void GuestTableConfig::check() const {
  if (rows < 1 || rows > kMostGuestKeys || dim < 1 || dim > kWidestRow) {
    throw OptionError(
        "{} has {} rows of width {}, but an embedding table must have 1 to {} rows of width 1 to "
        "{}. Resize it.",
        name, format_count(rows), dim, format_count(kMostGuestKeys), kWidestRow);
  }
  if (ranks <= int64_t{RowShare::kPlaces}) return;
  throw OptionError("There are {} ranks, and at most {} can share an embedding table. Start fewer.",
                    ranks, RowShare::kPlaces);
}

std::vector<int64_t> share_budget(const std::vector<GuestTableConfig>& tables, int64_t budget) {
  std::vector<size_t> order(tables.size());
  std::iota(order.begin(), order.end(), 0);
  for (const GuestTableConfig& table : tables) table.check();
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return tables[i].held_rows() * tables[i].row_bytes(); });
  std::vector<int64_t> slots(tables.size());
  int64_t left = budget;
  for (int64_t sharing = std::ssize(order); const size_t i : order) {
    const GuestTableConfig& table = tables[i];
    slots[i] = std::min(table.held_rows(), left / sharing-- / table.row_bytes());
    if (slots[i] == 0) {
      throw OptionError("A memory_budget of {} leaves no room for a row of {}. Raise it.",
                        format_bytes(budget), table.name);
    }
    left -= slots[i] * table.row_bytes();
  }
  return slots;
}

int64_t GuestBags::sort(Stream& stream) {
  if (distinct_ >= 0) return distinct_;
  // With nothing to expand, the keys and offsets that it writes are those that it reads.
  stream.run(IndexBatch{.rows = index_.keys,
                        .expanded_ids = index_.capacity,
                        .key_count = key_count_,
                        .by_row = true,
                        .index = index_});
  return distinct_ = stream.download(index_.distinct_count, 1).front();
}

GuestTable::GuestTable(Backend& backend, Stream& stream, GuestTableConfig config,
                       const SpillPlan& spill)
    : config_(std::move(config)),
      pool_(backend, MemoryPool::kAllocate),
      tables_(pool_, embedding_of(config_), {config_.optimizer},
              {{0, config_.owners().share_of(config_.rank)}}, spill),
      chunk_rows_(std::min(tables_.slot_map().slots(), kMostChunkRows)),
      counting_(pool_.array<uint32_t>(&MemoryPlan::batches, chunk_rows_ + 1)),
      layouts_(pool_.array<TableLayout>(&MemoryPlan::batches, 2)),
      faults_(pool_.array<TakeBags::Faults>(&MemoryPlan::batches, 1)),
      state_(pool_.array<StepState>(&MemoryPlan::batches, 1)),
      fetched_(backend) {
  if (RowCache* cache = tables_.cache()) {
    chunk_slots_ = pool_.array<uint32_t>(&MemoryPlan::batches, 2 * chunk_rows_);
    claim_ = &cache->add_claim(pool_, chunk_rows_, chunk_slots_ + chunk_rows_, chunk_slots_);
  }
  std::vector<uint32_t> counting(chunk_rows_ + 1);
  std::iota(counting.begin(), counting.end(), 0);
  stream.upload(counting_, counting);
  const auto keys = static_cast<uint32_t>(config_.owners().first_key(config_.ranks));
  stream.upload(layouts_, {TableLayout{.rows = keys, .pooling = Pooling::kSum},
                           TableLayout{.rows = keys, .pooling = Pooling::kMean}});
  stream.upload(state_, {StepState{}});
  tables_.initialize(stream, config_.seed);
  stream.wait();
}

GuestBags GuestTable::take(Stream& stream, const GivenBags& given, Ids ids, Pooling pooling,
                           uint32_t* words) {
  const int64_t count = given.ids.count;
  if (std::max(count, given.count) > kMostGuestKeys) {
    throw BadLookup("{} is given {} ids at once, and the limit is {}. Use smaller batches.",
                    config_.name, format_count(std::max(count, given.count)),
                    format_count(kMostGuestKeys));
  }
  const auto next = [&words](int64_t length) { return std::exchange(words, words + length); };
  GuestBags bags;
  bags.key_count_ = config_.owners().first_key(config_.ranks);
  BatchIndex& index = bags.index_;
  index = {.samples = given.count,
           .features = 1,
           .capacity = count,
           .tables = layouts_ + static_cast<int>(pooling)};
  for (uint32_t** array :
       {&index.distinct, &index.keys, &index.sorted_bags, &index.sorted_keys, &bags.places_})
    *array = next(count);
  index.starts = next(count + 1);
  index.input_offsets = index.offsets = next(given.count + 1);
  index.distinct_count = next(1);

  const RowOwners owners = ids == Ids::kTableRows ? config_.owners() : RowOwners{bags.key_count_};
  stream.zero(faults_, sizeof *faults_);
  stream.run(TakeBags{given, owners, index.keys, index.offsets, faults_});
  TakeBags::Faults faults;
  stream.download_bytes(&faults, faults_, sizeof faults);
  if (faults.has_id != 0) {
    throw BadLookup(
        "{} is given the id {}, and has rows 0 to {}. Take ids modulo its size, or make it larger.",
        config_.name, faults.id, owners.rows - 1);
  }
  if (faults.has_offset == 0) return bags;
  throw BadLookup(
      "{} is given offsets that do not rise from 0 to the number of ids, {}. Correct them.",
      config_.name, count);
}

void GuestTable::for_chunks(Stream& stream, const uint32_t* keys, int64_t count,
                            absl::FunctionRef<void(const Chunk&)> use) {
  for (int64_t first = 0; first < count; first += chunk_rows_) {
    const int64_t rows = std::min(chunk_rows_, count - first);
    auto* own = const_cast<uint32_t*>(keys) + first;
    const BatchIndex index{.samples = rows,
                           .features = 1,
                           .capacity = rows,
                           .tables = layouts_,
                           .offsets = counting_,
                           .keys = own,
                           .input_offsets = counting_,
                           .distinct_count = counting_ + rows,
                           .distinct = own};
    // It waits for the stream, so the last chunk's slots are no longer in use. A chunk always fits.
    if (claim_ != nullptr) tables_.cache()->prefetch(stream, *claim_, index);
    use({first, index, claim_ != nullptr ? chunk_slots_ : own});
  }
}

void GuestTable::pool(Stream& stream, GuestBags& bags, const Matrix& pooled) {
  if (claim_ == nullptr)
    return stream.run(PoolBags{bags.index_, bags.index_.keys, tables_.store(), pooled});
  const int64_t count = bags.sort(stream);
  const int64_t dim = config_.dim;
  auto* rows = fetched_.array<float>(count * dim);
  for_chunks(stream, bags.index_.distinct, count, [&](const Chunk& chunk) {
    const Matrix part{rows + chunk.first * dim, NumberType::kFloat32, chunk.index.samples, dim,
                      dim};
    stream.run(PoolBags{chunk.index, chunk.slots, tables_.store(), part});
  });
  pool_rows(stream, bags, rows, pooled);
}

void GuestTable::pool_rows(Stream& stream, GuestBags& bags, const float* rows,
                           const Matrix& pooled) const {
  bags.sort(stream);
  stream.run(MapSlots{bags.index_, nullptr, bags.places_});
  stream.run(PoolBags{bags.index_, bags.places_, {config_.dim, const_cast<float*>(rows)}, pooled});
}

void GuestTable::sum_gradients(Stream& stream, GuestBags& bags, const Matrix& gradient,
                               float* sums) const {
  if (bags.sort(stream) == 0) return;
  stream.run(UpdateRows{.phase = UpdateRows::kSum,
                        .index = bags.index_,
                        .store = {config_.dim},
                        .pooled_gradient = gradient,
                        .row_gradients = sums,
                        .state = state_});
}

void GuestTable::update(Stream& stream, const uint32_t* keys, int64_t count, const float* gradients,
                        const RowStep& step) {
  const StepState state{.step = step.number,
                        .adam_decay1 = std::pow(step.beta1, step.number),
                        .adam_decay2 = std::pow(step.beta2, step.number),
                        .learning_rate = static_cast<float>(step.rate),
                        .gradient_scale = static_cast<float>(step.gradient_scale)};
  stream.upload_bytes(state_, &state, sizeof state);
  const Optimizer optimizer{config_.optimizer, static_cast<float>(step.epsilon),
                            static_cast<float>(1 - step.beta1), static_cast<float>(1 - step.beta2)};
  for_chunks(stream, keys, count, [&](const Chunk& chunk) {
    stream.run(
        UpdateRows{.phase = UpdateRows::kApply,
                   .index = chunk.index,
                   .slots = chunk.slots,
                   .store = tables_.store(),
                   .row_gradients = const_cast<float*>(gradients) + chunk.first * config_.dim,
                   .optimizer = optimizer,
                   .state = state_});
  });
}

std::vector<int64_t> GuestTable::rows_from(int64_t first, size_t values, RowPart part) const {
  std::vector<int64_t> rows(values == 0 ? 0 : values / width_of(part));
  if (first < 0 || first + std::ssize(rows) > config_.rows)
    throw Error("{} has no rows {} to {}.", config_.name, first, first + std::ssize(rows) - 1);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

void GuestTable::read(Stream& stream, RowPart part, int64_t first, std::span<float> values) const {
  auto next = values.begin();
  tables_.read_rows(
      stream, 0, rows_from(first, values.size(), part),
      [&](const std::vector<float>& block) { next = std::ranges::copy(block, next).out; }, part);
}

void GuestTable::write(Stream& stream, RowPart part, int64_t first, std::span<const float> values) {
  tables_.write_rows(stream, 0, rows_from(first, values.size(), part), values, part);
}

}  // namespace hotrow
