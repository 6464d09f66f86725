#include "train/health/id_checks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/parallel_tasks.h"
#include "base/text.h"
#include "features/number_transform.h"
#include "train/health/shuffled_rows.h"

namespace hotrow {
namespace {

/// A table with a fault. The figures are empty for one without.
struct FaultyTable {
  std::string name;
  double severity = 0;
  std::string figures;
};

/// "'a' (figures), 'b' (figures) and 9 more tables", worst first. Empty if none has figures.
std::string list_faulty(std::vector<FaultyTable> tables) {
  constexpr size_t kNamed = 3;
  std::erase_if(tables, [](const FaultyTable& table) { return table.figures.empty(); });
  std::ranges::stable_sort(tables, std::greater(), &FaultyTable::severity);
  std::vector<std::string> items(tables.size());
  std::ranges::transform(tables, items.begin(), [](const FaultyTable& table) {
    return fmt::format("{} ({})", quote(table.name), table.figures);
  });
  return list_some(items, kNamed);
}

/// The ids that a sample has once or not at all, if the whole data has them often enough to learn.
/// Good-Turing gives their frequency, and Chao's estimator their number.
double live_but_rare(double once, double twice, double data_over_sample) {
  constexpr double kLiveCount = 4;
  constexpr double kFewestPairs = 50;
  if (twice < kFewestPairs || 2 * twice * data_over_sample < kLiveCount * once) return 0;
  return once + once * once / (2 * twice);
}

FaultyTable folding_of(const std::vector<int64_t>& ids, int64_t table_rows,
                       double data_over_sample) {
  // A table with a row for each hashed id has 1.6 ids on each row that it uses.
  constexpr int64_t kCrowdedIdsPerRow = 2;
  constexpr int64_t kChanceIds = 10;
  constexpr double kLeastDisplacedShare = 0.1;
  const auto is_bucket = [](int64_t id) { return id >= kFirstDerivedId && id < kFirstCellId; };
  const bool has_buckets = std::ranges::any_of(ids, is_bucket);
  absl::flat_hash_map<int64_t, int64_t> counts, commonest_of_row;
  for (const int64_t id : ids) ++counts[id == kMissingId ? 0 : id];
  int64_t live = 0;
  int64_t displaced = 0;
  std::array<double, 3> seen_times{};
  for (const auto& [id, count] : counts) {
    if (count <= 2) ++seen_times[count];
    if (count < 2) continue;
    ++live;
    int64_t& commonest = commonest_of_row[(id % table_rows + table_rows) % table_rows];
    displaced += std::min(commonest, count);
    commonest = std::max(commonest, count);
  }
  int64_t rows = std::ssize(commonest_of_row);
  // What the sample itself shows needs no crowding, least of all with more ids than rows.
  const double least_share = live > table_rows + table_rows / 10 + kChanceIds ? 0.05 : 0.25;
  const bool is_evident =
      !has_buckets && live >= rows + kChanceIds && displaced >= least_share * ids.size();
  if (const double rare = live_but_rare(seen_times[1], seen_times[2], data_over_sample); rare > 0) {
    // They are taken to fall on rows at random. Only one that is first on its row keeps it.
    const double gained = (table_rows - rows) * -std::expm1(-rare / table_rows);
    live += std::llround(rare);
    rows += std::llround(gained);
    displaced += std::llround(seen_times[1] * (1 - gained / rare));
  }
  const double share = static_cast<double>(displaced) / std::max<size_t>(ids.size(), 1);
  const bool is_crowded =
      live >= kCrowdedIdsPerRow * rows + kChanceIds && share >= kLeastDisplacedShare;
  if (!is_evident && !is_crowded) {
    if (!has_buckets) return {};
    // Numbers that may be ids are judged without their buckets too.
    std::vector<int64_t> own = ids;
    std::erase_if(own, is_bucket);
    return folding_of(own, table_rows, data_over_sample);
  }
  return {.severity = share,
          .figures = fmt::format(
              "{} ids on {} row{}, {:.0f}% of lookups share a row with a more common id",
              format_count(live), format_count(rows), rows == 1 ? "" : "s", 100 * share)};
}

double mean_label(const RowSample& sample, int64_t label) {
  double sum = 0;
  for (int64_t row = 0; row < sample.rows(); ++row) sum += sample.label(row, label);
  return sum / sample.rows();
}

/// How far a score sets the rows with a label above the mean over the others, in its standard
/// deviations. Unlike a correlation, that hardly depends on the label rate.
class LabelLink {
 public:
  void add(double score, bool is_high) {
    count_[is_high ? 1 : 0] += 1;
    sum_[is_high ? 1 : 0] += score;
    squares_ += score * score;
  }
  double strength() const {
    if (count_[0] == 0 || count_[1] == 0) return 0;
    const double count = count_[0] + count_[1];
    const double variance = squares_ / count - std::pow((sum_[0] + sum_[1]) / count, 2);
    if (variance < 1e-12) return 0;
    return (sum_[1] / count_[1] - sum_[0] / count_[0]) / std::sqrt(variance);
  }
  /// Of strength(), squared. Infinite without rows of both labels.
  double error_squared() const { return 1 / count_[0] + 1 / count_[1]; }

