// placing_rate THREADS
//
// Prints what the host's part of spilling costs for `mlperf` at 8,192 samples, as the GPU benchmark
// runs it: tables of up to 10 M rows, with room for a tenth of the rows that 244 steps touch. It
// needs no GPU: no row is moved, and the device's part is left out of the time.

#include <fmt/format.h>

#include <cstdio>
#include <cstring>
#include <ctime>
#include <stdexcept>
#include <string>

#include "backend/cpu/cpu_backend.h"
#include "data/criteo/click_world.h"
#include "embedding/device_bags.h"

namespace hotrow {
namespace {

constexpr int64_t kSamples = 8192;
constexpr int64_t kSteps = 244;
/// The cache is full and the hand has gone round by then.
constexpr int64_t kUntimedSteps = 20;
constexpr int64_t kSlots = 3'170'000;

double processor_seconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

/// Indexes batches and copies bytes, and keeps the time of that. It runs nothing else.
class IndexingStream final : public Stream {
 public:
  explicit IndexingStream(Backend& backend)
      : cpu_(backend.make_stream(StreamRole::kLoader, Precision::kFp32)) {}

  void run(const Operation& operation) override {
    if (std::holds_alternative<IndexBatch>(operation)) timed([&] { cpu_->run(operation); });
  }
  void zero(void* device, int64_t bytes) override { std::memset(device, 0, bytes); }
  void upload_bytes(void* device, const void* host, int64_t bytes) override {
    timed([&] { std::memcpy(device, host, bytes); });
  }
  void download_bytes(void* host, const void* device, int64_t bytes) override {
    upload_bytes(host, device, bytes);
  }
  void wait() override {}
  std::unique_ptr<Fence> make_fence() override { return cpu_->make_fence(); }

  double seconds = 0;

 private:
  void timed(absl::FunctionRef<void()> work) {
    seconds -= processor_seconds();
    work();
    seconds += processor_seconds();
  }

  std::unique_ptr<Stream> cpu_;
};

TableGroup narrow_mlperf_tables() {
  constexpr int64_t kBagSizes[] = {3, 2, 1, 2, 6, 1, 1,  1,   1,  7,  3, 8, 1,
                                   6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1};
  TableGroup config{.dim = 1};
  for (int64_t table = 0; table < kCriteoSparse; ++table) {
    config.tables.push_back({.rows = std::min<int64_t>(kCriteo1TbTableRows[table], 10'000'000)});
    config.lookups.push_back({table, table, Pooling::kSum, kBagSizes[table]});
  }
  return config;
}

Batch draw_batch(const ClickWorld& world, const TableGroup& config, int64_t step) {
  Batch batch{.rows = kSamples, .ids = std::vector<int64_t>(kCriteoSparse * kSamples)};
  for (int64_t bag = 0; bag <= kCriteoSparse * kSamples; ++bag) batch.offsets.push_back(bag);
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    const Impression shown = world.draw(0, step * kSamples + sample);
    for (int64_t table = 0; table < kCriteoSparse; ++table)
      batch.ids[table * kSamples + sample] =
          shown.ids[table].value_or(0) % config.tables[table].rows;
  }
  return batch;
}

void print_placing_rate(int threads) {
  const auto backend = make_cpu_backend({});
  MemoryPool pool(*backend, MemoryPool::kAllocate);
  IndexingStream stream(*backend);
  const TableGroup config = narrow_mlperf_tables();
  EmbeddingTables tables(pool, config, {OptimizerKind::kSgd},
                         {kSlots, true, "", config.total_rows(), threads});
  const BatchCapacity capacity{kSamples, std::vector<BagLengths>(kCriteoSparse, 1)};
  DeviceBags buffers[] = {{pool, tables, capacity}, {pool, tables, capacity}};
  tables.initialize(stream, 0);
  // Training changes every row that it uses.
  std::memset(tables.store().touched, 1, kSlots);

  const ClickWorld world(0);
  SpillFigures before;
  double seconds = 0;
  for (int64_t step = 0; step < kSteps; ++step) {
    if (step == kUntimedSteps) {
      before = tables.cache()->figures();
      seconds = stream.seconds = 0;
    }
    const Batch batch = draw_batch(world, config, step);
    seconds -= processor_seconds();
    buffers[step % 2].load(stream, batch, true);
    seconds += processor_seconds();
  }
  seconds -= stream.seconds;
  const SpillFigures after = tables.cache()->figures();
  constexpr int64_t kTimed = kSteps - kUntimedSteps;
  const int64_t used = after.used_rows - before.used_rows;
  fmt::print("{} slots for {} touched rows. A step uses {} rows, fetches {} and writes {}.\n",
             kSlots, after.touched_rows, used / kTimed,
             (after.fetched_rows - before.fetched_rows) / kTimed,
             (after.written_rows - before.written_rows) / kTimed);
  fmt::print("Processor time: {:.1f} ms a step, {:.1f} ns for each row used.\n",
             1e3 * seconds / kTimed, 1e9 * seconds / static_cast<double>(used));
}

}  // namespace
}  // namespace hotrow

int main(int count, char** arguments) try {
  const int threads = count == 2 ? std::atoi(arguments[1]) : 0;
  if (threads < 1) throw std::invalid_argument("usage: placing_rate THREADS");
  hotrow::print_placing_rate(threads);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
