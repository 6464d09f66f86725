#include <gmock/gmock.h>

#include <cmath>

#include "model/parity_case.h"
#include "support/backends.h"

namespace hotrow {
namespace {

TEST_P(EveryBackend, Fp32MatchesTorchRec) {
  ASSERT_THAT(parity_case_names(), testing::SizeIs(testing::Ge(27)));
  double worst = 0;
  for (const std::string& name : parity_case_names()) {
    const ParityCase parity(name);
    Tensors got = CaseRun(backend(), parity).train_all();
    for (const auto& [tensor, stored] : parity.file.tensors()) {
      if (!tensor.starts_with("final/") && !tensor.ends_with("/logits") &&
          !tensor.ends_with("/loss")) {
        continue;
      }
      const double error = relative_error(got[tensor], parity.file.floats(tensor));
      // Five times the most that PyTorch's own fp32 run differs from its fp64 run.
      EXPECT_LE(error, 1e-5) << name << ": " << tensor;
      worst = std::max(worst, error);
    }
  }
  RecordProperty("worst_error", fmt::format("{:.1e}", worst));
}

double distance(const std::vector<float>& a, const std::vector<float>& b) {
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) squares += std::pow(a[i] - b.at(i), 2);
  return std::sqrt(squares);
}

/// `unit` is the precision's largest relative rounding error.
void expect_near_torchrec(Backend& backend, Precision precision, double unit) {
  double worst_logits = 0;
  double worst_movement = 0;
  for (const std::string& name : parity_case_names()) {
    SCOPED_TRACE(name);
    const ParityCase parity(name, precision);
    const Tensors got = CaseRun(backend, parity).train_all();
    // About one rounding for each layer on the way to the logits.
    EXPECT_LE(relative_error(got.at("step0/logits"), parity.file.floats("step0/logits")), 8 * unit);
    // Adagrad and Adam move a weight by the whole rate on the sign of a near-zero gradient.
    if (parity.training.optimizer.kind != OptimizerKind::kSgd) continue;

    for (const auto& [tensor, values] : got) {
      const auto want = parity.file.floats(tensor);
      if (!tensor.starts_with("final/")) {
        // Ten steps' errors add up as a random walk.
        const double error = relative_error(values, want);
        EXPECT_LE(error, 8 * unit * std::sqrt(10)) << tensor;
        worst_logits = std::max(worst_logits, error);
      } else {
        // Rounding switches a share of the ReLUs that is near `unit`, and each switch changes a
        // gradient by its whole size. So a tensor's path is off by about the root of `unit`.
        const auto initial = parity.file.floats("initial" + tensor.substr(tensor.find('/')));
        const double error = distance(values, want) / distance(initial, want);
        EXPECT_LE(error, 6 * std::sqrt(unit)) << tensor;
        worst_movement = std::max(worst_movement, error);
      }
    }
  }
  testing::Test::RecordProperty("worst_logit_error", fmt::format("{:.1e}", worst_logits));
  testing::Test::RecordProperty("worst_movement_error", fmt::format("{:.1e}", worst_movement));
}

TEST_P(EveryBackend, Bf16StaysNearTorchRec) {
  expect_near_torchrec(backend(), Precision::kBf16, 0x1p-8);
}

TEST_P(EveryBackend, Tf32StaysNearTorchRec) {
  if (!backend().is_native(Precision::kTf32)) GTEST_SKIP() << "This device has no TF32";
  // Tensor cores may cut an operand short and not round it, which costs a whole last place.
  expect_near_torchrec(backend(), Precision::kTf32, 0x1p-10);
}

TEST_P(EveryBackend, Fp16StaysNearTorchRec) {
  expect_near_torchrec(backend(), Precision::kFp16, 0x1p-11);
}

}  // namespace
}  // namespace hotrow
