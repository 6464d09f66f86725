#include "train/health/feature_worth.h"

#include <algorithm>

#include "base/text.h"
#include "plan/sharding.h"
#include "train/evaluation.h"
#include "train/health/shuffled_rows.h"

namespace hotrow {
namespace {

/// Rows that one measurement may score for each sample of training. A run has two for the features
/// and up to three for the ids, which makes 1.9%, and scoring a row costs less than training on it.
constexpr double kFeatureRowsPerSample = 0.008;
constexpr double kIdRowsPerSample = 0.001;
/// A short run may spend this many operations instead: some tenths of a second on one core.
constexpr double kShortRunFeatureOperations = 3e10;
constexpr double kShortRunIdOperations = 1e10;
/// The final figures need this many rows for their order to hold between seeds. To get there, a
/// run may score up to this many for each sample of training, or for each validation row.
constexpr double kRowsToRankFeatures = 16384;
constexpr double kRankingRowsPerSample = 1;
constexpr double kRankingRowsPerValidationRow = 4;
/// Even in a large model, or the noise would hide ids that are worth nothing.
constexpr double kRowsToJudgeIds = 8192;
/// Fewer rows give figures that are all noise.
constexpr int64_t kFewestWorthRows = 128;
constexpr int64_t kMostWorthRows = 65536;

/// Arithmetic, and what takes as long on a CPU.
double operations_to_score_a_row(const Run& run) {
  constexpr double kPerTable = 5000;
  constexpr double kPerBatch = 5e6;
  return run.work.model.flops_per_sample() / 3.0 +
         kPerTable * run.settings.model.embedding.features.size() +
         kPerBatch / run.settings.global_batch;
}

class WorthMeter {
 public:
  /// Shuffled rows can have more different ids than any real batch.
  explicit WorthMeter(const Run& run)
      : run_(run),
        val_(*run.inputs.val.data),
        batch_size_(batch_that_surely_fits(run.job, run.work)) {}

  int stop_signal() const { return stop_signal_; }

  void measure_ids(int64_t rows, Worth& worth) {
    const std::optional<RowSample> sample = draw(rows);
    if (!sample) return;
    ShuffledRows data(val_, *sample);
    const std::optional<Scoring> plain = score(data, {});
    const std::optional<Scoring> mixed = plain ? score(data, all_ids(val_.schema())) : std::nullopt;
    if (!mixed) return;
    worth.score = plain->score;
    const std::vector<float>& outputs = plain->rows.outputs;
    worth.is_constant =
        std::equal(outputs.begin() + run_.labels().outputs(), outputs.end(), outputs.begin());
    worth.ids = plain->score - mixed->score;
    worth.ids_error = run_.labels().drop_error(plain->rows, mixed->rows);
  }

  void measure_features(int64_t rows, Worth& worth) {
    const std::optional<RowSample> sample = draw(rows);
    if (!sample) return;
    ShuffledRows data(val_, *sample);
    const std::optional<Scoring> plain = score(data, {});
    if (!plain) return;
    std::vector<Worth::Feature> drops;
    for (const FeatureSet& feature : each_feature(val_.schema())) {
      const std::optional<Scoring> mixed = score(data, feature);
      if (!mixed) return;
      drops.push_back({feature.name, plain->score - mixed->score,
                       run_.labels().drop_error(plain->rows, mixed->rows)});
    }
    std::ranges::stable_sort(drops, std::greater(), &Worth::Feature::drop);
    worth.features = std::move(drops);
    worth.feature_samples = sample->rows();
  }

 private:
  struct Scoring {
    ScoredRows rows;
    double score;
  };

  std::optional<RowSample> draw(int64_t rows) const {
    if (rows == 0 || stop_signal_ != 0) return std::nullopt;
    std::optional<RowSample> sample = RowSample::draw(val_, run_.inputs.val.rows, rows);
    if (run_.job.sum(sample ? 0 : 1, "the ranks' samples") > 0) return std::nullopt;
    return sample;
  }

