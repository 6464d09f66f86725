#include "features/drift/departures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/text.h"

namespace hotrow {
namespace {

std::string percent_of(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.0095 ? 1 : 0);
}

std::string number_or_date(const Column& column, double value) {
  constexpr double kSecondsOfShownYears = 9e11;
  if (column.role != Role::kTime || std::abs(value) > kSecondsOfShownYears)
    return fmt::format("{:.9g}", value);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(std::llround(std::floor(value / 86400))))};
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

/// Each check gives the figures of its fault, or "".
class ColumnJudge {
 public:
  ColumnJudge(const ColumnWatch& watch, int64_t feature, const UsualValues* usual,
              const KnownValues& known)
      : feature_(feature),
        column_(watch.column(feature)),
        tally_(watch.tallies()[feature]),
        now_(tally_.shares()),
        has_usual_(usual != nullptr),
        usual_(has_usual_ ? *usual : UsualValues{.rows = 1'000'000}),
        known_(known) {}

  std::string missing() const {
    constexpr int64_t kRowsWithoutRates = 200;
    if (!has_usual_)
      return now_.missing == 1 && now_.rows >= kRowsWithoutRates ? "in every row" : "";
    // A column that is seldom filled may still be worth much.
    const double least_gap = now_.missing == 1 ? 0.01 : 0.1;
    if (!has_risen(&UsualValues::missing, now_.rows, least_gap, 0.2)) return "";
    return against_usual(&UsualValues::missing, "of rows");
  }

  std::string filled() const {
    if (now_.rows < 500 || usual_.rows < 100 || usual_.missing < 0.2 || now_.missing > 0) return "";
    return fmt::format("never missing, against {} of rows in training", percent_of(usual_.missing));
  }

  std::string respelled() const {
    if (column_ == nullptr || column_->is_dense()) return "";
    std::vector<const Unknown*> matches;
    for (const Unknown& value : tally_.unknown_sample) {
      if (!value.text.empty() && known_.lookalike(feature_, value.text)) matches.push_back(&value);
    }
    if (matches.empty()) return "";
    // Among many new values, a few look like known ones by chance.
    const double by_chance = (0.05 + 4 * known_.lookalike_share(feature_)) *
                             (tally_.unknown_sample.size() - matches.size());
    const bool is_closed = has_usual_ && usual_.unknown < 0.001;
    if (share_of(matches.size()) < 0.002 || matches.size() < by_chance + (is_closed ? 0 : 5))
      return "";
    const std::string& text = commonest(matches);
    const std::string twin = *known_.lookalike(feature_, text);
    return fmt::format("{} of values, such as {} for {}", percent_of(share_of(matches.size())),
                       quote_in_ascii(text), quote_in_ascii(twin));
  }

  std::string rounded() const {
    if (column_ == nullptr) return "";
    std::vector<const Unknown*> round;
    for (const Unknown& value : tally_.unknown_sample) {
      const bool has_exponent =
          value.text.find("e+") != std::string::npos || value.text.find("E+") != std::string::npos;
      if (has_exponent || could_be_rounded(value.id)) round.push_back(&value);
    }
    if (round.size() < 16 || round.size() < 0.8 * tally_.unknown_sample.size() ||
        share_of(round.size()) < 0.01 || !known_.has_long_ids(feature_))
      return "";
    return fmt::format("{} of values{}", percent_of(share_of(round.size())), such_as(round));
  }

