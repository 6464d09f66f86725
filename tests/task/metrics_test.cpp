#include "task/binary/auc.h"

#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "data/batch.h"
#include "support/fixtures.h"
#include "support/thread_ranks.h"
#include "task/labels.h"
#include "task/task.h"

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
    EXPECT_NEAR(got[kAuroc].value(), want["auroc"], 1e-14);
    EXPECT_NEAR(got[kLogLoss].value(), want["logloss"], 1e-10);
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
        EXPECT_NEAR(got[kAuroc].value(), want["auroc"], 1e-14);
        EXPECT_NEAR(got[kLogLoss].value(), want["logloss"], 1e-10);
      }
    }
  });
}

TEST(Metrics, PredictingTheClickRateHasEntropyAndCalibrationOne) {
  const Metrics got = metrics_of(std::vector(4, std::log(1.0F / 3)), {0, 1, 0, 0});
  EXPECT_NEAR(got[kNormalizedEntropy].value(), 1, 1e-7);
  EXPECT_NEAR(got[kCalibration].value(), 1, 1e-7);
}

TEST(Metrics, PredictingAHalfForAQuarterIsCalibratedAtTwo) {
  const Metrics got = metrics_of({0, 0, 0, 0}, {0, 1, 0, 0});
  EXPECT_EQ(got[kCalibration], 2);
  EXPECT_NEAR(got[kNormalizedEntropy].value(), 1 / 0.8112781244591328, 1e-12);
}

TEST(Metrics, LogitsThatSaturateTheSigmoidKeepTheirOrderAndAFiniteLoss) {
  const Metrics got = metrics_of({900, 1000}, {0, 1});
  EXPECT_EQ(got[kAuroc], 1);
  EXPECT_EQ(got[kLogLoss], 450);
}

TEST(Metrics, OneClassDefinesNoAuc) {
  for (const float label : {0.0F, 1.0F}) {
    const Metrics got = metrics_of({0, 0}, {label, label});
    EXPECT_FALSE(got[kAuroc]);
    EXPECT_FALSE(got[kNormalizedEntropy]);
    EXPECT_EQ(got[kCalibration].has_value(), label == 1);
    EXPECT_DOUBLE_EQ(got[kLogLoss].value(), std::log(2.0));
  }
  EXPECT_FALSE(metrics_of({}, {})[kLogLoss]);
}

TEST(BinaryTask, SeveralLabelsGiveTheMeansOfThoseThatDefineAFigure) {
  const Labels labels(std::vector<std::string>{"clicked", "never"});
  LabelTallies tally(labels);
  tally.add(std::vector<float>{-1, 0, 1, 0, 2, 0},
            {.rows = 3, .labels = {0, 0, 1, 0, 0, 0}, .groups = {7, 7, 8}});
  Job alone;
  const auto got = nlohmann::json::parse(tally.metrics(alone).to_text());
  EXPECT_EQ(got.at("auroc"), 0.5);
  EXPECT_EQ(got.at("grouped_auroc"), 1);
  EXPECT_EQ(got.at("groups").dump(), "1");
  EXPECT_TRUE(got.at("labels").at("never").at("auroc").is_null());
  const double clicked = (2 * std::log1p(std::exp(-1)) + std::log1p(std::exp(2))) / 3;
  EXPECT_NEAR(got.at("logloss"), (clicked + std::log(2.0)) / 2, 1e-12);
  EXPECT_FALSE(got.contains("accuracy"));
}

TEST(BinaryTask, AHigherAucIsBetterUnlessTheLossGrewMuch) {
  const Labels::Standing best{.score = 0.7, .loss = 1};
  EXPECT_TRUE(Labels::is_better({0.71, 1.01}, best));
  EXPECT_FALSE(Labels::is_better({0.71, 1.03}, best));
  EXPECT_FALSE(Labels::is_better({0.69, 0.5}, best));
  EXPECT_TRUE(Labels::is_better({0.7, 0.99}, best));
  EXPECT_FALSE(Labels::is_better({0.7, 0.999}, best));
}

}  // namespace
}  // namespace hotrow
