#include "data/criteo/npz.h"

#include <sys/mman.h>

#include <random>

#include "data/criteo/npy.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

using testing::ElementsAre;
using testing::Pair;

/// Little-endian numbers, as pairs of a width and a value.
std::string packed(std::initializer_list<std::pair<int, uint64_t>> numbers) {
  std::string bytes;
  for (const auto& [width, value] : numbers) {
    for (int i = 0; i < width; ++i) bytes += static_cast<char>(i < 8 ? value >> 8 * i : 0);
  }
  return bytes;
}

/// Stored members, laid out from the format's description. They start at `first_byte`. With `wide`,
/// offsets are in zip64 fields while sizes are not, as in a large archive of small members.
std::string zip_archive(const std::map<std::string, std::string>& members, bool wide,
                        uint64_t first_byte = 0) {
  constexpr uint64_t kOverflow = 0xFFFFFFFF;
  std::string body, directory;
  for (const auto& [name, data] : members) {
    const uint64_t offset = first_byte + body.size();
    const std::string extra =
        wide ? packed({{2, 0x5455}, {2, 1}, {1, 0}, {2, 1}, {2, 8}, {8, offset}}) : "";
    directory += "PK\1\2" + packed({{16, 0}, {4, data.size()}, {4, data.size()}, {2, name.size()}});
    directory += packed({{2, extra.size()}, {10, 0}, {4, wide ? kOverflow : offset}})
                     .append(name)
                     .append(extra);
    body += "PK\3\4" + packed({{14, 0}, {4, kOverflow}, {4, kOverflow}, {2, name.size()}, {2, 20}});
    body += name + packed({{2, 1}, {2, 16}, {8, data.size()}, {8, data.size()}}).append(data);
  }
  const uint64_t start = first_byte + body.size();
  const uint64_t count = members.size();
  body += directory;
  if (wide) {
    body += "PK\6\6" + packed({{8, 44}, {12, 0}, {8, count}, {8, count}, {8, directory.size()}});
    body +=
        packed({{8, start}}) + "PK\6\7" + packed({{4, 0}, {8, start + directory.size()}, {4, 1}});
  }
  return body + "PK\5\6" +
         packed({{4, 0},
                 {2, count},
                 {2, count},
                 {4, directory.size()},
                 {4, wide ? kOverflow : start}}) +
         packed({{2, 2}}) + "hi";
}

TEST(Npz, FindsMembersBeyondFourGigabytes) {
  constexpr uint64_t kFirstByte = uint64_t{5} << 30;
  const std::string tail = zip_archive({{"0.npy", "abc"}, {"1.npy", "de"}}, true, kFirstByte);
  const size_t size = kFirstByte + tail.size();
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  char* bytes = static_cast<char*>(pages);
  tail.copy(bytes, 2);
  tail.copy(bytes + kFirstByte, tail.size());
  EXPECT_THAT(parse_npz("a.npz", {bytes, size}),
              ElementsAre(Pair("0.npy", "abc"), Pair("1.npy", "de")));
  munmap(pages, size);
}

/// A few changed, lost or repeated bytes, in memory that ends where they do, so that a sanitizer
/// sees a read beyond them.
std::vector<char> mutated(const std::string& good, std::mt19937& random) {
  std::string bytes = good;
  for (uint32_t edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random() % bytes.size();
    const size_t length = std::min<size_t>(1 + random() % 8, bytes.size() - at);
    const uint32_t kind = random() % 8;
    if (kind < 3) bytes[at] = static_cast<char>(random());
    if (kind == 3) bytes[at] = "0123456789,()'"[random() % 14];
    if (kind == 4) bytes.replace(at, length, length, random() % 2 == 0 ? '\0' : '\xFF');
    if (kind == 5) bytes.erase(at, length);
    if (kind == 6) bytes.insert(at, bytes.substr(at, length));
    if (kind == 7) bytes.resize(at);
  }
  return {bytes.begin(), bytes.end()};
}

/// Every mutant must be refused by name, or pass `check`. Both must happen.
void expect_refused_or_sound(const std::string& good, const auto& check) {
  constexpr int kTrials = 3000;
  std::mt19937 random(good.size());
  int refused = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::vector<char> bytes = mutated(good, random);
    try {
      check(std::string_view(bytes.data(), bytes.size()));
    } catch (const DataError& error) {
      ++refused;
      ASSERT_TRUE(std::string_view(error.what()).starts_with("mutant: ")) << error.what();
    }
  }
  EXPECT_GT(refused, kTrials / 2);
  EXPECT_LT(refused, kTrials - 30);
}

bool lies_within(std::string_view part, std::string_view whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

TEST(Npz, AMutatedArchiveIsRefusedOrStaysWithinItself) {
  for (const bool wide : {false, true}) {
    const std::string good = zip_archive({{"0.npy", "abcdefgh"}, {"1.npy", "ijkl"}}, wide);
    ASSERT_THAT(parse_npz("a.npz", good),
                ElementsAre(Pair("0.npy", "abcdefgh"), Pair("1.npy", "ijkl")));
    expect_refused_or_sound(good, [](std::string_view bytes) {
      for (const auto& [name, member] : parse_npz("mutant", bytes)) {
        EXPECT_TRUE(lies_within(member, bytes)) << name;
      }
    });
  }
}

TEST(Npy, AMutatedFileIsRefusedOrHasTheValuesThatItPromises) {
  expect_refused_or_sound(npy_header("<i4", {3, 2}) + std::string(24, 'x'), [](auto bytes) {
    const NpyArray npy = parse_npy("mutant", bytes);
    int64_t promised = npy.item_bytes;
    for (const int64_t extent : npy.shape) promised *= extent;
    EXPECT_EQ(std::ssize(npy.values), promised);
    EXPECT_TRUE(lies_within(npy.values, bytes));
  });
}

}  // namespace
}  // namespace hotrow
