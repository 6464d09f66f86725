#include "backtest/results.h"

#include <fmt/format.h>
#include <cmath>
#include <functional>
#include <numeric>

namespace hotrow {
namespace {

std::optional<Estimate> estimate_of(size_t periods,
                                    const std::function<std::optional<double>(size_t)>& value_of) {
  std::vector<double> values;
  for (size_t period = 0; period < periods; ++period) {
    if (const std::optional<double> value = value_of(period)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  const double count = std::ssize(values);
  Estimate estimate{std::accumulate(values.begin(), values.end(), 0.0) / count};
  double squares = 0;
  for (const double value : values) squares += (value - estimate.mean) * (value - estimate.mean);
  if (count > 1) estimate.error = std::sqrt(squares / (count - 1) / count);
  return estimate;
}

}  // namespace

std::string Strategy::name() const {
  if (kind == kNever) return "never retrain";
  return fmt::format("{} {}", kind == kUpdate ? "update" : "from scratch",
                     every == 1 ? "each period" : fmt::format("every {} periods", every));
}

std::optional<Estimate> BacktestResults::mean(const Strategy& strategy, size_t figure) const {
  return estimate_of(periods.size(),
                     [&](size_t period) { return strategy.periods[period][figure].value; });
}

std::optional<double> BacktestResults::difference_in(size_t period, const Strategy& strategy,
                                                     size_t figure) const {
  const auto &own = strategy.periods[period][figure].value,
             &base = strategies.front().periods[period][figure].value;
  return own && base ? std::optional(*own - *base) : std::nullopt;
}

std::optional<Estimate> BacktestResults::difference(const Strategy& strategy, size_t figure) const {
  return estimate_of(periods.size(),
                     [&](size_t period) { return difference_in(period, strategy, figure); });
}

}  // namespace hotrow
