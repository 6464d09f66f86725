// A BLAS picks its kernel by a product's shape, strides and alignment, so tests of small products
// say little about large ones. These check the very products that the GPU benchmark times.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "backend/ceiling.h"
#include "model/exact_product.h"
#include "model/model.h"
#include "support/backends.h"

namespace hotrow {
namespace {

/// The GPU bundle sets it to the benchmark's model, with one batch size and one precision.
constexpr const char* kWorkloadVariable = "HOTROW_TIMED_WORKLOAD";
constexpr const char* kSmallWorkload = R"({
  "precision": "bf16", "batch_size": 67, "dense_features": 13, "tables": 4, "embedding_dim": 8,
  "dense_layers": [16, 8], "over_layers": [36, 1], "dcn_layers": 2, "dcn_rank": 6})";

/// All that can decide which kernel computes a product.
std::string shape_of(const Product& p) {
  const auto layout = [](const Matrix& m) {
    return fmt::format("{} x {} of type {}, stride {}, {} past 256 bytes", m.rows, m.cols,
                       static_cast<int>(m.type), m.stride,
                       reinterpret_cast<uintptr_t>(m.data) % 256);
  };
  const std::string bias = fmt::format(", bias {} past", reinterpret_cast<uintptr_t>(p.bias) % 256);
  return fmt::format("a {}{}; b {}{}; c {}{}{}{}", layout(p.a), p.transpose_a ? ", transposed" : "",
                     layout(p.b), p.transpose_b ? ", transposed" : "", layout(p.c),
                     p.accumulate ? ", added to" : "", p.bias != nullptr ? bias : "",
                     p.relu ? ", ReLU" : "");
}

/// Checks each shape of product when it first meets it, and drops all other operations.
class ProductChecker final : public Stream {
 public:
  ProductChecker(std::unique_ptr<Stream> stream, std::set<std::string>& shapes)
      : stream_(std::move(stream)), shapes_(shapes) {}

  void run(const Operation& operation) override {
    const auto* product = std::get_if<Product>(&operation);
    if (product == nullptr || !shapes_.insert(shape_of(*product)).second) return;
    ASSERT_EQ(product->count, 1) << "Only single products can be checked here.";
    EXPECT_TRUE(is_exact(*stream_, *product)) << shape_of(*product);
    for (const std::string& note : stream_->take_notes()) std::cout << note << "\n";
  }

  void zero(void* /*device*/, int64_t /*bytes*/) override {}
  void upload_bytes(void* device, const void* host, int64_t bytes) override {
    stream_->upload_bytes(device, host, bytes);
  }
  void download_bytes(void* host, const void* device, int64_t bytes) override {
    stream_->download_bytes(host, device, bytes);
  }
  void wait() override { stream_->wait(); }
  std::unique_ptr<Fence> make_fence() override { return stream_->make_fence(); }

 private:
  std::unique_ptr<Stream> stream_;
  std::set<std::string>& shapes_;
};

/// A back end whose compute streams are such checkers.
class ProductCheckingBackend final : public WatchedBackend {
 public:
  using WatchedBackend::WatchedBackend;

  std::unique_ptr<Stream> make_stream(StreamRole role, Precision precision) override {
    auto stream = WatchedBackend::make_stream(role, precision);
    if (role != StreamRole::kCompute) return stream;
    return std::make_unique<ProductChecker>(std::move(stream), shapes_);
  }

  void expect_shapes(size_t least) const {
    EXPECT_GE(shapes_.size(), least);
    testing::Test::RecordProperty("product_shapes", static_cast<int>(shapes_.size()));
  }

 private:
  std::set<std::string> shapes_;
};

Precision precision_of(const nlohmann::json& workload) {
  const std::map<std::string, Precision> precisions = {{"tf32", Precision::kTf32},
                                                       {"bf16", Precision::kBf16}};
  return precisions.at(workload.at("precision"));
}

TEST_P(EveryBackend, TimedProductsOfAStepAreExact) {
  const char* given = std::getenv(kWorkloadVariable);
  const auto workload = nlohmann::json::parse(given != nullptr ? given : kSmallWorkload);
  const int64_t samples = workload.at("batch_size");
  const int64_t tables = workload.at("tables");
  ModelConfig config{.dense_features = workload.at("dense_features"),
                     .embedding = {.dim = workload.at("embedding_dim")},
                     .dense_layers = workload.at("dense_layers"),
                     .over_layers = workload.at("over_layers"),
                     .interaction = InteractionType::kDcn,
                     .dcn_layers = workload.at("dcn_layers"),
                     .dcn_rank = workload.at("dcn_rank")};
  // The sizes of tables and bags change no product.
  for (int64_t i = 0; i < tables; ++i) config.embedding.features.push_back({std::to_string(i), 1});
  Batch batch{.rows = samples,
              .dense = std::vector<float>(samples * config.dense_features),
              .labels = std::vector<float>(samples),
              .offsets = std::vector<uint32_t>(samples * tables + 1),
              .ids = std::vector<int64_t>(samples * tables)};
  std::iota(batch.offsets.begin(), batch.offsets.end(), 0);
  const TrainingConfig training{precision_of(workload), {OptimizerKind::kAdagrad, 1e-8F}};

  ProductCheckingBackend checking(GetParam());
  MemoryPool memory(checking, MemoryPool::kAllocate);
  Model model(memory, config, training, {samples, std::vector<BagLengths>(tables, 1)});
  DeviceBatch device_batch(memory, model, model.capacity());
  const auto loader = checking.make_stream(StreamRole::kLoader, training.precision);
  model.initialize(*loader, 1);
  device_batch.load(*loader, batch, true);
  loader->wait();
  model.train(*checking.make_stream(StreamRole::kCompute, training.precision), device_batch, 0.1F);

  // A layer's result and its weights' gradient have shapes of their own. Cross layers may share.
  checking.expect_shapes(2 * (config.dense_layers.size() + config.over_layers.size()));
}

TEST_P(EveryBackend, TheExactCheckSeesOneWrongElement) {
  const auto matrix = [&](int64_t rows, int64_t cols) {
    return pool().matrix(&MemoryPlan::activations, NumberType::kBFloat16, rows, cols);
  };
  const Product product{matrix(70, 9), matrix(9, 100), matrix(70, 100)};
  ASSERT_TRUE(is_exact(stream(), product));

  const Tile values = Tile::random(5, 7, 1);
  const Matrix last = product.c.shifted(69 * product.c.stride).top(1).columns(99, 1);
  for (const float wrong : {2.0F, NAN}) {
    values.upload(stream(), product.c);
    ASSERT_TRUE(values.fills(stream(), product.c));
    Tile{1, 1, {wrong}}.upload(stream(), last);
    EXPECT_THAT(values.fills(stream(), product.c).message(), testing::StartsWith("(69, 99) is "));
  }
}

TEST_P(EveryBackend, TimedProductsOfTheCeilingAreExact) {
  const char* given = std::getenv(kWorkloadVariable);
  if (given == nullptr) GTEST_SKIP() << "These are large, and the GPU bundle asks for them";
  ProductCheckingBackend checking(GetParam());
  best_product_rate(checking, precision_of(nlohmann::json::parse(given)));
  checking.expect_shapes(2);
}

}  // namespace
}  // namespace hotrow
