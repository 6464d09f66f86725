#include "data/criteo/criteo_npy.h"

#include <algorithm>
#include <limits>
#include <random>

#include "data/criteo/click_log.h"
#include "data/criteo/npy.h"
#include "data/reading.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A file laid out by the format's description, with no padding, so that its values are unaligned.
template <class T>
std::string npy_bytes(std::string_view dtype, std::string_view shape, const std::vector<T>& values,
                      char version = 1) {
  const std::string dictionary =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}\n", dtype, shape);
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(dictionary.size());
  return std::string("\x93NUMPY") + version + '\0' + length + dictionary +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

class CriteoNpy : public testing::Test {
 protected:
  /// Sample n has dense values n + column / 16, ids 100 n - column and label n % 2.
  template <class Id = int32_t>
  void write_stem(const std::string& stem, int first, int rows) {
    std::vector<float> dense;
    std::vector<Id> ids;
    std::vector<int32_t> labels;
    for (int n = first; n < first + rows; ++n) {
      for (int column = 0; column < 13; ++column) dense.push_back(n + column / 16.0F);
      for (int column = 0; column < 26; ++column) ids.push_back(100 * n - column);
      labels.push_back(n % 2);
    }
    const std::string count = std::to_string(rows);
    dir.write(stem + "_dense.npy", npy_bytes("<f4", count + ", 13", dense));
    dir.write(stem + "_sparse.npy",
              npy_bytes(sizeof(Id) == 4 ? "<i4" : "<i8", count + ", 26", ids, 2));
    dir.write(stem + "_labels.npy", npy_bytes("<i4", count + ", 1", labels));
  }

  static void expect_samples(const Batch& batch, const std::vector<int64_t>& samples) {
    ASSERT_EQ(batch.rows, std::ssize(samples));
    for (int64_t i = 0; i < batch.rows; ++i) {
      for (int c = 0; c < 13; ++c) EXPECT_EQ(batch.dense[i * 13 + c], samples[i] + c / 16.0F);
      for (int c = 0; c < 26; ++c) EXPECT_EQ(batch.ids[c * batch.rows + i], 100 * samples[i] - c);
      EXPECT_EQ(batch.labels[i], samples[i] % 2);
    }
  }

  Splits open_days() const { return open_criteo_npy(dir.path(), CriteoLayout::kTerabyte); }
  Splits open_kaggle() const { return open_criteo_npy(dir.path(), CriteoLayout::kKaggle); }

  ScratchDir dir;
};

TEST_F(CriteoNpy, JoinsDaysOfEitherIdTypeAndHalvesTheLast) {
  write_stem("day_0", 0, 3);
  write_stem<int64_t>("day_1", 3, 70);
  write_stem("day_2", 73, 5);
  dir.write("day_7_sparse_multi_hot.npz", "");
  const Splits splits = open_days();
  expect_samples(read_all_rows(*splits.train), row_range(0, 73));
  expect_samples(read_rows(*splits.train, {72, 0, 3, 2, 2}), {72, 0, 3, 2, 2});
  expect_samples(read_all_rows(*splits.val), {73, 74, 75});
  expect_samples(read_all_rows(*splits.test), {76, 77});
  EXPECT_THAT(splits.train->describe(), HasSubstr("days 0 to 1 (3 days found"));
}

TEST_F(CriteoNpy, TakesAllTwentyFourDaysInNumericOrder) {
  for (int day = 0; day < 24; ++day) write_stem(fmt::format("day_{}", day), 2 * day, 2);
  const Splits splits = open_days();
  expect_samples(read_all_rows(*splits.train), row_range(0, 46));
  EXPECT_THAT(splits.train->describe(), HasSubstr("days 0 to 22"));
  EXPECT_THAT(splits.train->describe(), testing::Not(HasSubstr("days found")));
}

TEST_F(CriteoNpy, KaggleEvaluatesOnTrainingRowsAndSaysSo) {
  write_stem("train", 0, 5);
  const Splits splits = open_kaggle();
  expect_samples(read_all_rows(*splits.train), row_range(0, 5));
  for (const Dataset* split : {splits.val.get(), splits.test.get()}) {
    expect_samples(read_all_rows(*split), {3, 4});
    EXPECT_THAT(split->describe(), HasSubstr("inflated"));
  }
}

TEST_F(CriteoNpy, RefusesMissingDaysAndFiles) {
  write_stem("day_0", 0, 2);
  EXPECT_THAT([&] { open_days(); }, throws_with<DataError>("at least two days"));
  write_stem("day_2", 0, 2);
  EXPECT_THAT([&] { open_days(); }, throws_with<DataError>("none for day_1"));
  write_stem("day_1", 0, 2);
  std::filesystem::remove(dir.path() / "day_2_dense.npy");
  EXPECT_THAT([&] { open_days(); }, throws_with<DataError>("day_2_dense.npy"));
}

