#include "embedding/trained_tables.h"
#include "embedding/watched_moves.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

constexpr int64_t kSpillKeys = 1503;
/// A batch has up to 24 + 3 + 72 different rows.
constexpr int64_t kOneBatchOfSlots = 99;

TableGroup spilling_tables(NumberType type, int64_t dim) {
  TableGroup config = own_tables({{600}, {3}, {900}}, {.dim = dim});
  config.lookups[2].multi_hot_size = 3;
  config.row_type = type;
  return config;
}

/// Each batch is loaded before the step ahead of it runs, and every fifth is only scored.
std::vector<float> train_a_batch_ahead(TrainedTables& trained, int64_t steps) {
  std::vector<float> seen;
  trained.load(0, trained.batch(0));
  for (int64_t step = 0; step < steps; ++step) {
    trained.load(step + 1, trained.batch(step + 1));
    const std::vector<float> pooled = trained.pool(step);
    seen.insert(seen.end(), pooled.begin(), pooled.end());
    if (step % 5 != 4) trained.update(step, 0.1F, [&](int64_t i) { return pooled[i] - 0.5F; });
  }
  return seen;
}

void expect_same_rows(Stream& stream, TrainedTables& got, TrainedTables& want) {
  EXPECT_TRUE(got.all(RowPart::kWeights) == want.all(RowPart::kWeights));
  EXPECT_TRUE(got.all(RowPart::kMoments) == want.all(RowPart::kMoments));
  for (const int64_t table : {0, 1, 2})
    EXPECT_EQ(got.tables().touched_rows(stream, table), want.tables().touched_rows(stream, table));
}

TEST_P(EveryBackend, SpillingChangesNoBit) {
  struct Case {
    NumberType type;
    OptimizerKind kind;
    int64_t dim;
    int64_t slots;
    bool to_host_memory;
  };
  const ScratchDir scratch;
  // Odd widths make records that are not aligned.
  for (const Case& one :
       {Case{NumberType::kFloat32, OptimizerKind::kAdagrad, 8, 250, false},
        Case{NumberType::kFloat32, OptimizerKind::kSgd, 1, kOneBatchOfSlots, true},
        Case{NumberType::kBFloat16, OptimizerKind::kRowwiseAdagrad, 5, kOneBatchOfSlots, false},
        Case{NumberType::kFloat16, OptimizerKind::kAdam, 4, 250, true}}) {
    SCOPED_TRACE(one.dim);
    const TableGroup config = spilling_tables(one.type, one.dim);
    TrainedTables resident(pool(), stream(), config, one.kind);
    // Two plan for empty bags, so that their claims on the cache must grow.
    TrainedTables spilling(pool(), stream(), config, one.kind,
                           {one.slots, one.to_host_memory, scratch.path(), kSpillKeys},
                           one.dim > 4 ? 0 : 1);

    EXPECT_TRUE(train_a_batch_ahead(spilling, 24) == train_a_batch_ahead(resident, 24));

    expect_same_rows(stream(), spilling, resident);
    const SpillFigures figures = spilling.tables().cache()->figures();
    EXPECT_GT(figures.fetched_rows, 200);
    EXPECT_EQ(figures.late_batches > 0, one.slots == kOneBatchOfSlots);
  }
}

constexpr int64_t kManyKeys = 100'603;
/// A batch has about 21,000 different rows, which is several chunks and many pieces for threads.
TableGroup busy_tables(NumberType type, int64_t dim) {
  TableGroup config = spilling_tables(type, dim);
  config.tables[2].rows = 100'000;
  config.lookups[2].multi_hot_size = 1000;
  return config;
}