 private:
  std::array<double, 2> count_{}, sum_{};
  double squares_ = 0;
};

/// The share of its link that is left in validation, if that is small beyond chance.
std::optional<double> broken_link(const LabelLink& train, const LabelLink& val, double most_kept) {
  constexpr double kStandardErrors = 5;
  const double lost = train.strength() - val.strength();
  const double chance = kStandardErrors * std::sqrt(train.error_squared() + val.error_squared());
  if (train.strength() <= 0 || lost <= chance || val.strength() >= most_kept * train.strength())
    return std::nullopt;
  return std::max(0.0, val.strength() / train.strength());
}

/// What half of a training sample says of one feature's ids, by one label.
class KnownIds {
 public:
  /// How other rows look in that light.
  struct View {
    int64_t lookups = 0;
    int64_t seen = 0;
    LabelLink link;
    std::vector<float> tail_effects;  ///< Of each row's ids, without the commonest ones.

    double seen_share() const { return static_cast<double>(seen) / std::max<int64_t>(lookups, 1); }
  };

  KnownIds(const RowSample& train, int64_t feature, int64_t label)
      : feature_(feature), label_(label) {
    double label_sum = 0;
    for (int64_t row = 0; row < train.rows(); ++row) {
      if (!train.is_in_first_half(row)) continue;
      ++rows_;
      label_sum += train.label(row, label);
      for (const int64_t id : train.bag(row, feature)) {
        Tally& tally = tallies_[id];
        tally.count += 1;
        tally.label_sum += train.label(row, label);
      }
    }
    rate_ = label_sum / rows_;
  }

  /// An id that has a row in `vocabulary`, which may be null, counts as seen.
  View view(const RowSample& sample, bool is_training, const IdMap* vocabulary) const {
    constexpr double kCommonShare = 0.01;
    constexpr double kPriorCount = 20;
    View view{.tail_effects = std::vector<float>(sample.rows())};
    for (int64_t row = 0; row < sample.rows(); ++row) {
      if (is_training && sample.is_in_first_half(row)) continue;
      std::optional<double> sum;
      for (const int64_t id : sample.bag(row, feature_)) {
        if (id == kMissingId) continue;
        ++view.lookups;
        const auto found = tallies_.find(id);
        if (found == tallies_.end()) {
          if (vocabulary != nullptr && vocabulary->row_of(feature_, id) != IdMap::kRareRow)
            ++view.seen;
          continue;
        }
        ++view.seen;
        const auto [count, label_sum] = found->second;
        const double effect = (label_sum - rate_ * count) / (count + kPriorCount);
        sum = sum.value_or(0) + effect;
        if (count < kCommonShare * rows_) view.tail_effects[row] += effect;
      }
      if (sum) view.link.add(*sum, sample.label(row, label_) > rate_);
    }
    return view;
  }

 private:
  struct Tally {
    float count = 0;
    float label_sum = 0;
  };

