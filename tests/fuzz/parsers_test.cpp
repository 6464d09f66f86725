#include "fuzz/parsers.h"

#include "support/scratch.h"

namespace hotrow {
namespace {

class DamagedInput : public testing::TestWithParam<FuzzedParser> {};

TEST_P(DamagedInput, IsRefusedByNameOrKeepsTheParsersPromises) {
  const ScratchDir dir;
  const std::vector<std::string> seeds = GetParam().seeds(dir.path());
  for (const std::string& seed : seeds) ASSERT_NO_THROW(GetParam().parse(dir.path(), seed));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string bytes = seeds[trial % seeds.size()];
    for (int i = 0; i <= trial % 3 / 2; ++i) damage(bytes, random);
    try {
      GetParam().parse(dir.path(), bytes);
    } catch (const DataError& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr(dir.path().native()));
      ++refused;
    } catch (const std::exception& fault) {
      FAIL() << fault.what() << ": " << testing::PrintToString(bytes);
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 400);
}

INSTANTIATE_TEST_SUITE_P(EveryParser, DamagedInput, testing::ValuesIn(fuzzed_parsers()),
                         [](const auto& parser) { return parser.param.name; });

}  // namespace
}  // namespace hotrow