  std::string rescaled() const {
    constexpr double kLeastFactor = 5;
    if (column_ == nullptr || column_->role == Role::kTime || tally_.logs < 50) return "";
    // A unit moves the logarithms and keeps their spread, which a narrow choice of rows does not.
    const double shift = now_.log_mean - usual_.log_mean;
    if (2 * now_.log_spread <= usual_.log_spread || now_.log_spread >= 2 * usual_.log_spread ||
        std::abs(shift) < std::max(std::log2(kLeastFactor), usual_.log_spread))
      return "";
    const double factor = std::exp2(std::abs(shift));
    const double digit = std::pow(10, std::floor(std::log10(factor)) - 1);
    return fmt::format("about {:g} times {}, such as {:.3g} where {:.3g} was typical",
                       std::round(factor / digit) * digit, shift > 0 ? "larger" : "smaller",
                       std::copysign(std::exp2(now_.log_mean), tally_.least + tally_.most),
                       std::copysign(std::exp2(usual_.log_mean), column_->transform.center));
  }

  std::string far_numbers() const { return is_time() ? "" : out_of_range(); }
  std::string far_times() const { return is_time() ? out_of_range() : ""; }

  std::string unknown() const {
    std::vector<const Unknown*> all;
    absl::flat_hash_map<int64_t, int64_t> counts;
    for (const Unknown& value : tally_.unknown_sample) {
      all.push_back(&value);
      ++counts[value.id];
    }
    if (!has_usual_) {
      // Rare ids are unknown in sound data too. But a common one would have got a row.
      double common = 0;
      for (const auto& [id, count] : counts) {
        if (count > 1 && share_of(count) * tally_.ids >= 9.5) common += share_of(count);
      }
      if (common <= 0.5) return "";
      return fmt::format("{} of values{}", percent_of(now_.unknown), such_as(all));
    }
    // One request may well have one new user in all of its rows.
    if (counts.size() < 3 && usual_.unknown > 0.001 && now_.rows < 1000) return "";
    // Users and items come and go, but a column such as a country seldom gains values.
    const double least_loss = std::min(0.5, 0.2 + 10 * usual_.unknown);
    if (!has_risen(&UsualValues::unknown, std::min(tally_.ids, now_.rows), 0.15, least_loss))
      return "";
    return against_usual(&UsualValues::unknown, "of values") + such_as(all);
  }

 private:
  using Unknown = ColumnTally::UnknownValue;
  using Share = double UsualValues::*;

  bool is_time() const { return column_ != nullptr && column_->role == Role::kTime; }

  /// Whether a share of `count` values is `least_gap` above its usual one, has taken `least_loss`
  /// of what that left, and is beyond chance.
  bool has_risen(Share share, int64_t count, double least_gap, double least_loss) const {
    constexpr double kLeastSurprise = 16;  // By Chernoff's bound, once in ten million.
    const double now = now_.*share;
    const double usual = usual_.*share;
    if (now - usual < std::max(least_gap, least_loss * (1 - usual))) return false;
    const double highest = std::max(
        0.01, usual + 3 * std::sqrt((usual * (1 - usual) + 1.0 / usual_.rows) / usual_.rows));
    if (now <= highest) return false;
    const double rest = now == 1 ? 0 : (1 - now) * std::log((1 - now) / (1 - highest));
    return count * (now * std::log(now / highest) + rest) > kLeastSurprise;
  }

  std::string against_usual(Share share, const char* of_what) const {
    const std::string now = fmt::format("{} {}", percent_of(now_.*share), of_what);
    return has_usual_ ? fmt::format("{}, against {} in training", now, percent_of(usual_.*share))
                      : now;
  }

  std::string out_of_range() const {
    if (!has_risen(&UsualValues::out_of_range, tally_.numbers, 0.04, 0)) return "";
    return fmt::format(
        "{}, such as {} where training had {} to {}",
        against_usual(&UsualValues::out_of_range, "of values"),
        number_or_date(*column_, tally_.too_low > tally_.too_high ? tally_.least : tally_.most),
        number_or_date(*column_, column_->transform.least),
        number_or_date(*column_, column_->transform.most));
  }

  /// The share of all ids that so many of the sample stand for.
  double share_of(size_t sampled) const {
    return now_.unknown * sampled / tally_.unknown_sample.size();
  }

