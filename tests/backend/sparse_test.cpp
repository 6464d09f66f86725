#include "backend/indexed_bags.h"
#include "backend/reference_update.h"

namespace hotrow {
namespace {

void expect_order_by_bag(Stream& stream, const IndexedBags& batch) {
  Words offsets = {0};
  Words keys;
  for (const Words& bag : batch.bags) {
    keys.insert(keys.end(), bag.begin(), bag.end());
    offsets.push_back(keys.size());
  }
  EXPECT_EQ(stream.download(batch.index.offsets, std::ssize(offsets)), offsets);
  EXPECT_EQ(stream.download(batch.index.keys, std::ssize(keys)), keys);
}

void expect_order_by_row(Stream& stream, const IndexedBags& batch) {
  Words distinct;
  Words starts = {0};
  Words codes;
  for (const auto& [key, places] : batch.occurrences) {
    distinct.push_back(key);
    for (const auto& [feature, sample] : places)
      codes.push_back(batch.index.bag_code(feature, sample));
    starts.push_back(codes.size());
  }
  ASSERT_EQ(stream.download(batch.index.distinct_count, 1)[0], distinct.size());
  EXPECT_EQ(stream.download(batch.index.distinct, std::ssize(distinct)), distinct);
  EXPECT_EQ(stream.download(batch.index.starts, std::ssize(starts)), starts);
  EXPECT_EQ(stream.download(batch.index.sorted_bags, std::ssize(codes)), codes);
}

TEST_P(EveryBackend, IndexMatchesAnOrderedMap) {
  // Sorts of no, one, two and three passes, and keys beyond 2^31.
  const std::vector<TableLayout> tables = {{.rows = 3},
                                           {.rows = 1, .expansion = 2},
                                           {.rows = 2048},
                                           {.rows = 4'000'000'000, .expansion = 2},
                                           {.rows = 2049, .expansion = 3}};
  for (const auto& [samples, distribution] : {std::pair{1, MultiHotDistribution::kUniform},
                                              {33, MultiHotDistribution::kPareto},
                                              {1500, MultiHotDistribution::kUniform}}) {
    const IndexedBags batch(pool(), stream(), tables, samples, distribution);
    expect_order_by_bag(stream(), batch);
    expect_order_by_row(stream(), batch);
  }
  expect_order_by_bag(stream(),
                      {pool(), stream(), tables, 33, MultiHotDistribution::kUniform, false});
  expect_order_by_row(stream(), {pool(), stream(), {{.rows = 9}}, 33});
}

struct SparseShape {
  int64_t samples;
  int64_t dim;
  uint32_t rows;

  /// Rows that a GPU reads 16 bytes at a time need their alignment.
  int64_t margin() const { return dim % 4 == 0 ? 4 : 3; }
};

constexpr SparseShape kSparseShapes[] = {{1, 130, 5},  {35, 33, 50}, {35, 1, 50}, {3, 136, 5},
                                         {35, 12, 50}, {9, 64, 5},   {40, 13, 50}};
/// One row is in half of all places, and threads share the others.
constexpr SparseShape kSkewedShape = {2000, 2, 900};

std::vector<TableLayout> sparse_tables(const SparseShape& shape) {
  return {{.rows = 3},
          {.rows = shape.rows, .pooling = Pooling::kMean},
          {.rows = 7, .expansion = 2, .pooling = Pooling::kMean}};
}

TEST_P(EveryBackend, PoolingMatchesDoubleLoop) {
  const auto check = [&](const SparseShape& shape, NumberType type) {
    const int64_t dim = shape.dim;
    const IndexedBags batch(pool(), stream(), sparse_tables(shape), shape.samples);
    Matrices make(pool(), stream(), type, shape.margin());
    const auto weights = make.array(make.values(batch.key_count * dim));
    const auto pooled = make.blank(shape.samples, 3 * dim);
    Words slots;
    for (const Words& bag : batch.bags) {
      for (const uint32_t key : bag) slots.push_back(kFirstSlot + batch.slot_of(key));
    }

    stream().run(PoolBags{batch.index, to_device(slots),
                          from_first_slot({dim, weights.floats()}, 0), pooled});

    EXPECT_TRUE(pooled.holds([&](int64_t sample, int64_t col) {
      Sum sum;
      for (const uint32_t key : batch.bag(col / dim, sample)) {
        sum += weights(0, batch.slot_of(key) * dim + col % dim) / batch.divisor(col / dim, sample);
      }
      return sum;
    }));
  };
  for (const NumberType type : kEveryType) {
    for (const SparseShape& shape : kSparseShapes) check(shape, type);
  }
  check(kSkewedShape, NumberType::kFloat32);
}

/// Rows, a gradient of their pooled values, and the operation that joins them.
class RowUpdate {
 public:
  RowUpdate(MemoryPool& pool, Stream& stream, const SparseShape& shape, NumberType type,
            OptimizerKind kind)
      : pool_(pool),
        stream_(stream),
        dim_(shape.dim),
        optimizer_{kind, kTestEpsilon},
        batch_(pool, stream, sparse_tables(shape), shape.samples),
        make_(pool, stream, type, shape.margin()),
        upstream_(make_.random(shape.samples, 3 * dim_)),
        sums_(make_.blank_array(std::ssize(batch_.occurrences) * dim_)),
        weights_(make_.array(make_.values(batch_.key_count * dim_))),
        moments_(make_.array(make_.values(batch_.key_count * dim_ * 2, 0, 0.1F))),
        touched_(upload(std::vector<uint8_t>(batch_.key_count))) {
    for (const auto& [key, places] : batch_.occurrences) slots_.push_back(batch_.slot_of(key));
  }

  void run(UpdateRows::Phase phase, const StepState& state = kThirdStep) {
    Words slots = slots_;
    for (uint32_t& slot : slots) slot += kFirstSlot;
    stream_.run(UpdateRows{phase, batch_.index, upload(slots),
                           from_first_slot({dim_, weights_.floats(), moments_.floats(), touched_},
                                           optimizer_.state_width(dim_)),
                           upstream_, phase == UpdateRows::kSumAndApply ? nullptr : sums_.floats(),
                           optimizer_, upload<StepState>({state})});
  }

  void expect_sums() const {
    std::vector<Sum> want;
    for (const auto& [key, places] : batch_.occurrences) {
      for (int64_t i = 0; i < dim_; ++i) {
        Sum& sum = want.emplace_back();
        for (const auto& [feature, sample] : places)
          sum += upstream_(sample, feature * dim_ + i) / batch_.divisor(feature, sample);
      }
    }
    EXPECT_TRUE(array_holds(sums_, want));
  }

  void expect_unchanged() const {
    EXPECT_TRUE(weights_.unchanged());
    EXPECT_TRUE(moments_.unchanged());
    EXPECT_EQ(stream_.download(touched_, batch_.key_count), std::vector<uint8_t>(batch_.key_count));
  }

  /// Starts from the sums that the device made, so that their rounding needs no allowance here.
  void expect_applied() const {
    const auto sums = stream_.download(sums_.floats(), sums_.cols);
    auto weights = exactly(weights_);
    auto moments = exactly(moments_);
    std::vector<uint8_t> touched(batch_.key_count);
    for (size_t u = 0; u < slots_.size(); ++u) {
      const auto first = sums.begin() + u * dim_;
      reference_update(optimizer_.kind, {first, first + dim_}, &weights[slots_[u] * dim_],
                       &moments[slots_[u] * optimizer_.state_width(dim_)]);
      touched[slots_[u]] = 1;
    }
    EXPECT_TRUE(array_holds(weights_, weights));
    EXPECT_TRUE(array_holds(moments_, moments));
    EXPECT_EQ(stream_.download(touched_, batch_.key_count), touched);
  }

 private:
  template <class T>
  T* upload(const std::vector<T>& values) {
    T* array = pool_.array<T>(&MemoryPlan::batches, std::ssize(values));
    stream_.upload(array, values);
    return array;
  }

  MemoryPool& pool_;
  Stream& stream_;
  int64_t dim_;
  Optimizer optimizer_;
  IndexedBags batch_;
  Matrices make_;
  TestMatrix upstream_;
  TestMatrix sums_;
  TestMatrix weights_;
  TestMatrix moments_;
  uint8_t* touched_;
  Words slots_;
};

TEST_P(EveryBackend, RowGradientsMatchDoubleLoop) {
  for (const NumberType type : kEveryType) {
    for (const SparseShape& shape : kSparseShapes) {
      RowUpdate update(pool(), stream(), shape, type, OptimizerKind::kSgd);
      update.run(UpdateRows::kSum, {.skip = 1});  // The flag is still the last step's.
      update.expect_sums();
      update.expect_unchanged();
    }
  }
}

TEST_P(EveryBackend, RowUpdateFollowsPyTorchsFormulasInOneVisitOrTwo) {
  for (const auto phase : {UpdateRows::kSumAndApply, UpdateRows::kApply}) {
    const auto check = [&](const SparseShape& shape, OptimizerKind kind) {
      SCOPED_TRACE(fmt::format("phase {}, optimiser {}, dim {}", static_cast<int>(phase),
                               static_cast<int>(kind), shape.dim));
      RowUpdate update(pool(), stream(), shape, NumberType::kFloat32, kind);
      update.run(UpdateRows::kSum);
      update.expect_sums();
      update.run(phase);
      update.expect_applied();
    };
    for (const OptimizerKind kind : kEveryOptimizer) {
      for (const SparseShape& shape : std::span(kSparseShapes).first(5)) check(shape, kind);
    }
    check(kSkewedShape, OptimizerKind::kAdagrad);
  }
}

TEST_P(EveryBackend, RowsInThousandsOfBagsGetEveryGradientOnce) {
  // Small whole numbers add exactly in any order, so one term too many or too few shows.
  constexpr int64_t kSamples = 21'000;
  const IndexedBags batch(pool(), stream(), {{.rows = 3}, {.rows = 90}, {.rows = 1}}, kSamples);
  const auto value = [](int64_t sample, int64_t col) {
    return static_cast<float>(1 + RandomKey{3}.at(sample).at(col).below(7));
  };
  for (const int64_t dim : {1, 4}) {
    std::vector<float> upstream(kSamples * 3 * dim);
    for (int64_t i = 0; i < std::ssize(upstream); ++i)
      upstream[i] = value(i / (3 * dim), i % (3 * dim));
    std::vector<float> want;
    for (const auto& [key, places] : batch.occurrences) {
      for (int64_t i = 0; i < dim; ++i) {
        float& sum = want.emplace_back();
        for (const auto& [feature, sample] : places) sum += value(sample, feature * dim + i);
      }
    }
    auto* sums = device_array<float>(std::ssize(want));

    stream().run(UpdateRows{
        .phase = UpdateRows::kSum,
        .index = batch.index,
        .store = {dim},
        .pooled_gradient = {to_device(upstream), NumberType::kFloat32, kSamples, 3 * dim, 3 * dim},
        .row_gradients = sums,
        .state = to_device<StepState>({{}})});

    EXPECT_EQ(stream().download(sums, std::ssize(want)), want);
  }
}

TEST_P(EveryBackend, SkippedStepLeavesRows) {
  for (const OptimizerKind kind : kEveryOptimizer) {
    RowUpdate update(pool(), stream(), kSparseShapes[0], NumberType::kFloat16, kind);
    update.run(UpdateRows::kSum);
    update.run(UpdateRows::kApply, {.learning_rate = 1, .skip = 1});
    update.expect_unchanged();
  }
}

TEST_P(EveryBackend, InitialRowsAreTheSameBitsOnEveryDevice) {
  for (const auto& shape : {std::pair{1, 130}, {5, 33}, {33'000, 1}}) {
    const int64_t dim = shape.second;
    const auto weights =
        Matrices(pool(), stream(), NumberType::kFloat32, 0).blank_array(shape.first * dim);
    stream().run(InitRows{weights.floats(), shape.first, dim, RandomKey{5}, 0.3F});
    EXPECT_TRUE(weights.holds(
        [&](auto, auto i) { return Sum{0.3F * RandomKey{5}.at(i / dim).symmetric(i % dim)}; }));
  }
}

constexpr uint32_t kBagDraws = 40'000;

/// The share of hashed bag members that `counts`, against the expected share.
template <class Predicate>
void expect_share(MultiHotDistribution distribution, uint32_t rows, double share,
                  const Predicate& counts) {
  double hits = 0;
  for (uint32_t i = 0; i < kBagDraws; ++i) {
    hits += counts(
        bag_member({.rows = rows, .feature = i % 1000 / 5}, distribution, i % 5, 1 + i / 1000));
  }
  // Five standard deviations of the binomial.
  EXPECT_NEAR(hits / kBagDraws, share, 5 * std::sqrt(share * (1 - share) / kBagDraws));
}

TEST(HashedBags, UniformMembersAreEven) {
  constexpr auto kUniform = MultiHotDistribution::kUniform;
  for (uint32_t want = 0; want < 7; ++want) {
    expect_share(kUniform, 7, 1.0 / 7, [&](uint32_t row) { return row == want; });
  }
  // A 32-bit modulo would put half of the draws in the first third.
  expect_share(kUniform, 3U << 30, 1.0 / 3, [](uint32_t row) { return row < 1U << 30; });
}

TEST(HashedBags, ParetoMembersHaveTheReferencesTail) {
  constexpr auto kPareto = MultiHotDistribution::kPareto;
  constexpr uint32_t kRows = 0xFFFFFFFF;
  for (const uint32_t least : {1, 15, 10'000, 100'000'000}) {
    expect_share(kPareto, kRows, std::pow(1.0 + least, -0.25),
                 [&](uint32_t row) { return row >= least; });
  }
  // Draws beyond int32 all become -2^31 modulo the rows.
  expect_share(kPareto, kRows, std::pow(0x1p31, -0.25),
               [](uint32_t row) { return row == kRows - 0x80000000; });
}

}  // namespace
}  // namespace hotrow
