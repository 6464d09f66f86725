// Times hotrow::Predictor on Criteo rows that are in memory, and prints the figures as JSON.
// Usage: predict_rate MODEL ROWS.tsv BATCH [--threads=N ...]

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <hotrow/predictor.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "base/stopwatch.h"
#include "data/criteo/criteo.h"

namespace {

using Value = hotrow::Predictor::Value;

constexpr size_t kColumns = hotrow::kCriteoDense + hotrow::kCriteoSparse;
constexpr int kTimedPasses = 5;
constexpr size_t kSingleRows = 20'000;

std::vector<Value> read_values(const char* path) {
  std::vector<Value> values;
  std::ifstream lines(path);
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    for (size_t i = 1; i <= kColumns; ++i) {
      Value& value = values.emplace_back();
      if (!fields.at(i).empty())
        value = int64_t{std::stoll(fields[i], nullptr, i <= hotrow::kCriteoDense ? 10 : 16)};
    }
  }
  return values;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("Usage: predict_rate MODEL ROWS.tsv BATCH [OPTIONS]");
  hotrow::Predictor model(argv[1], {argv + 4, argv + argc});
  const std::vector<Value> values = read_values(argv[2]);
  const std::span all(values);
  const size_t batch = std::stoull(argv[3]) * kColumns;
  const auto score_all = [&] {
    double sum = 0;
    for (size_t first = 0; first < all.size(); first += batch) {
      for (const double score :
           model.predict(all.subspan(first, std::min(batch, all.size() - first))))
        sum += score;
    }
    return sum;
  };
  const double rows = static_cast<double>(all.size()) / kColumns;
  const double mean = score_all() / rows;
  const hotrow::Stopwatch watch;
  for (int pass = 0; pass < kTimedPasses; ++pass) score_all();
  const double rate = kTimedPasses * rows / watch.seconds();

  std::vector<double> seconds;
  for (size_t row = 0; row < kSingleRows; ++row) {
    const hotrow::Stopwatch one;
    model.predict(all.subspan(row * kColumns % all.size(), kColumns));
    seconds.push_back(one.seconds());
  }
  std::ranges::sort(seconds);
  fmt::print(
      R"({{"rows_per_second": {}, "median_seconds": {}, "p99_seconds": {}, "mean_score": {}}})",
      rate, seconds[kSingleRows / 2], seconds[kSingleRows * 99 / 100], mean);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
