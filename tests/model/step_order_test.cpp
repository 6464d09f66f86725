// The order in which a step queues its work, which decides what can overlap.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstring>

#include "backend/cpu/cpu_backend.h"
#include "model/model.h"
#include "model/networks/networks.h"

namespace hotrow {
namespace {

using Events = std::vector<std::string>;

/// Lists products by their role and the weights' size, and the updates. Computes nothing.
class ListingStream final : public Stream {
 public:
  ListingStream(Events& events, std::string name, ListingStream* second = nullptr)
      : events_(events), name_(std::move(name)), second_(second) {}

  void run(const Operation& operation) override {
    if (std::holds_alternative<UpdateRows>(operation)) events_.push_back(name_ + "rows");
    if (std::holds_alternative<UpdateDense>(operation)) events_.emplace_back("weights");
    const auto* product = std::get_if<Product>(&operation);
    if (product == nullptr || product->count > 1 ||
        (!product->transpose_a && !product->transpose_b))
      return;
    const Matrix& weights = product->transpose_a ? product->c : product->b;
    events_.push_back(fmt::format("{}{} {}x{}", name_,
                                  product->transpose_a ? "gradient" : "forward", weights.rows,
                                  weights.cols));
  }
  Stream& beside() override { return *second_; }
  void zero(void* /*device*/, int64_t /*bytes*/) override {}
  void upload_bytes(void* /*device*/, const void* /*host*/, int64_t /*bytes*/) override {}
  void download_bytes(void* /*host*/, const void* /*device*/, int64_t /*bytes*/) override {}
  void wait() override {}
  std::unique_ptr<Fence> make_fence() override { return nullptr; }

 private:
  Events& events_;
  std::string name_;
  ListingStream* second_;
};

/// For a job of one rank.
class ListingCollectives final : public Collectives {
 public:
  explicit ListingCollectives(Events& events) : Collectives(0, 1), events_(events) {}

  std::string library() const override { return "a list"; }
  void join(Stream& /*stream*/, Ticket ticket) override {
    if (ticket != 0) events_.push_back("join " + events_[ticket - 1]);
  }

 private:
  Ticket list(const char* name) {
    events_.emplace_back(name);
    return std::ssize(events_);
  }
  Ticket start(Stream& /*stream*/, const AllReduce<float>& /*op*/) override { return list("sum"); }
  Ticket start(Stream& /*stream*/, const AllReduce<double>& /*op*/) override {
    return list("loss");
  }
  Ticket start(Stream& /*stream*/, const AllGather& /*op*/) override { return list("gather"); }
  Ticket start(Stream& /*stream*/, const ReduceScatter& /*op*/) override { return list("scatter"); }
  Ticket start(Stream& /*stream*/, const AllToAll& op) override {
    if (op.send_bytes.front() > 0) std::memcpy(op.to, op.from, op.send_bytes.front());
    return list("exchange");
  }

  Events& events_;
};

Events events_of_a_step(bool is_shared) {
  const ModelConfig config{.dense_features = 3,
                           .embedding = {.features = {{"id", 9}}, .dim = 8},
                           .dense_layers = {8},
                           .over_layers = {600, 601, 602, 603, 1}};
  const BatchCapacity capacity{2, {1}};
  const Batch batch{2, std::vector<float>(6), {0, 1}, {0, 1, 2}, {4, 7}};
  Events events;
  ListingCollectives collectives(events);
  const auto backend = make_cpu_backend({});
  MemoryPool pool(*backend, MemoryPool::kAllocate);
  Placement placement{.is_shared = is_shared, .collectives = &collectives};
  if (is_shared)
    placement.groups = {
        {plan_sharding(tables_of(config)[0], {}, capacity, {1 << 20}, Sharding::kTable)}};
  Model model(pool, config, {}, capacity, placement);
  const auto loading = backend->make_stream(StreamRole::kLoader, Precision::kFp32);
  model.initialize(*loading, 0);
  std::optional<BatchParcel> parcel;
  if (is_shared) {
    parcel.emplace(pool, model).pack(batch, batch.rows);
    parcel->announce(0);
    parcel->send();
  }
  DeviceBatch loaded(pool, model, model.capacity());
  loaded.load(*loading, batch, true, parcel ? &*parcel : nullptr);

  events.clear();
  ListingStream second(events, "beside: ");
  ListingStream stream(events, "", &second);
  model.train(stream, loaded, 0.1F);
  return events;
}

TEST(StepOrder, WeightGradientsRunBesideTheTableUpdate) {
  EXPECT_THAT(
      events_of_a_step(false),
      testing::ElementsAre("forward 8x3", "forward 600x9", "forward 601x600", "forward 602x601",
                           "forward 603x602", "forward 1x603", "beside: rows", "gradient 1x603",
                           "gradient 603x602", "gradient 602x601", "gradient 601x600",
                           "gradient 600x9", "gradient 8x3", "weights"));
}

TEST(StepOrder, EachCollectiveHasWorkToHideBehind) {
  EXPECT_THAT(events_of_a_step(true),
              testing::ElementsAre(
                  // The bottom MLP runs while the vectors travel.
                  "exchange", "forward 8x3", "join exchange", "forward 600x9", "forward 601x600",
                  "forward 602x601", "forward 603x602", "forward 1x603",
                  // Three sums take all gradients, and the vectors' gradients go before the last.
                  "gradient 603x602", "sum", "gradient 602x601", "sum", "exchange",
                  "gradient 1x603", "gradient 601x600", "gradient 600x9", "gradient 8x3", "sum",
                  "loss", "join exchange", "beside: rows", "join sum", "weights", "join sum",
                  "weights", "join sum", "weights", "rows", "join loss"));
}

}  // namespace
}  // namespace hotrow
