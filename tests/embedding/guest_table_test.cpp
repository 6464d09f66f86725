#include "embedding/guest_table.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "support/backends.h"

namespace hotrow {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

constexpr int64_t kGuestRows = 700;
constexpr int64_t kGuestDim = 12;

/// A caller of a GuestTable, with its own stream and memory.
class Guest {
 public:
  Guest(Backend& backend, MemoryPool& pool, Stream& own, const SpillPlan& spill = {}, int rank = 0,
        int ranks = 1)
      : pool_(pool),
        own_(own),
        stream_(backend.borrow_stream(own.native_handle())),
        table_(backend, *stream_,
               {"users", kGuestRows, kGuestDim, OptimizerKind::kAdagrad, 1, 7, rank, ranks},
               spill) {}

  GuestBags take(const std::vector<int64_t>& ids, const std::vector<int32_t>& offsets,
                 Pooling pooling = Pooling::kSum) {
    const GivenBags given{{upload(ids), std::ssize(ids)},
                          {upload(offsets), std::ssize(offsets), 1, false},
                          std::ssize(offsets)};
    words_ =
        pool_.array<uint32_t>(&MemoryPlan::batches, GuestBags::words(given.ids.count, given.count));
    return table_.take(*stream_, given, GuestTable::Ids::kTableRows, pooling, words_);
  }

  std::vector<float> pooled(GuestBags& bags) {
    const Matrix out = matrix(std::vector<float>(bags.count() * kGuestDim, NAN));
    table_.pool(*stream_, bags, out);
    // The caller's stream alone is waited for.
    return own_.download(out.row<float>(0), out.rows * kGuestDim);
  }

  void step(GuestBags& bags, const std::vector<float>& gradient, const RowStep& step) {
    const int64_t count = bags.sort(*stream_);
    auto* sums = upload(std::vector<float>(count * kGuestDim, NAN));
    table_.sum_gradients(*stream_, bags, matrix(gradient), sums);
    table_.update(*stream_, words_, count, sums, step);
  }

  std::vector<uint32_t> keys(GuestBags& bags) { return own_.download(words_, bags.sort(*stream_)); }

  std::vector<float> weights() {
    std::vector<float> values(kGuestRows * kGuestDim);
    table_.read(*stream_, RowPart::kWeights, 0, values);
    return values;
  }

 private:
  template <class T>
  T* upload(const std::vector<T>& values) {
    T* array = pool_.array<T>(&MemoryPlan::batches, std::ssize(values));
    own_.upload(array, values);
    return array;
  }
  Matrix matrix(const std::vector<float>& values) {
    return {upload(values), NumberType::kFloat32, std::ssize(values) / kGuestDim, kGuestDim,
            kGuestDim};
  }

  MemoryPool& pool_;
  Stream& own_;
  std::unique_ptr<Stream> stream_;
  GuestTable table_;
  uint32_t* words_ = nullptr;
};

/// Mean bags and Adagrad, in doubles.
struct PlainTable {
  std::vector<float> step(const std::vector<int64_t>& ids, std::vector<int32_t> offsets,
                          const std::vector<float>& gradient, const RowStep& rule) {
    std::vector<float> pooled(offsets.size() * kGuestDim);
    std::map<int64_t, double> sums;
    offsets.push_back(static_cast<int32_t>(ids.size()));
    for (size_t bag = 0; bag + 1 < offsets.size(); ++bag) {
      const double length = offsets[bag + 1] - offsets[bag];
      for (int32_t i = offsets[bag]; i < offsets[bag + 1]; ++i) {
        for (int64_t col = 0; col < kGuestDim; ++col) {
          pooled[bag * kGuestDim + col] += weights[ids[i] * kGuestDim + col] / length;
          sums[ids[i] * kGuestDim + col] +=
              gradient[bag * kGuestDim + col] / length * rule.gradient_scale;
        }
      }
    }
    for (const auto& [at, sum] : sums) {
      squares[at] += sum * sum;
      weights[at] -= rule.rate * sum / (std::sqrt(squares[at]) + rule.epsilon);
    }
    return pooled;
  }