TEST_P(EveryBackend, SpillingOnSeveralThreadsChangesNoBitAndNoChoice) {
  const ScratchDir scratch;
  // Ten bytes of weights move in many small units, so a GPU's threads take several turns.
  const TableGroup config = busy_tables(NumberType::kBFloat16, 5);
  TrainedTables resident(pool(), stream(), config, OptimizerKind::kAdagrad);
  const std::vector<float> want = train_a_batch_ahead(resident, 9);
  for (const auto& [slots, to_host_memory] : {std::pair{50'000, true}, {23'000, false}}) {
    std::vector<std::array<int64_t, 4>> counts;
    for (const int threads : {1, 5}) {
      SCOPED_TRACE(fmt::format("{} slots, {} threads", slots, threads));
      TrainedTables spilling(pool(), stream(), config, OptimizerKind::kAdagrad,
                             {slots, to_host_memory, scratch.path(), kManyKeys, threads});

      EXPECT_TRUE(train_a_batch_ahead(spilling, 9) == want);

      expect_same_rows(stream(), spilling, resident);
      const SpillFigures figures = spilling.tables().cache()->figures();
      EXPECT_GT(figures.fetched_rows, 20'000);
      EXPECT_EQ(figures.late_batches > 0, slots == 23'000);
      counts.push_back(
          {figures.touched_rows, figures.fetched_rows, figures.written_rows, figures.late_batches});
    }
    EXPECT_EQ(counts[0], counts[1]);
  }
}

TEST_P(EveryBackend, RowsLeaveAGpuWhileOthersArriveAndTheHostPlacesTheNext) {
  if (backend().kind() == "cpu") GTEST_SKIP() << "A CPU does work as it is given";
  const ScratchDir scratch;
  for (const bool to_host_memory : {true, false}) {
    SCOPED_TRACE(to_host_memory);
    MoveWatcher watcher(GetParam());
    MemoryPool watched_pool(watcher, MemoryPool::kAllocate);
    const auto loader = watcher.make_stream(StreamRole::kLoader, Precision::kFp32);
    TrainedTables trained(watched_pool, *loader, busy_tables(NumberType::kFloat32, 4),
                          OptimizerKind::kAdagrad,
                          {45'000, to_host_memory, scratch.path(), kManyKeys, 3});
    train_a_batch_ahead(trained, 4);
    watcher.counts = {};

    trained.load(5, trained.batch(5));

    // Of about four chunks, the first only leaves and the last only arrives.
    const MoveWatcher::Counts& counts = watcher.counts;
    EXPECT_GT(counts.leaving, 8000);
    EXPECT_GT(counts.leaving_beside_arrivals, counts.leaving / 2);
    EXPECT_GT(counts.listed_beside_moves, counts.arriving / 2);
    EXPECT_EQ(counts.slots_in_both_directions, 0);
  }
}

TEST_P(EveryBackend, RowsThatAreOnlyScoredNeverSpill) {
  const ScratchDir scratch;
  TrainedTables trained(pool(), stream(), spilling_tables(NumberType::kFloat32, 2),
                        OptimizerKind::kSgd, {200, false, scratch.path(), kSpillKeys});
  for (int64_t number = 0; number < 10; ++number) {
    trained.load(number, trained.batch(number));
    trained.pool(number);
  }
  EXPECT_EQ(trained.tables().cache()->figures().store_bytes, 0);
  EXPECT_THAT(trained.tables().touched_rows(stream(), 2), testing::IsEmpty());
}

TEST_P(EveryBackend, MoreRowsCanBeLoadedThanTheCacheHolds) {
  const ScratchDir scratch;
  const TableGroup config = spilling_tables(NumberType::kFloat32, 2);
  TrainedTables resident(pool(), stream(), config, OptimizerKind::kAdagrad);
  TrainedTables spilling(pool(), stream(), config, OptimizerKind::kAdagrad,
                         {200, false, scratch.path(), kSpillKeys});
  std::vector<float> values(size_t{800} * 2);
  for (TrainedTables* trained : {&resident, &spilling}) {
    for (const RowPart part : {RowPart::kWeights, RowPart::kMoments}) {
      std::iota(values.begin(), values.end(), part == RowPart::kWeights ? -9.0F : 1.0F);
      trained->tables().write_rows(stream(), 2, first_rows(800), values, part);
    }
  }
  EXPECT_TRUE(train_a_batch_ahead(spilling, 3) == train_a_batch_ahead(resident, 3));
  expect_same_rows(stream(), spilling, resident);
}

TEST_P(EveryBackend, ABatchWithMoreRowsThanSlotsIsRefused) {
  const ScratchDir scratch;
  TrainedTables trained(pool(), stream(), spilling_tables(NumberType::kFloat32, 2),
                        OptimizerKind::kSgd, {50, false, scratch.path(), kSpillKeys});
  trained.load(0, trained.batch(0));
  EXPECT_THAT([&] { trained.pool(0); }, throws_with<Error>("room for 50", "--memory_budget"));
}

TEST(SpillStore, AFileKeepsEachRecordAndReusesItsHoles) {
  constexpr int64_t kRecords = 3000;
  const ScratchDir scratch;
  const auto backend = make_cpu_backend({});
  MemoryPool pool(*backend, MemoryPool::kAllocate);
  ThreadTeam team(1);
  const auto store =
      SpillStore::make(pool, {1, false, scratch.path(), kRecords}, sizeof(uint32_t), team);
  store->reset();
  std::vector<uint32_t> places(kRecords, SpillStore::kNowhere), want(kRecords);
  std::mt19937 engine(3);
  for (int i = 0; i < 60'000; ++i) {
    const int64_t row = engine() % kRecords;
    RowRecord fetched{};
    store->fetch({&places[row], 1}, &fetched);
    ASSERT_EQ(fetched.record == nullptr, want[row] == 0);
    ASSERT_TRUE(want[row] == 0 || std::memcmp(fetched.record, &want[row], sizeof(uint32_t)) == 0);
    ASSERT_EQ(store->make_room(1, [] {}), 1);
    want[row] = i + 1;
    store->replace({&places[row], 1}, &fetched);
    std::memcpy(fetched.record, &want[row], sizeof(uint32_t));
  }
  EXPECT_LE(store->bytes(),
            (SpillStore::kFileSlack * kRecords + store->chunk()) * sizeof(uint32_t));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

}  // namespace
}  // namespace hotrow
