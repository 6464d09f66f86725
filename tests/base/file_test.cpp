#include "base/file.h"

#include <unistd.h>

#include "base/file_watch.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

std::string text_in(const Path& path) {
  return std::string(MappedFile(File::open(path)).text());
}

int64_t files_in(const ScratchDir& dir) {
  return std::distance(std::filesystem::directory_iterator(dir.path()), {});
}

TEST(File, ReadsUntilTheInputEnds) {
  const ScratchDir dir;
  File file = File::open(dir.write("a", "12345"));
  std::string buffer(3, '.');
  EXPECT_EQ(file.read(buffer), 3U);
  EXPECT_EQ(file.read(buffer), 2U);
  EXPECT_EQ(buffer, "453");
  EXPECT_EQ(file.read(buffer), 0U);
  EXPECT_EQ(text_in(dir.write("empty", "")), "");
}

TEST(File, ErrorsNameThePathAndTheCause) {
  const ScratchDir dir;
  EXPECT_THAT([&] { File::open(dir.path() / "absent"); },
              throws_with<DataError>("absent: cannot open", "No such file"));
  EXPECT_THAT([&] { write_file_atomically(dir.path() / "absent/a", ""); },
              throws_with<DataError>("absent/a", "cannot create"));
}

TEST(File, ATemporaryOneHasNoNameAndItsMappingOutlivesIt) {
  const ScratchDir dir;
  const MappedFile mapped = [&] {
    File file = File::temporary(dir.path());
    file.append("kept");
    EXPECT_EQ(files_in(dir), 0);
    return MappedFile(file);
  }();
  mapped.drop_pages();
  EXPECT_EQ(mapped.text(), "kept");
}

TEST(AtomicFile, ReplacesTheOldFileOnlyOnCommit) {
  const ScratchDir dir;
  const Path path = dir.write("model", "old");
  AtomicFile output(path);
  output.file().append("new");
  EXPECT_EQ(text_in(path), "old");
  output.commit();
  EXPECT_EQ(text_in(path), "new");
  EXPECT_EQ(files_in(dir), 1);
}

TEST(AtomicFile, LeavesNothingWhenAbandonedOrRefused) {
  const ScratchDir dir;
  AtomicFile(dir.path() / "model").file().append("half");
  EXPECT_EQ(files_in(dir), 0);

  const Path inner = dir.write("folder/inner", "safe");
  EXPECT_THAT([&] { write_file_atomically(inner.parent_path(), "x"); },
              throws_with<DataError>("folder: cannot write"));
  EXPECT_EQ(files_in(dir), 1);
  EXPECT_EQ(text_in(inner), "safe");
}

TEST(FileWatch, ACutOrRewrittenFileIsAnErrorAndAReplacedOneIsNot) {
  const ScratchDir dir;
  const std::string text(100'000, 'a');
  const std::vector<std::function<void(const Path&)>> changes = {
      [](const Path& path) { std::filesystem::resize_file(path, 0); },
      [](const Path& path) { std::filesystem::resize_file(path, 99'999); },
      [&](const Path&) { dir.write("data", std::string(text.size(), 'b')); }};
  for (const auto& change : changes) {
    const Path path = dir.write("data", text);
    const MappedFile replaced(File::open(path));
    const FileWatch of_replaced(replaced);
    write_file_atomically(path, text);
    const MappedFile file(File::open(path));
    const FileWatch watch(file);
    watch.require_unchanged();
    change(path);
    EXPECT_NE(file.text(), text);
    EXPECT_THAT([&] { watch.require_unchanged(); }, throws_with<DataError>(path.native(), "cut"));
    of_replaced.require_unchanged();
  }
}

TEST(FileWatch, WithoutOneACutFileIsNamedAndNeverReadsAsZeros) {
  GTEST_FLAG_SET(death_test_style, "fast");
  const ScratchDir dir;
  const Path path = dir.write("unwatched", "text");
  const MappedFile file(File::open(path));
  std::filesystem::resize_file(path, 0);
  EXPECT_DEATH(_exit(file.text()[0] == 0 ? 0 : 1), "unwatched: the file was cut");
}

}  // namespace
}  // namespace hotrow
