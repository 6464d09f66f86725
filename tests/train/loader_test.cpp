#include "inputs/loader.h"

#include <numeric>

#include "plan/workspace.h"
#include "support/backends.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

/// A row's one dense value and one id are its number.
class NumberedRows final : public Dataset {
 public:
  const Schema& schema() const override { return schema_; }
  int64_t rows() const override { return 103; }
  BagLengths bag_lengths(int64_t /*feature*/) const override { return 1; }
  std::string describe() const override { return "numbers"; }
  void read(std::span<const int64_t> rows, Batch& batch) const override {
    if (std::ranges::count(rows, bad_row) > 0) throw DataError("row {} is bad", bad_row);
    batch = {std::ssize(rows),
             {rows.begin(), rows.end()},
             std::vector<float>(rows.size()),
             std::vector<uint32_t>(rows.size() + 1),
             {rows.begin(), rows.end()}};
    std::iota(batch.offsets.begin(), batch.offsets.end(), 0U);
  }

  int64_t bad_row = -1;

 private:
  Schema schema_{{"x"}, {"id"}, {"label"}};
};

struct LoaderSetup {
  explicit LoaderSetup(Backend& backend)
      : work(Workspace::make(backend, {{.dense_features = 1,
                                        .embedding = {.features = {{"id", 7}}, .dim = 4},
                                        .dense_layers = {4},
                                        .over_layers = {4, 1}},
                                       {},
                                       {10, {1}}})) {
    work->model.initialize(*work->stream, 0);
    work->training_batches.readers = 3;
  }
  Loader start(bool shuffle) {
    return {job, work->training_batches, *work->stream, ids, {&data, 10, 103}, {103, shuffle, 1, 0},
            true};
  }

  Job job;
  NumberedRows data;
  IdMap ids = IdMap::modulo({7});
  std::unique_ptr<Workspace> work;
};

TEST_P(EveryBackend, LoaderGivesEveryRowOnceWithItsOwnIds) {
  LoaderSetup setup(backend());
  Loader loader = setup.start(true);
  std::vector<int64_t> rows;
  while (const LoadedBatch* batch = loader.next()) {
    EXPECT_EQ(batch->device.samples(), rows.size() < 100 ? 10 : 3);
    for (int64_t i = 0; i < batch->host.rows; ++i) {
      rows.push_back(static_cast<int64_t>(batch->host.dense[i]));
      EXPECT_EQ(batch->host.ids[i], rows.back() % 7);
    }
  }
  std::vector<int64_t> all(103);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_NE(rows, all);
  std::ranges::sort(rows);
  EXPECT_EQ(rows, all);
  EXPECT_EQ(loader.next(), nullptr);
}

TEST_P(EveryBackend, LoaderThrowsAtTheBadBatchAndNotBefore) {
  LoaderSetup setup(backend());
  setup.data.bad_row = 25;
  Loader loader = setup.start(false);
  EXPECT_EQ(loader.next()->host.dense[0], 0);
  EXPECT_EQ(loader.next()->host.dense[0], 10);
  EXPECT_THAT([&] { loader.next(); }, throws_with<DataError>("row 25 is bad"));
}

TEST_P(EveryBackend, AnAbandonedPassLeavesTheBuffersUsable) {
  LoaderSetup setup(backend());
  setup.start(true).next();
  EXPECT_EQ(setup.start(false).next()->host.dense[9], 9);
}

}  // namespace
}  // namespace hotrow