  int64_t feature_;
  int64_t label_;
  int64_t rows_ = 0;
  double rate_ = 0;
  absl::flat_hash_map<int64_t, Tally> tallies_;
};

struct SplitViews {
  KnownIds::View train, val;
};

FaultyTable unseen_in(const SplitViews& views) {
  constexpr int64_t kFewestLookups = 50;
  constexpr double kLeastExpectedShare = 0.1;
  constexpr double kStandardErrors = 2;
  const double expected = views.train.seen_share();
  const double seen = views.val.seen_share();
  const int64_t lookups = std::min(views.train.lookups, views.val.lookups);
  const double least = std::max(kLeastExpectedShare, kStandardErrors / std::sqrt(lookups + 1));
  if (lookups < kFewestLookups || expected < least || seen >= expected / 3) return {};
  return {.severity = expected - seen,
          .figures = fmt::format("{:.0f}% unseen, against {:.0f}% within training",
                                 100 * (1 - seen), 100 * (1 - expected))};
}

FaultyTable kept_link(double kept, double lost) {
  return {.severity = lost,
          .figures = fmt::format("{:.0f}% of their link to the label is left", 100 * kept)};
}

/// Numbering by frequency gives the commonest ids the same numbers in any split. The others have
/// few rows each, so it takes all tables together to see that they changed.
std::string renumbered_tails(const RowSample& train, const RowSample& val,
                             const std::vector<SplitViews>& views,
                             const std::vector<std::string>& names, int64_t label) {
  const double mean = mean_label(train, label);
  const auto link_of = [&](std::span<const SplitViews> tables, bool is_training) {
    const RowSample& sample = is_training ? train : val;
    LabelLink link;
    for (int64_t row = 0; row < sample.rows(); ++row) {
      if (is_training && sample.is_in_first_half(row)) continue;
      double sum = 0;
      for (const SplitViews& table : tables)
        sum += (is_training ? table.train : table.val).tail_effects[row];
      link.add(sum, sample.label(row, label) > mean);
    }
    return link;
  };
  const std::optional<double> kept = broken_link(link_of(views, true), link_of(views, false), 0.5);
  if (!kept) return "";
  std::vector<double> lost;
  lost.reserve(views.size());
  for (const SplitViews& table : views)
    lost.push_back(link_of({&table, 1}, true).strength() - link_of({&table, 1}, false).strength());
  return fmt::format("the rarer ids of all features together ({}), most of all in {}",
                     kept_link(*kept, 0).figures,
                     quote(names[std::ranges::max_element(lost) - lost.begin()]));
}

/// The one whose rows lie most evenly around its mean, which shows the ids' effects best.
int64_t most_even_label(const RowSample& sample) {
  std::vector<double> lean(sample.label_count());
  for (int64_t label = 0; label < sample.label_count(); ++label) {
    const double mean = mean_label(sample, label);
    for (int64_t row = 0; row < sample.rows(); ++row)
      lean[label] += sample.label(row, label) > mean ? 1 : -1;
  }
  return std::ranges::min_element(lean, {}, [](double sum) { return std::abs(sum); }) -
         lean.begin();
}

}  // namespace

std::string check_folding(const RowSample& train, int64_t data_rows, const Schema& schema,
                          const IdMap& ids) {
  if (ids.has_vocabularies()) return "";
  std::vector<FaultyTable> tables(schema.sparse.size());
  run_parallel_tasks(std::ssize(tables), [&](int64_t table) {
    tables[table] =
        folding_of(train.ids(table), ids.table_rows()[table], 1.0 * data_rows / train.rows());
    tables[table].name = schema.sparse[table];
  });
  const std::string list = list_faulty(std::move(tables));
  if (list.empty()) return "";
  return fmt::format(
      "many ids share embedding rows, because ids are taken modulo the table size, so the model "
      "cannot tell them apart. Of the ids that recur, as estimated from {} training rows: {}. "
      "Raise --num_embeddings or --num_embeddings_per_feature, or leave them out to give common "
      "ids rows of their own.",
      format_count(train.rows()), list);
}

SplitAgreement check_split_agreement(const RowSample& train, const RowSample& val,
                                     const std::string& split, const Schema& schema,
                                     const IdMap& ids) {
  const int64_t label = most_even_label(train);
  const std::vector<int64_t> features = all_ids(schema).sparse;
  std::vector<SplitViews> views(features.size());
  run_parallel_tasks(std::ssize(features), [&](int64_t i) {
    const KnownIds known(train, features[i], label);
    views[i] = {known.view(train, true, nullptr),
                known.view(val, false, ids.has_vocabularies() ? &ids : nullptr)};
  });
  std::vector<std::string> names;
  std::vector<FaultyTable> unseen, changed;
  for (const SplitViews& table : views) {
    const std::string& name = names.emplace_back(schema.sparse[features[names.size()]]);
    unseen.emplace_back(unseen_in(table)).name = name;
    const std::optional<double> kept = broken_link(table.train.link, table.val.link, 1.0 / 3);
    if (!kept || !unseen.back().figures.empty()) continue;
    changed.emplace_back(kept_link(*kept, table.train.link.strength())).name = name;
  }

  constexpr const char* kRemedy =
      "If the splits were numbered or hashed separately, prepare them together";
  SplitAgreement found;
  if (const std::string list = list_faulty(std::move(unseen)); !list.empty()) {
    found.unseen = fmt::format(
        "{} ids are mostly unseen in a sample of the training data: {}. {}. If the ids are "
        "really new, the model knows nothing of them: retrain more often, or leave a column such "
        "as a date out with --ignore.",
        split, list, kRemedy);
  }
  std::string list = list_faulty(std::move(changed));
  if (list.empty() && found.unseen.empty())
    list = renumbered_tails(train, val, views, names, label);
  if (!list.empty()) {
    found.renumbered = fmt::format(
        "ids seem to mean other things in {} than in training: {}. {}. Otherwise check that the "
        "labels belong to their rows, and that training rows are not repeated.",
        split, list, kRemedy);
  }
  return found;
}

}  // namespace hotrow
