#include "prepare/id_numbering.h"

#include <random>
#include <unordered_map>

#include "base/file.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

using Values = std::vector<uint32_t>;

Values plainly_numbered(const Values& values, int64_t threshold) {
  std::unordered_map<uint32_t, int64_t> counts;
  for (const uint32_t value : values) ++counts[value];
  std::unordered_map<uint32_t, uint32_t> ids;
  Values numbered;
  for (const uint32_t value : values) {
    numbered.push_back(
        counts[value] < threshold ? 1 : ids.emplace(value, ids.size() + 2).first->second);
  }
  return numbered;
}

class IdNumbering : public testing::Test {
 protected:
  void expect_plain_ids(const Values& values, int64_t threshold, int64_t memory, bool spills) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), 4 * values.size());
    JoinedFiles files;
    files.add(dir.write("day_0", bytes.substr(0, 4004)));
    files.add(dir.write("day_1", bytes.substr(4004)));
    const File output = File::create(dir.path() / "ids");
    int64_t advanced = 0;

    const Numbering numbering = number_ids(
        files, output, {threshold, memory, dir.path(), [&](int64_t count) { advanced += count; }});

    Values got(values.size());
    read_items(output, 0, std::span(got));
    const Values want = plainly_numbered(values, threshold);
    EXPECT_TRUE(got == want) << "threshold " << threshold << ", memory " << memory;
    EXPECT_EQ(numbering.id_limit, std::ranges::max(want) + 1);
    EXPECT_EQ(numbering.has_spilled, spills);
    EXPECT_EQ(advanced, std::ssize(values));
  }

  ScratchDir dir;
};

TEST_F(IdNumbering, GivesTheSameIdsInMemoryAndOnDisk) {
  std::mt19937 random(1);
  Values values = {0, 0xFFFFFFFF, 0x80000000, 0};
  for (int i = 0; i < 40'000; ++i) values.push_back((random() >> random() % 32) * 2654435761U);
  for (const int64_t threshold : {0, 1, 2, 5, 1'000'000}) {
    expect_plain_ids(values, threshold, 16 << 20, false);
    expect_plain_ids(values, threshold, 64 << 10, true);
  }
}

TEST_F(IdNumbering, SplitsAgainWhenNewValuesComeLate) {
  Values values(60'000, 7);
  for (uint32_t i = 0; i < 40'000; ++i) values.push_back(i << 12);
  expect_plain_ids(values, 0, 64 << 10, true);
}

TEST_F(IdNumbering, RefusesMemoryThatNoSplitFits) {
  Values values(20'000);
  std::ranges::generate(values, std::mt19937(1));
  EXPECT_THAT([&] { expect_plain_ids(values, 0, 4 << 10, true); },
              throws_with<Error>("Raise --memory_budget"));
}

}  // namespace
}  // namespace hotrow
