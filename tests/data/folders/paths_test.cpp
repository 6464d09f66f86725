#include "data/folders/paths.h"

#include "support/scratch.h"

namespace hotrow {
namespace {

using testing::ElementsAre;

std::vector<Path> expand_paths(const std::vector<std::string>& patterns) {
  return find_files(patterns).paths();
}

TEST(Paths, DirectoriesAndGlobsComeInNaturalOrder) {
  const ScratchDir dir;
  const Path ten = dir.write("day_10", "x");
  const Path two = dir.write("day_2", "x");
  const Path zero = dir.write("day_0", "x");
  dir.write(".hidden", "x");
  dir.write("below/day_1", "x");
  EXPECT_THAT(expand_paths({dir.path()}), ElementsAre(zero, two, ten));
  EXPECT_THAT(expand_paths({dir.path() / "day_*"}), ElementsAre(zero, two, ten));
  EXPECT_THAT(expand_paths({ten, dir.path() / "day_?"}), ElementsAre(ten, zero, two));
}

TEST(Paths, ALiteralNameWinsOverAGlob) {
  const ScratchDir dir;
  dir.write("log1", "x");
  const Path literal = dir.write("log[1]", "x");
  EXPECT_THAT(expand_paths({literal}), ElementsAre(literal));
}

TEST(Paths, ABrokenLinkIsNotSkipped) {
  const ScratchDir dir;
  std::filesystem::create_symlink("gone", dir.path() / "day_0");
  EXPECT_THAT(expand_paths({dir.path()}), ElementsAre(dir.path() / "day_0"));
}

TEST(Paths, FindingNothingIsAnError) {
  const ScratchDir dir;
  EXPECT_THAT([&] { expand_paths({dir.path() / "day_*"}); },
              throws_with<DataError>("day_*", "no file"));
  EXPECT_THAT([&] { expand_paths({dir.path()}); }, throws_with<DataError>("has no files"));
}

}  // namespace
}  // namespace hotrow
