#include "backend/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/stopwatch.h"

namespace hotrow {
namespace {

std::string_view product_role(const Product& product) {
  if (product.count > 1) return "matmuls, one per sample";
  if (product.transpose_a) return "matmuls, weight gradients";
  return product.transpose_b ? "matmuls, forward" : "matmuls, input gradients";
}

class ProfiledStream final : public Stream {
 public:
  ProfiledStream(std::unique_ptr<Stream> stream, Profile& profile)
      : stream_(std::move(stream)), profile_(profile) {}

  void run(const Operation& operation) override {
    if (!profile_.recording) return stream_->run(operation);
    const Stopwatch watch;
    stream_->run(operation);
    stream_->wait();
    profile_.add(operation, watch.seconds());
  }

  bool suits_tiles(const SamplePass& pass) const override { return stream_->suits_tiles(pass); }
  void run_in_tiles(const SamplePass& pass) override {
    stream_->run_in_tiles(
        {pass.samples, pass.operations, pass.kept, profile_.recording ? &profile_ : nullptr});
  }

  Stream& beside() override {
    Stream& second = stream_->beside();
    return profile_.recording || &second == stream_.get() ? *this : second;
  }
  void follow(Stream& other) override {
    if (&other != this) stream_->follow(other);
  }

  void replay(uint64_t key, absl::FunctionRef<void()> work) override {
    profile_.recording ? work() : stream_->replay(key, work);
  }

  void zero(void* device, int64_t bytes) override { stream_->zero(device, bytes); }
  void upload_bytes(void* device, const void* host, int64_t bytes) override {
    stream_->upload_bytes(device, host, bytes);
  }
  void download_bytes(void* host, const void* device, int64_t bytes) override {
    stream_->download_bytes(host, device, bytes);
  }
  void wait() override { stream_->wait(); }
  std::unique_ptr<Fence> make_fence() override { return stream_->make_fence(); }
  void* native_handle() override { return stream_->native_handle(); }
  std::vector<std::string> take_notes() override { return stream_->take_notes(); }

 private:
  std::unique_ptr<Stream> stream_;
  Profile& profile_;
};

}  // namespace

void Profile::add(std::string_view name, double seconds, double flops) {
  Cost& cost = costs_[name];
  cost.seconds += seconds;
  cost.flops += flops;
}

void Profile::add(const Operation& operation, double seconds) {
  if (const auto* product = std::get_if<Product>(&operation)) {
    return add(product_role(*product), seconds, product->flops());
  }
  const auto add_one = [&](const auto& op) {
    if constexpr (requires { op.flops(); }) {
      add(op.kName, seconds, op.flops());
    } else {
      add(op.kName, seconds);
    }
  };
  std::visit(add_one, operation);
}

void Profile::end_step(double seconds) {
  recording = false;
  ++steps_;
  seconds_ += seconds;
}

double Profile::other_seconds() const {
  double other = seconds_;
  for (const auto& [name, cost] : costs_) other -= cost.seconds;
  return std::max(other, 0.0);
}

std::map<std::string, double> Profile::seconds_per_step() const {
  if (steps_ == 0) return {};
  std::map<std::string, double> means = {{"other", other_seconds() / steps_}};
  for (const auto& [name, cost] : costs_) means.emplace(name, cost.seconds / steps_);
  return means;
}

std::string Profile::table() const {
  std::vector<std::pair<std::string_view, Cost>> lines(costs_.begin(), costs_.end());
  std::ranges::sort(lines, std::greater(), [](const auto& line) { return line.second.seconds; });
  lines.emplace_back("other", Cost{other_seconds()});
  lines.emplace_back("whole step", Cost{seconds_});

  std::string text =
      fmt::format("{:<32}{:>10}{:>8}{:>10}", "Profile", "ms/step", "share", "GFLOP/s");
  for (const auto& [name, cost] : lines) {
    text += fmt::format("\n  {:<30}{:>10.3f}{:>7.1f}%", name, 1e3 * cost.seconds / steps_,
                        100 * cost.seconds / seconds_);
    if (cost.flops > 0) text += fmt::format("{:>10.0f}", cost.flops / cost.seconds / 1e9);
  }
  return text;
}

std::unique_ptr<Stream> make_profiled_stream(std::unique_ptr<Stream> stream, Profile& profile) {
  return std::make_unique<ProfiledStream>(std::move(stream), profile);
}

}  // namespace hotrow