  static const std::string& commonest(const std::vector<const Unknown*>& values) {
    absl::flat_hash_map<int64_t, int64_t> counts;
    for (const Unknown* value : values) ++counts[value->id];
    const auto rank = [&](const Unknown* value) {
      return std::tuple(!value->text.empty(), counts[value->id], value->lot);
    };
    return std::ranges::max(values, {}, rank)->text;
  }

  static std::string such_as(const std::vector<const Unknown*>& values) {
    const std::string& text = commonest(values);
    return text.empty() ? "" : ", such as " + quote(text);
  }

  int64_t feature_;
  const Column* column_;
  const ColumnTally& tally_;
  UsualValues now_;
  bool has_usual_;
  UsualValues usual_;
  const KnownValues& known_;
};

struct Departure {
  std::string (ColumnJudge::*check)() const;
  const char* what;
  const char* cause;
};

/// A column is named under the first that it has, so the more exact causes come first.
constexpr std::array kDepartures = {
    Departure{&ColumnJudge::missing, "values are missing",
              "The likely cause is a join or an export that failed. Fill them as in training."},
    Departure{&ColumnJudge::filled, "values that used to be missing are filled in",
              "The likely cause is a default such as 0 or -1. Leave them missing, as in training."},
    Departure{&ColumnJudge::rounded, "long ids have lost their last digits",
              "They likely went through floats, as in pandas when a column has a missing value. "
              "Keep them as integers (pandas' Int64) or as text."},
    Departure{&ColumnJudge::respelled, "known values are spelt in another way, and count as new",
              "They differ only in letter case, spaces, Unicode form or leading zeros. Write them "
              "as in training."},
    Departure{&ColumnJudge::rescaled, "numbers are on a different scale",
              "The likely cause is another unit. Convert them, or train a new model on this data."},
    Departure{&ColumnJudge::far_numbers, "numbers lie far beyond the training's range",
              "Scoring clips them to that range. Check their unit, and for a code such as -999 "
              "that means missing. If they are right, an update on them widens the range."},
    Departure{
        &ColumnJudge::far_times, "times lie far outside the training's",
        "Scoring clips them to the first or last time in training. Check their unit and format, "
        "which --time_format sets. If they are right, an update on them widens the range."},
    Departure{&ColumnJudge::unknown, "many values are new",
              "They were likely numbered, hashed or written in another way. If they are really "
              "new, only an update or a new model can learn them."},
};

}  // namespace

std::vector<std::string> find_departures(const ColumnWatch& watch, const Schema& schema,
                                         const UsualColumns& usual, const KnownValues& known,
                                         const std::vector<std::string>& passed_over) {
  constexpr size_t kWithFigures = 3;
  constexpr size_t kNamed = 100;
  std::array<std::vector<std::string>, kDepartures.size()> columns;
  for (int64_t feature = 0; feature < std::ssize(schema.sparse); ++feature) {
    const std::string& name = schema.sparse[feature];
    if (std::ranges::count(passed_over, name) > 0) continue;
    const auto found = usual.find(name);
    const ColumnJudge judge(watch, feature, found == usual.end() ? nullptr : &found->second, known);
    for (size_t kind = 0; kind < kDepartures.size(); ++kind) {
      const std::string figures = (judge.*kDepartures[kind].check)();
      if (figures.empty()) continue;
      const bool has_room = columns[kind].size() < kWithFigures;
      columns[kind].push_back(quote(name) + (has_room ? " (" + figures + ")" : ""));
      break;
    }
  }
  std::vector<std::string> warnings;
  for (size_t kind = 0; kind < kDepartures.size(); ++kind) {
    if (columns[kind].empty()) continue;
    warnings.push_back(fmt::format("unlike in the data that the model was trained on, {}: {}. {}",
                                   kDepartures[kind].what, list_some(columns[kind], kNamed),
                                   kDepartures[kind].cause));
  }
  return warnings;
}

}  // namespace hotrow
