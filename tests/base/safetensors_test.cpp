#include "base/safetensors.h"

#include "support/scratch.h"

namespace hotrow {
namespace {

using testing::ElementsAre;

class Safetensors : public testing::Test {
 protected:
  Path write_sample() const {
    Path path = dir.path() / "sample.safetensors";
    // Not in the names' order, and the integers are not aligned.
    SafetensorsWriter writer(path,
                             {{"w", "F32", {1, 3}}, {"none", "F32", {0, 4}}, {"ids", "I64", {2}}});
    writer.append<float>({1.5F});
    writer.append<float>({-2, 3});
    writer.append<int64_t>({-1, int64_t{1} << 40});
    writer.commit();
    return path;
  }

  /// A file with this header and 8 bytes of data.
  Path with_header(const std::string& header) const {
    const uint64_t size = header.size();
    return dir.write("made.safetensors",
                     std::string(reinterpret_cast<const char*>(&size), 8) + header + "01234567");
  }

  ScratchDir dir;
};

TEST_F(Safetensors, RoundTrips) {
  const SafetensorsReader reader(write_sample());
  EXPECT_EQ(reader.tensors().size(), 3U);
  EXPECT_THAT(reader.tensor("w", "F32").shape, ElementsAre(1, 3));
  EXPECT_THAT(reader.floats("w"), ElementsAre(1.5F, -2, 3));
  EXPECT_THAT(reader.floats("none"), ElementsAre());
  EXPECT_THAT(reader.integers("ids"), ElementsAre(-1, int64_t{1} << 40));
  EXPECT_THAT([&] { reader.floats("ids"); }, throws_with<DataError>("\"ids\" has type I64"));
  EXPECT_THAT([&] { reader.floats("x"); }, throws_with<DataError>("no tensor \"x\""));
}

TEST_F(Safetensors, ReadsMetadataAndScalars) {
  const SafetensorsReader reader(with_header(
      R"({"__metadata__":{"k":"v"},"s":{"dtype":"I64","shape":[],"data_offsets":[0,8]}})"));
  EXPECT_EQ(reader.metadata().at("k"), "v");
  EXPECT_THAT(reader.integers("s"), ElementsAre(0x3736353433323130));
}

TEST_F(Safetensors, RefusesEveryTruncation) {
  const std::string whole(MappedFile(File::open(write_sample())).text());
  for (size_t size = 0; size < whole.size(); ++size) {
    const Path path = dir.write(fmt::format("cut{}", size), whole.substr(0, size));
    EXPECT_THAT([&] { SafetensorsReader{path}; },
                throws_with<DataError>(path.string(), "not a whole safetensors file"));
  }
}

TEST_F(Safetensors, RefusesDamagedHeaders) {
  const auto entry = [](const char* dtype, const char* shape, const char* offsets) {
    return fmt::format(R"({{"t":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})", dtype, shape,
                       offsets);
  };
  ASSERT_NO_THROW(SafetensorsReader{with_header(entry("F32", "[2]", "[0,8]"))});
  for (const std::string& header : std::vector<std::string>{
           "", "{", "[]", "\xFF", R"({"t":1})", R"({"t":{}})", R"({"__metadata__":{"k":1}})",
           entry("F32", "[3]", "[0,8]"), entry("F32", "[3]", "[0,12]"),
           entry("F32", "[2]", "[8,0]"), entry("F32", "[2]", "[-8,0]"), entry("F32", "[2]", "[0]"),
           entry("F32", "[-1,-2]", "[0,8]"), entry("F32", "2", "[0,8]"),
           entry("F32", "[2.5]", "[0,8]"), entry("F32", "[2]", "[1e99,8]"),
           entry("F33", "[2]", "[0,8]"), entry("F32", "[4611686018427387906]", "[0,8]")}) {
    EXPECT_THAT([&] { SafetensorsReader{with_header(header)}; },
                throws_with<DataError>("made.safetensors: not a whole"))
        << header;
  }
}

TEST_F(Safetensors, AnUnfinishedFileDoesNotAppear) {
  SafetensorsWriter writer(dir.path() / "short", {{"w", "F32", {2}}});
  writer.append<float>({1});
  EXPECT_THAT([&] { writer.commit(); }, throws_with<Error>("the header promises"));
  EXPECT_FALSE(std::filesystem::exists(dir.path() / "short"));
}

}  // namespace
}  // namespace hotrow
