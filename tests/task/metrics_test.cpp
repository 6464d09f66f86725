#include "task/binary/auc.h"

#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/fixtures.h"
#include "support/thread_ranks.h"

namespace hotrow {
namespace {

Metrics metrics_of(const std::vector<float>& logits, const std::vector<float>& labels) {
  ScoreCollector scores;
  const size_t half = logits.size() / 2;
  scores.add(std::span(logits).first(half), std::span(labels).first(half));
  scores.add(std::span(logits).subspan(half), std::span(labels).subspan(half));
  return scores.metrics();
}

TEST(Metrics, MatchScikitLearn) {
  const auto cases = nlohmann::json::parse(std::ifstream(fixtures_directory() / "reference.json"));
  ASSERT_GE(cases.at("metrics").size(), 8U);
  for (const auto& want : cases.at("metrics")) {
    const Metrics got = metrics_of(want["logits"], want["labels"]);
    EXPECT_NEAR(got.auroc.value(), want["auroc"], 1e-14);
    EXPECT_NEAR(got.logloss.value(), want["logloss"], 1e-10);
  }
}

TEST(Metrics, MatchScikitLearnOnEveryRankWhicheverClassIsRarer) {
  const auto cases = nlohmann::json::parse(std::ifstream(fixtures_directory() / "reference.json"));
  run_thread_ranks(3, [&](Job& job) {
    for (const auto& want : cases.at("metrics")) {
      for (const bool mirrored : {false, true}) {
        ScoreCollector scores;
        // Rank 2 gets no rows.
        for (size_t row = job.rank(); job.rank() < 2 && row < want["logits"].size(); row += 2) {
          const float logit = want["logits"][row];
          const float label = want["labels"][row];
          scores.add(std::array{mirrored ? -logit : logit},
                     std::array{mirrored ? 1 - label : label});
        }
        const Metrics got = scores.metrics(job);
        EXPECT_NEAR(got.auroc.value(), want["auroc"], 1e-14);
        EXPECT_NEAR(got.logloss.value(), want["logloss"], 1e-10);
      }
    }
  });
}

TEST(Metrics, PredictingTheClickRateHasEntropyAndCalibrationOne) {
  const Metrics got = metrics_of(std::vector(4, std::log(1.0F / 3)), {0, 1, 0, 0});
  EXPECT_NEAR(got.normalized_entropy.value(), 1, 1e-7);
  EXPECT_NEAR(got.calibration.value(), 1, 1e-7);
}

TEST(Metrics, PredictingAHalfForAQuarterIsCalibratedAtTwo) {
  const Metrics got = metrics_of({0, 0, 0, 0}, {0, 1, 0, 0});
  EXPECT_EQ(got.calibration, 2);
  EXPECT_NEAR(got.normalized_entropy.value(), 1 / 0.8112781244591328, 1e-12);
}

TEST(Metrics, LogitsThatSaturateTheSigmoidKeepTheirOrderAndAFiniteLoss) {
  const Metrics got = metrics_of({900, 1000}, {0, 1});
  EXPECT_EQ(got.auroc, 1);
  EXPECT_EQ(got.logloss, 450);
}

TEST(Metrics, OneClassDefinesNoAuc) {
  for (const float label : {0.0F, 1.0F}) {
    const Metrics got = metrics_of({0, 0}, {label, label});
    EXPECT_FALSE(got.auroc);
    EXPECT_FALSE(got.normalized_entropy);
    EXPECT_EQ(got.calibration.has_value(), label == 1);
    EXPECT_DOUBLE_EQ(got.logloss.value(), std::log(2.0));
  }
  EXPECT_FALSE(metrics_of({}, {}).logloss);
}

}  // namespace
}  // namespace hotrow
