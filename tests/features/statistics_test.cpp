#include <gmock/gmock.h>

#include "base/random.h"
#include "data/reading.h"
#include "features/statistics/counting.h"

namespace hotrow {
namespace {

/// Three ids and a label for each row, and perhaps a time.
struct IdRows final : Dataset {
  IdRows(int64_t count, bool has_times) {
    for (int64_t row = 0; row < count; ++row) {
      const RandomKey key = RandomKey{5}.at(row);
      ids.push_back(
          {key.at(0).below(1 + key.at(1).below(60)), key.at(2).below(4), key.at(3).below(3)});
      labels.push_back(static_cast<float>(key.at(4).below(2)));
      if (has_times) times.push_back(key.at(5).below(40));
    }
  }

  const Schema& schema() const override { return names; }
  int64_t rows() const override { return std::ssize(labels); }
  BagLengths bag_lengths(int64_t /*feature*/) const override { return 1; }
  std::string describe() const override { return "rows"; }
  void read(std::span<const int64_t> chosen, Batch& batch) const override {
    batch = {.rows = std::ssize(chosen), .offsets = {0}};
    for (const int64_t row : chosen) {
      batch.dense.push_back(static_cast<float>(row));
      batch.labels.push_back(labels[row]);
      if (!times.empty()) batch.times.push_back(times[row]);
    }
    for (size_t feature = 0; feature < 3; ++feature) {
      for (const int64_t row : chosen) {
        batch.ids.push_back(ids[row][feature]);
        batch.offsets.push_back(batch.ids.size());
      }
    }
  }

  Schema names{{"row"}, {"a", "b", "c"}, {"label"}};
  std::vector<std::array<int64_t, 3>> ids;
  std::vector<float> labels;
  std::vector<double> times;
};

constexpr int64_t kWidth = 7;  // The row's number, then a count and a mean for each statistic.
constexpr double kPrior = 0.4, kSmoothing = 2;

struct Counted {
  explicit Counted(const IdRows& data, int64_t most_bytes = 1 << 30)
      : statistics(empty_statistics(
            {{{{{0}}, kSmoothing}, {{{0}, {1}}, kSmoothing}, {{{0}, {1}, {2}}, kSmoothing}},
             {{.is_rate = true, .prior = kPrior}}},
            data.schema())),
        training(read_all_rows(data)),
        scored(training) {
    const Labels labels(data.schema().labels);
    const RankingOptions options{.directory = std::filesystem::temp_directory_path()};
    count_rows(statistics, data, labels, {most_bytes, options});
    TrainingStatistics(TrainingStatistics::make_files(statistics, data, labels, options),
                       kWidth - 1)
        .add_inputs(row_range(0, data.rows()), training);
    statistics.add_inputs(scored);
  }

  std::vector<float> training_row(int64_t row) const {
    return {training.dense.begin() + row * kWidth, training.dense.begin() + (row + 1) * kWidth};
  }

  IdStatistics statistics;
  Batch training, scored;
};

/// The inputs of a row, from the rows that `is_seen` lets through.
std::vector<float> slow_inputs(const IdRows& data, int64_t row, const auto& is_seen,
                               int64_t least_count = 1) {
  std::vector<float> inputs = {static_cast<float>(row)};
  for (const int keys : {1, 2, 3}) {
    double count = 0, sum = 0;
    for (int64_t other = 0; other < data.rows(); ++other) {
      if (!is_seen(other) ||
          !std::equal(data.ids[row].begin(), data.ids[row].begin() + keys, data.ids[other].begin()))
        continue;
      ++count;
      sum += data.labels[other];
    }
    if (count < least_count) count = sum = 0;
    const double rate = (sum + kSmoothing * kPrior) / (count + kSmoothing);
    inputs.push_back(static_cast<float>(std::log1p(count)));
    inputs.push_back(
        static_cast<float>(std::log(rate / (1 - rate)) - std::log(kPrior / (1 - kPrior))));
  }
  return inputs;
}

auto near(const std::vector<float>& want) {
  return testing::Pointwise(testing::FloatNear(1e-5), want);
}

TEST(IdStatistics, NewRowsSeeAllTrainingRows) {
  const IdRows data(1500, false);
  const Counted counted(data);
  for (int64_t row = 0; row < data.rows(); row += 13) {
    EXPECT_THAT(std::span(counted.scored.dense).subspan(row * kWidth, kWidth),
                near(slow_inputs(data, row, [](int64_t) { return true; })));
  }
}

TEST(IdStatistics, ARowsOwnLabelChangesNoBitOfItsInputs) {
  IdRows data(1500, false);
  const Counted before(data);
  for (const int64_t row : {0, 700, 1499}) {
    data.labels[row] = 1 - data.labels[row];
    const Counted after(data);
    EXPECT_EQ(after.training_row(row), before.training_row(row));
    EXPECT_NE(after.training.dense, before.training.dense);
    data.labels[row] = 1 - data.labels[row];
  }
}

TEST(IdStatistics, WithTimesARowSeesOnlyEarlierRows) {
  // There are fewer times than periods, so each is a period of its own.
  const IdRows data(1500, true);
  for (const int64_t most_bytes : {1 << 30, 12'000}) {
    const Counted counted(data, most_bytes);
    const int64_t least = counted.statistics.least_count;
    EXPECT_EQ(least > 1, most_bytes == 12'000);
    EXPECT_LE(counted.statistics.bytes(), most_bytes);
    for (int64_t row = 0; row < data.rows(); row += 13) {
      const auto is_earlier = [&](int64_t other) { return data.times[other] < data.times[row]; };
      EXPECT_THAT(counted.training_row(row), near(slow_inputs(data, row, is_earlier, least)))
          << row;
    }
  }
}

TEST(IdStatistics, KnowTheirOwnRowsAgain) {
  IdRows data(6000, false);
  const Counted counted(data);
  EXPECT_GT(share_counted(counted.statistics, data), 0.9);
  for (auto& ids : data.ids) ids[2] += 3;
  EXPECT_LT(share_counted(counted.statistics, data), 0.05);
}

}  // namespace
}  // namespace hotrow