  std::vector<float> weights;
  std::map<int64_t, double> squares;
};

TEST_P(EveryBackend, AGuestTableTrainsAsAPlainOneWhereverItsRowsAre) {
  for (const SpillPlan& spill :
       {SpillPlan{}, SpillPlan{40, true, {}, kGuestRows}, SpillPlan{40, false, {}, kGuestRows}}) {
    Guest guest(backend(), pool(), stream(), spill);
    PlainTable plain{guest.weights()};
    std::mt19937 random(1);
    for (const int bags : {60, 1, 0, 90, 60}) {
      std::vector<int64_t> ids;
      std::vector<int32_t> offsets;
      std::vector<float> gradient(bags * kGuestDim);
      for (int bag = 0; bag < bags; ++bag) {
        offsets.push_back(static_cast<int32_t>(ids.size()));
        for (int i = 0; i < bag % 5; ++i) ids.push_back(i == 0 ? 3 : random() % kGuestRows);
      }
      for (float& value : gradient) value = std::uniform_real_distribution<float>(-1, 1)(random);
      const RowStep rule{.rate = 0.1, .gradient_scale = 0.5, .epsilon = 0.01};
      GuestBags taken = guest.take(ids, offsets, Pooling::kMean);
      EXPECT_THAT(guest.pooled(taken),
                  Pointwise(FloatNear(1e-5), plain.step(ids, offsets, gradient, rule)));
      guest.step(taken, gradient, rule);
    }
    EXPECT_THAT(guest.weights(), Pointwise(FloatNear(1e-5), plain.weights));
  }
}

TEST_P(EveryBackend, AGuestTableRefusesIdsAndOffsetsThatWouldLeaveItsMemory) {
  Guest guest(backend(), pool(), stream());
  for (const int64_t id : {int64_t{-1}, kGuestRows, (int64_t{1} << 32) + 1}) {
    EXPECT_THAT([&] { guest.take({1, id}, {0}); },
                ThrowsMessage<BadLookup>(HasSubstr(fmt::format("users is given the id {},", id))));
  }
  for (const std::vector<int32_t>& offsets : {std::vector{1, 2}, {0, 2, 1}, {0, 4}, {0, -1}, {}})
    EXPECT_THAT([&] { guest.take({1, 2, 3}, offsets); },
                ThrowsMessage<BadLookup>(HasSubstr("offsets")));
  EXPECT_EQ(guest.take({1, 2, 3}, {0, 3}).count(), 2);
}

TEST_P(EveryBackend, AGuestTablesKeyNamesTheRankAndTheRowThere) {
  constexpr int kRanks = 3;
  const RowOwners owners{kGuestRows, kRanks};
  const std::vector<float> whole = Guest(backend(), pool(), stream()).weights();
  std::vector<int64_t> ids(kGuestRows);
  std::iota(ids.begin(), ids.end(), 0);
  std::multiset<int64_t> rows;
  for (int rank = 0; rank < kRanks; ++rank) {
    Guest guest(backend(), pool(), stream(), {}, rank, kRanks);
    GuestBags bags = guest.take(ids, {0});
    const std::vector<float> held = guest.weights();
    for (const uint32_t key : guest.keys(bags)) {
      if (key < owners.first_key(rank) || key >= owners.first_key(rank + 1)) continue;
      const int64_t row = owners.share_of(rank).row_of(key - owners.first_key(rank));
      EXPECT_EQ(held.at(row * kGuestDim), whole.at(row * kGuestDim));
      rows.insert(row);
    }
  }
  EXPECT_THAT(rows, testing::ElementsAreArray(ids));
}

TEST(GuestBudget, SmallTablesStayWholeAndLargeOnesShareTheRest) {
  // A row has 9 bytes.
  const std::vector<GuestTableConfig> tables = {{"a", 1000, 2}, {"b", 10, 2}, {"c", 5000, 2}};
  EXPECT_THAT(share_budget(tables, 1890), testing::ElementsAre(100, 10, 100));
  EXPECT_THAT(share_budget(tables, 1 << 20), testing::ElementsAre(1000, 10, 5000));
  EXPECT_THAT([&] { share_budget(tables, 20); }, ThrowsMessage<OptionError>(HasSubstr("no room")));
}

}  // namespace
}  // namespace hotrow
