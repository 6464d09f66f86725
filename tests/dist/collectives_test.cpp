#include "backend/cpu/cpu_backend.h"
#include "support/thread_ranks.h"

namespace hotrow {
namespace {

/// Whole numbers, whose sums are exact in any order.
float value_of(int rank, int64_t i) {
  return static_cast<float>((i * 7 + int64_t{rank} * 13) % 101);
}

float sum_of(int ranks, int64_t i) {
  float sum = 0;
  for (int rank = 0; rank < ranks; ++rank) sum += value_of(rank, i);
  return sum;
}

std::vector<float> listed(int64_t count, const std::function<float(int64_t)>& value) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = value(i);
  return values;
}

class HostCollectivesTest : public testing::TestWithParam<int> {
 protected:
  static void on_each_rank(const std::function<void(Collectives&, Stream&)>& body) {
    run_thread_ranks(GetParam(), [&](Job& job) {
      const auto backend = make_cpu_backend({.threads = 1});
      const auto stream = backend->make_stream(StreamRole::kCompute, Precision::kFp32);
      body(*job.open_collectives(*backend), *stream);
    });
  }
};

// Fewer values than ranks, uneven parts, and more than the sockets' buffers hold.
constexpr int64_t kCounts[] = {0, 1, 7, 1'500'001};

TEST_P(HostCollectivesTest, SumsAndGathersMatchPlainLoops) {
  on_each_rank([](Collectives& link, Stream& stream) {
    const int rank = link.rank(), ranks = link.ranks();
    const auto own_values = [&](int64_t i) { return value_of(rank, i); };
    for (const int64_t count : kCounts) {
      std::vector<float> values = listed(count, own_values);
      link.run(stream, AllReduce<float>{values.data(), count});
      EXPECT_TRUE(values == listed(count, [&](int64_t i) { return sum_of(ranks, i); })) << count;

      const int64_t part = ceil_div(count, ranks);
      std::vector<float> all = listed(part * ranks, own_values), own(part);
      link.run(stream, ReduceScatter{all.data(), own.data(), part});
      EXPECT_TRUE(own == listed(part, [&](int64_t i) { return sum_of(ranks, rank * part + i); }));

      own = listed(part, own_values);
      link.run(stream, AllGather{own.data(), all.data(), part * int64_t{sizeof(float)}});
      EXPECT_TRUE(all ==
                  listed(part * ranks, [&](int64_t i) { return value_of(i / part, i % part); }));
    }
  });
}

TEST_P(HostCollectivesTest, EachPairOfRanksExchangesABlockOfItsOwnSize) {
  const auto block = [](int from, int to) {
    return std::string((from + 2 * to) % 3 * size_t{3'000'000},
                       static_cast<char>('a' + 5 * from + to));
  };
  on_each_rank([&](Collectives& link, Stream& stream) {
    AllToAll op;
    std::string sent, wanted;
    for (int other = 0; other < link.ranks(); ++other) {
      sent += block(link.rank(), other);
      wanted += block(other, link.rank());
      op.send_bytes.push_back(std::ssize(block(link.rank(), other)));
      op.receive_bytes.push_back(std::ssize(block(other, link.rank())));
    }
    std::string got(wanted.size(), ' ');
    op.from = sent.data();
    op.to = got.data();
    link.run(stream, op);
    EXPECT_TRUE(got == wanted);
  });
}

TEST_P(HostCollectivesTest, EveryRankGetsTheLeadersMessage) {
  run_thread_ranks(GetParam(), [](Job& job) {
    for (const std::string& message : {std::string(), std::string(5'000'000, 'x') + "end"})
      EXPECT_TRUE(job.broadcast(job.is_leader() ? message : "other", "a message") == message);
  });
}

INSTANTIATE_TEST_SUITE_P(Ranks, HostCollectivesTest, testing::Values(2, 3, 5));

}  // namespace
}  // namespace hotrow