  /// Empty on all ranks or on none: after a signal, or if there is no score.
  std::optional<Scoring> score(ShuffledRows& data, const FeatureSet& shuffled) {
    data.shuffle_only(shuffled);
    std::optional<ScoredRows> rows =
        score_rows(run_, {&data, batch_size_, data.rows()}, stop_signal_);
    const std::optional<double> all = rows ? run_.labels().score(*rows) : std::nullopt;
    if (!all) return std::nullopt;
    return Scoring{std::move(*rows), *all};
  }

  const Run& run_;
  const Dataset& val_;
  int64_t batch_size_;
  int stop_signal_ = 0;
};

}  // namespace

int64_t fewest_steps(const Run& run) {
  const Settings& settings = run.settings;
  const int64_t epochs =
      settings.patience > 0 ? std::min(settings.epochs, settings.patience + 1) : settings.epochs;
  // Endless runs are asked for with huge counts.
  return static_cast<int64_t>(std::min(1e15, 1.0 * epochs * run.inputs.train.batches()));
}

WorthRows WorthRows::affordable(const Run& run, bool judges_ids) {
  const Pass& val = run.inputs.val;
  if (val.rows < kFewestWorthRows) return {};
  const Schema& schema = val.data->schema();
  const double samples = 1.0 * fewest_steps(run) * run.settings.global_batch;
  // An update of one pass would take several times as long with a short run's allowance.
  const bool is_brief = run.settings.update && !run.settings.update->relearns;
  const double operations = (is_brief ? 10 : 1) * operations_to_score_a_row(run);
  const auto rows_per_pass = [&](double rows, size_t passes) -> int64_t {
    const double each = std::min<double>(rows / passes, std::min(val.rows, kMostWorthRows));
    return each < kFewestWorthRows ? 0 : static_cast<int64_t>(each);
  };
  const size_t passes = 1 + each_feature(schema).size();
  const int64_t for_features = rows_per_pass(
      std::max(kFeatureRowsPerSample * samples, kShortRunFeatureOperations / operations), passes);
  const double to_rank =
      std::min(kRowsToRankFeatures * passes,
               std::max(kRankingRowsPerSample * samples, kRankingRowsPerValidationRow * val.rows));
  const int64_t for_final = std::max(for_features, rows_per_pass(to_rank, passes));
  const double to_judge = judges_ids ? std::min(kRowsToJudgeIds, samples / 10) : 0;
  const int64_t for_ids = rows_per_pass(
      std::max({kIdRowsPerSample * samples, kShortRunIdOperations / operations, to_judge}), 2);
  const bool measures_ids = !all_ids(schema).sparse.empty() && (judges_ids || for_final > 0);
  return {for_features, measures_ids ? for_ids : 0, for_final == 0, for_final};
}

MeasuredWorth measure_worth(const Run& run, const WorthRows& rows) {
  if (rows.for_features == 0 && rows.for_ids == 0) return {};
  run.job.now_doing("measuring the features");
  WorthMeter meter(run);
  Worth worth;
  meter.measure_ids(rows.for_ids, worth);
  meter.measure_features(rows.for_features, worth);
  if (meter.stop_signal() != 0) return {.stop_signal = meter.stop_signal()};
  return {std::move(worth)};
}

void print_worth(const Worth& worth, const Labels& labels, Console& console) {
  constexpr size_t kNamed = 5;
  if (!worth.features.empty()) {
    std::vector<std::string> items;
    items.reserve(worth.features.size());
    for (const auto& [name, drop, error] : worth.features)
      items.push_back(fmt::format("{} {:.4f} +- {:.4f}", quote(name), drop, error));
    console.say("{} lost by shuffling a feature, in {} val rows: {}", labels.score_name(),
                format_count(worth.feature_samples), list_some(items, kNamed));
  }
  if (worth.ids)
    console.say("{} lost by shuffling all ids: {:.4f} +- {:.4f}", labels.score_name(), *worth.ids,
                worth.ids_error);
}

}  // namespace hotrow