TEST_F(CriteoNpy, RefusesAFileThatDoesNotFit) {
  write_stem("train", 0, 2);
  const std::vector<float> values(26);
  const std::string good = npy_bytes("<f4", "2, 13", values);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {"0\t1\t2\n", "not a NumPy file"},
      {npy_bytes("<f4", "2, 13", values, 4), "version 4"},
      {good.substr(0, 30), "truncated"},
      {good.substr(0, good.size() - 1), "truncated"},
      {good + "x", "too long"},
      {npy_bytes("<f4", "4611686018427387906, 13", values), "truncated"},
      {npy_bytes("<f4", "-2, -13", values), "header"},
      {std::string(good).replace(good.find("False"), 5, "True "), "Fortran"},
      {npy_bytes(">f4", "2, 13", values), "little-endian"},
      {npy_bytes("<i4", "2, 13", values), "the type is <i4"},
      {npy_bytes("<f4", "13, 2", values), "(13, 2)"},
      {npy_bytes("<f4", "1, 13", std::vector<float>(13)), "has 1 rows"},
  };
  for (const auto& [bytes, message] : cases) {
    dir.write("train_dense.npy", bytes);
    EXPECT_THAT([&] { open_kaggle(); }, throws_with<DataError>("train_dense.npy", message));
  }
}

TEST_F(CriteoNpy, RefusesValuesThatWouldRuinTraining) {
  write_stem("train", 0, 3);
  std::vector<float> dense(39);
  dense[1] = -std::numeric_limits<float>::infinity();
  dense[13 + 12] = std::numeric_limits<float>::quiet_NaN();
  dir.write("train_dense.npy", npy_bytes("<f4", "3, 13", dense));
  dir.write("train_labels.npy", npy_bytes("<i8", "3,", std::vector<int64_t>{0, 1, -1}));
  const Splits splits = open_kaggle();
  EXPECT_THAT([&] { read_rows(*splits.train, {0}); },
              throws_with<DataError>("train_dense.npy: row 0", "int_1:", "-inf"));
  EXPECT_THAT([&] { read_rows(*splits.train, {1}); }, throws_with<DataError>("int_12", "nan"));
  EXPECT_THAT([&] { read_rows(*splits.val, {0}); },
              throws_with<DataError>("train_labels.npy: row 2", "-1 is not 0 or 1"));
}

TEST_F(CriteoNpy, ADamagedHeaderIsRefusedOrHarmless) {
  write_stem("train", 0, 2);
  const std::string good = contents_of(dir.path() / "train_dense.npy");
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string bytes = good;
    bytes[random() % (good.find('\n', 10) + 1)] = static_cast<char>(random());
    if (trial % 4 == 0) bytes.resize(random() % bytes.size());
    dir.write("train_dense.npy", bytes);
    try {
      expect_samples(read_all_rows(*open_kaggle().train), {0, 1});
    } catch (const DataError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 200);
}

/// How much of the mapping of `file` is resident.
int64_t resident_kibibytes(const Path& file) {
  const std::string mappings = contents_of("/proc/self/smaps");
  return std::stol(mappings.substr(mappings.find("Rss:", mappings.find(file.native())) + 4));
}

TEST_F(CriteoNpy, AScanDoesNotKeepTheFileResident) {
  write_click_log_npy(dir.path(), "train", {100'000});  // 20 MiB of ids.
  const Splits splits = open_kaggle();
  for (int64_t first = 0; first < 90'000; first += 1000) {
    read_rows(*splits.train, row_range(first, first + 1000));
  }
  EXPECT_LT(resident_kibibytes(dir.path() / "train_sparse.npy"), 8 << 10);
}

TEST(Npy, WritesTheHeaderThatNumPyWrites) {
  std::string want("\x93NUMPY\1\0v\0", 10);
  want += "{'descr': '<i4', 'fortran_order': False, 'shape': (2, 3), }";
  want.resize(127, ' ');
  EXPECT_EQ(npy_header("<i4", {2, 3}), want + '\n');

  const std::string bytes = npy_header("<f8", {1}) + "12345678";
  const NpyArray npy = parse_npy("a.npy", bytes);
  EXPECT_THAT(npy.shape, ElementsAre(1));
  EXPECT_EQ(npy.values, "12345678");
}

TEST_F(CriteoNpy, AFileThatShrinksWhileOpenIsNamed) {
  for (const std::string name : {"day_0_dense.npy", "day_0_sparse.npy", "day_0_labels.npy"}) {
    write_stem("day_0", 0, 3000);
    write_stem("day_1", 3000, 10);
    const Splits splits = open_days();
    std::filesystem::resize_file(dir.path() / name, 1000);
    Batch batch;
    EXPECT_THAT([&] { splits.train->read(std::vector<int64_t>{2999}, batch); },
                throws_with<DataError>(name, "cut short"));
  }
}

}  // namespace
}  // namespace hotrow
