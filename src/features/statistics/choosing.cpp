#include "features/statistics/choosing.h"

#include <numeric>

#include "base/parallel_tasks.h"
#include "features/statistics/row_parts.h"

namespace hotrow {
namespace {

constexpr int64_t kChoosingRows = 65536;
constexpr size_t kMostCandidates = 12;
constexpr size_t kMostTargets = 8;
/// Only this many of them have a say in the choice.
constexpr size_t kChoosingTargets = 3;
constexpr size_t kMostStatistics = 32;
constexpr size_t kMostPairs = 14;
/// This many combinations of each length are tried with one more id, and this many results are
/// kept.
constexpr size_t kExtended = 3, kMostLonger = 5;
/// A number with fewer buckets than this may be a code.
constexpr size_t kMostCodes = 64;
/// The square of a gain's ratio to its standard error. Chance stays below it in hundreds of trials.
constexpr double kLeastEvidence = 20;
/// Shares of the label's variance: what one statistic must explain, and what all together must.
constexpr double kLeastGain = 3e-4;
constexpr double kLeastTotalGain = 2e-3;

constexpr int64_t kRowsOfACommonId = 200;
/// From here on, embedding tables learn all that single ids tell, unless that changes with time.
constexpr int64_t kRowsForEmbeddingsAlone = 500'000;

using Values = std::vector<float>;

double dot(const Values& a, const Values& b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

/// Least squares, with inputs that are added one at a time.
class Regression {
 public:
  explicit Regression(Values target) : residual_(std::move(target)) {
    add({Values(residual_.size(), 1)});
    variance_ = dot(residual_, residual_);
  }

  /// The share of the variance that these would explain, or 0 if chance may explain that.
  double gain_of(std::vector<Values> inputs) const {
    double explained = 0;
    for (const Values& direction : directions_of(std::move(inputs))) {
      double spread = 1e-30;
      for (size_t i = 0; i < direction.size(); ++i) {
        const double term = direction[i] * residual_[i];
        spread += term * term;
      }
      const double part = dot(direction, residual_);
      if (part * part > kLeastEvidence * spread) explained += part * part;
    }
    return variance_ > 0 ? explained / variance_ : 0;
  }

  void add(std::vector<Values> inputs) {
    for (Values& direction : directions_of(std::move(inputs))) {
      remove(direction, residual_);
      basis_.push_back(std::move(direction));
    }
  }

 private:
  static void remove(const Values& direction, Values& from) {
    const auto part = static_cast<float>(dot(direction, from));
    for (size_t i = 0; i < from.size(); ++i) from[i] -= part * direction[i];
  }

  /// What is new in each, at length 1.
  std::vector<Values> directions_of(std::vector<Values> inputs) const {
    std::vector<Values> directions;
    for (Values& input : inputs) {
      const double before = dot(input, input);
      for (const Values& known : basis_) remove(known, input);
      for (const Values& known : directions) remove(known, input);
      const double left = dot(input, input);
      if (left <= 1e-5 * before) continue;
      for (float& value : input) value /= static_cast<float>(std::sqrt(left));
      directions.push_back(std::move(input));
    }
    return directions;
  }

  Values residual_;
  double variance_ = 0;
  std::vector<Values> basis_;
};

/// The features with the most values. Lists and times have no one id that comes again.
std::vector<StatisticKey> candidate_keys(const Dataset& train, const Columns* columns) {
  constexpr int64_t kPilotRows = 4096;
  std::vector<StatisticKey> keys;
  for (int64_t feature = 0; feature < std::ssize(train.schema().sparse); ++feature) {
    const Role role = columns != nullptr ? columns->used[feature].role : Role::kCategory;
    const bool is_code =
        role == Role::kNumber && columns->used[feature].transform.edges.size() < kMostCodes;
    if (is_code || role == Role::kNumberAndId ||
        (role == Role::kCategory && train.bag_lengths(feature).longest <= 1))
      keys.push_back({feature, role == Role::kNumberAndId});
  }
  std::vector<absl::flat_hash_map<int64_t, int64_t>> counts(train.schema().sparse.size());
  scan_rows(train, kPilotRows, [&](const Batch& batch, std::span<const int64_t> /*rows*/) {
    for (const StatisticKey& key : keys) {
      for (int64_t row = 0; row < batch.rows; ++row) ++counts[key.feature][key.id_in(batch, row)];
    }
  });
  std::erase_if(keys, [&](const StatisticKey& key) { return counts[key.feature].size() < 2; });
  std::ranges::stable_sort(keys, std::greater(),
                           [&](const StatisticKey& key) { return counts[key.feature].size(); });
  keys.resize(std::min(keys.size(), kMostCandidates));
  return keys;
}

/// Each label's output, or its commonest classes, as far as there is room.
std::vector<StatisticTarget> targets_of(const Labels& labels) {
  std::vector<StatisticTarget> targets;
  for (int64_t label = 0; label < labels.size(); ++label) {
    const Task& task = labels[label];
    std::vector<int64_t> outputs(task.outputs());
    std::iota(outputs.begin(), outputs.end(), 0);
    if (const auto& odds = task.label.first_outputs; !odds.empty())
      std::ranges::stable_sort(outputs, std::greater(), [&](int64_t i) { return odds[i]; });
    outputs.resize(std::clamp<size_t>(kMostTargets / labels.size(), 1, outputs.size()));
    for (const int64_t output : outputs) {
      if (targets.size() < kMostTargets && task.label.weight > 0)
        targets.push_back({label, output, task.predicts_probabilities()});
    }
  }
  return targets;
}

/// Rows' ids or pairs, numbered from 0.
struct Codes {
  std::vector<uint32_t> of_row;
  uint32_t count = 0;

  static Codes of(const std::vector<int64_t>& ids) {
    absl::flat_hash_map<int64_t, uint32_t> numbers(ids.size() / 4);
    Codes codes{std::vector<uint32_t>(ids.size())};
    for (size_t i = 0; i < ids.size(); ++i)
      codes.of_row[i] = numbers.try_emplace(ids[i], numbers.size()).first->second;
    codes.count = numbers.size();
    return codes;
  }
};

struct Candidate {
  std::vector<size_t> keys;  ///< By their places among the keys that are tried.
  double gain = 0;
  Statistic statistic;
};

class Chooser {
 public:
  Chooser(const Dataset& train, const Columns* columns, const Labels& labels)
      : parts_(train),
        keys_(candidate_keys(train, columns)),
        rows_by_part_(parts_.count()),
        training_rows_(train.rows()) {
    plan_.targets = targets_of(labels);
    targets_.resize(plan_.targets.size());
    std::vector<std::vector<int64_t>> ids(keys_.size());
    scan_rows(train, kChoosingRows, [&](const Batch& batch, std::span<const int64_t> rows) {
      for (int64_t row = 0; row < batch.rows; ++row) {
        rows_by_part_[parts_.of(batch, row, rows[row])].push_back(rows_++);
        for (size_t i = 0; i < keys_.size(); ++i) ids[i].push_back(keys_[i].id_in(batch, row));
        for (size_t i = 0; i < targets_.size(); ++i)
          targets_[i].push_back(plan_.targets[i].of(labels, batch, row));
      }
    });
    std::ranges::transform(ids, back_inserter(codes_), Codes::of);
    for (size_t i = 0; i < targets_.size(); ++i) standardise(plan_.targets[i], targets_[i]);
  }

  StatisticsPlan choose(bool is_required) {
    double gain = 0;
    for (size_t target = 0; target < std::min(targets_.size(), kChoosingTargets); ++target)
      gain = std::max(gain, choose_for(targets_[target]));
    const auto is_single = [](const Candidate& candidate) { return candidate.keys.size() == 1; };
    const bool adds_nothing = training_rows_ >= kRowsForEmbeddingsAlone && !parts_.are_periods() &&
                              std::ranges::all_of(chosen_, is_single);
    if ((gain < kLeastTotalGain || adds_nothing) && !is_required) return {};
    if (chosen_.empty() && !keys_.empty())
      inputs_of(chosen_.emplace_back(Candidate{{0}}), targets_.front());
    for (const Candidate& candidate : chosen_) plan_.statistics.push_back(candidate.statistic);
    return plan_;
  }

 private:
  /// Sets the target's prior and deviation. A row that lacks it gets 0, like the prior.
  static void standardise(StatisticTarget& target, Values& values) {
    double rows = 0, sum = 0, squares = 0;
    for (const double value : values) {
      if (std::isnan(value)) continue;
      ++rows;
      sum += value;
      squares += value * value;
    }
    target.prior = target.is_rate ? (sum + 0.5) / (rows + 1) : ratio(sum, rows).value_or(0);
    target.deviation =
        std::sqrt(std::max(ratio(squares, rows).value_or(0) - target.prior * target.prior, 1e-12));
    for (float& value : values)
      value = std::isnan(value) ? 0 : static_cast<float>((value - target.prior) / target.deviation);
  }

  Codes codes_of(const Candidate& candidate) const {
    Codes codes = codes_[candidate.keys[0]];
    std::vector<int64_t> pairs(rows_);
    for (const size_t key : std::span(candidate.keys).subspan(1)) {
      for (size_t i = 0; i < pairs.size(); ++i)
        pairs[i] = int64_t{codes.of_row[i]} << 32 | codes_[key].of_row[i];
      codes = Codes::of(pairs);
    }
    return codes;
  }

  /// The means and the counts that training rows would get. It fills in the candidate's statistic.
  std::vector<Values> inputs_of(Candidate& candidate, const Values& target) const {
    const Codes codes = codes_of(candidate);
    std::vector<std::pair<double, int32_t>> totals(codes.count);
    const auto change = [&](int64_t part, int sign) {
      for (const uint32_t row : rows_by_part_[part]) {
        totals[codes.of_row[row]].first += sign * double{target[row]};
        totals[codes.of_row[row]].second += sign;
      }
    };
    for (int64_t part = 0; part < parts_.count(); ++part) change(part, 1);
    Values sums(rows_), counts(rows_);
    parts_.visit(change, [&](int64_t part) {
      for (const uint32_t row : rows_by_part_[part]) {
        const auto [sum, count] = totals[codes.of_row[row]];
        sums[row] = count > 0 ? static_cast<float>(sum) : 0;
        counts[row] = static_cast<float>(count);
      }
    });
    Statistic& statistic = candidate.statistic = {};
    for (const size_t key : candidate.keys) statistic.keys.push_back(keys_[key]);
    Values means(rows_), best;
    double least_error = HUGE_VAL;
    for (const float smoothing : {1.0F, 3.0F, 10.0F, 30.0F}) {
      for (size_t i = 0; i < means.size(); ++i) means[i] = sums[i] / (counts[i] + smoothing);
      const double error = dot(means, means) - 2 * dot(means, target);
      if (error >= least_error) continue;
      least_error = error;
      best = means;
      statistic.smoothing = smoothing;
    }
    const double whole = 1.0 * training_rows_ / rows_;
    double usual = 0;
    for (float& count : counts) usual += count = std::log(1 + count);
    statistic.count_center = std::log1p(whole * std::expm1(usual / rows_));
    return {std::move(best), std::move(counts)};
  }

  void keep(const Candidate& candidate) {
    gain_ += candidate.gain;
    if (std::ranges::count(chosen_, candidate.keys, &Candidate::keys) == 0)
      chosen_.push_back(candidate);
  }

  /// Keeps up to `most` of them, the best first, while each adds to those before. Returns those.
  std::vector<Candidate> keep_best(std::vector<Candidate> candidates, size_t most,
                                   const Values& target, Regression& regression) {
    run_parallel_tasks(std::ssize(candidates), [&](int64_t i) {
      candidates[i].gain = regression.gain_of(inputs_of(candidates[i], target));
    });
    std::erase_if(candidates,
                  [](const Candidate& candidate) { return candidate.gain < kLeastGain; });
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::gain);
    std::vector<Candidate> kept;
    for (Candidate& candidate : candidates) {
      if (kept.size() == most || chosen_.size() >= kMostStatistics) break;
      std::vector<Values> inputs = inputs_of(candidate, target);
      candidate.gain = regression.gain_of(inputs);
      if (candidate.gain < kLeastGain) continue;
      regression.add(std::move(inputs));
      keep(kept.emplace_back(candidate));
    }
    return kept;
  }

  /// Returns the share of the variance that its choices explain.
  double choose_for(const Values& target) {
    gain_ = 0;
    Regression regression(target);
    // An embedding table learns a common id as well as a statistic does, so those get none. A pair
    // gets credit only for what single ids do not tell.
    std::vector<Candidate> singles;
    for (size_t key = 0; key < keys_.size(); ++key) {
      Candidate single{{key}};
      if (codes_[key].count * kRowsOfACommonId >= training_rows_) {
        singles.push_back(std::move(single));
      } else {
        regression.add(inputs_of(single, target));
      }
    }
    keep_best(singles, singles.size(), target, regression);
    for (Candidate& single : singles) regression.add(inputs_of(single, target));
    std::vector<Candidate> pairs;
    for (size_t second = 0; second < keys_.size(); ++second) {
      for (size_t first = 0; first < second; ++first) pairs.push_back({{first, second}});
    }
    std::vector<Candidate> kept = keep_best(std::move(pairs), kMostPairs, target, regression);
    // The best combinations are then tried with one more id.
    for (size_t keys = 3; keys <= Statistic::kMostKeys; ++keys) {
      std::vector<Candidate> longer;
      for (const Candidate& base :
           std::span(kept).first(std::min<size_t>(kept.size(), kExtended))) {
        for (size_t key = 0; key < keys_.size(); ++key) {
          if (std::ranges::count(base.keys, key) == 0)
            longer.emplace_back(Candidate{base.keys}).keys.push_back(key);
        }
      }
      kept = keep_best(std::move(longer), kMostLonger, target, regression);
    }
    return gain_;
  }

  RowParts parts_;
  std::vector<StatisticKey> keys_;
  std::vector<std::vector<uint32_t>> rows_by_part_;
  int64_t training_rows_;
  uint32_t rows_ = 0;  ///< Of the sample.
  std::vector<Codes> codes_;
  std::vector<Values> targets_;
  StatisticsPlan plan_;
  std::vector<Candidate> chosen_;
  double gain_ = 0;
};

}  // namespace

StatisticsPlan choose_statistics(const Dataset& train, const Columns* columns, const Labels& labels,
                                 bool is_required) {
  return Chooser(train, columns, labels).choose(is_required);
}

}  // namespace hotrow
