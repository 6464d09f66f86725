#include "embedding/key_directory.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace hotrow {
namespace {

TEST(KeyDirectory, AgreesWithAMap) {
  // The second reaches the largest key that there can be.
  for (const int64_t key_count : {int64_t{2500}, int64_t{0xFFFFFFFF}}) {
    const int64_t lowest = key_count - 2500;
    std::mt19937 engine(1);
    KeyDirectory directory(key_count);
    std::map<uint32_t, uint32_t> want;
    for (int i = 0; i < 20'000; ++i) {
      const auto key = static_cast<uint32_t>(lowest + engine() % 2500);
      uint32_t* found = directory.find(key);
      ASSERT_EQ(found != nullptr, want.contains(key));
      if (found == nullptr) {
        directory.insert(key, want[key] = engine());
        continue;
      }
      ASSERT_EQ(*found, want[key]);
      if (engine() % 2 == 0) {
        *found = want[key] = engine();
      } else {
        directory.erase(key);
        want.erase(key);
      }
    }
    using Entries = std::vector<std::pair<uint32_t, uint32_t>>;
    for (const auto& [first, end] : {std::pair{0, 2500}, {63, 1025}, {7, 7}}) {
      Entries got;
      directory.for_each(lowest + first, lowest + end,
                         [&](uint32_t key, uint32_t value) { got.emplace_back(key, value); });
      EXPECT_EQ(got, Entries(want.lower_bound(lowest + first), want.lower_bound(lowest + end)));
    }
  }
}

}  // namespace
}  // namespace hotrow
