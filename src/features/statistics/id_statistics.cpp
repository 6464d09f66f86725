#include "features/statistics/id_statistics.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace hotrow {

std::vector<StatisticKey> StatisticsPlan::keys() const {
  std::vector<StatisticKey> distinct;
  for (const Statistic& statistic : statistics) {
    for (const StatisticKey& key : statistic.keys) {
      if (std::ranges::count(distinct, key.feature, &StatisticKey::feature) == 0)
        distinct.push_back(key);
    }
  }
  return distinct;
}

int64_t StatisticsPlan::prefix_of(int64_t statistic) const {
  const std::span keys(statistics[statistic].keys);
  const auto is_it = [&](const Statistic& other) {
    return std::ranges::equal(other.keys, keys.first(keys.size() - 1));
  };
  return std::ranges::find_if(statistics, is_it) - statistics.begin();
}

std::string StatisticsPlan::describe(const Schema& schema) const {
  std::vector<std::string> names;
  for (const Statistic& statistic : statistics) {
    std::string& name = names.emplace_back();
    for (const StatisticKey& key : statistic.keys)
      name += (name.empty() ? "" : " with ") + quote(schema.sparse[key.feature]);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

int64_t IdStatistics::slots(int64_t statistic) const {
  const std::vector<StatisticKey>& keys = plan.statistics[statistic].keys;
  return keys.size() == 1 ? ids.table_rows()[keys[0].feature] : pairs.table_rows()[statistic];
}

int64_t IdStatistics::bytes() const {
  int64_t bytes = 0;
  for (const IdMap* map : {&ids, &pairs}) {
    for (const auto& known : map->vocabularies()) bytes += std::ssize(known) * IdMap::kBytesPerId;
  }
  for (const auto& sums : totals) bytes += std::ssize(sums) * int64_t{sizeof(int64_t)};
  return bytes;
}

void IdStatistics::find_slots(const Batch& batch, std::vector<int64_t>& slots,
                              size_t unmapped_keys) const {
  // Each feature's ids are looked up once, however many statistics have it.
  thread_local std::vector<int64_t> rows, starts;
  rows.clear();
  starts.assign(ids.table_rows().size(), -1);
  const auto start_of = [&](const StatisticKey& key) {
    int64_t& start = starts[key.feature];
    if (start >= 0) return start;
    start = std::ssize(rows);
    for (int64_t row = 0; row < batch.distinct_rows(key.feature); ++row)
      rows.push_back(ids.row_of(key.feature, key.id_in(batch, row)));
    rows.resize(start + batch.rows, rows.empty() ? 0 : rows.back());
    return start;
  };
  slots.resize(plan.statistics.size() * batch.rows);
  for (int64_t number = 0; number < std::ssize(plan.statistics); ++number) {
    const std::vector<StatisticKey>& keys = plan.statistics[number].keys;
    if (keys.size() > unmapped_keys) continue;
    const int64_t first = start_of(keys.front());
    const int64_t last = start_of(keys.back());
    const int64_t* before =
        keys.size() > 2 ? slots.data() + plan.prefix_of(number) * batch.rows : rows.data() + first;
    for (int64_t row = 0; row < batch.rows; ++row) {
      int64_t& slot = slots[number * batch.rows + row] =
          keys.size() == 1 ? before[row] : pair_key(before[row], rows[last + row]);
      if (keys.size() > 1 && keys.size() < unmapped_keys) slot = pairs.row_of(number, slot);
    }
  }
}

void IdStatistics::inputs_of(int64_t statistic, int64_t slot, float* inputs) const {
  const Statistic& own = plan.statistics[statistic];
  const int64_t* sums = &totals[statistic][slot * totals_width()];
  const int64_t count = *sums < least_count ? 0 : *sums;
  *inputs = std::log(static_cast<float>(1 + count)) - static_cast<float>(own.count_center);
  for (const StatisticTarget& target : plan.targets) {
    const double weight = kUnit * *++sums;
    const double sum = kUnit * *++sums;
    float& input = *++inputs = 0;
    if (count == 0) continue;
    const double gain = (sum - weight * target.prior) / (std::max(weight, 0.0) + own.smoothing);
    const double rate = std::clamp(target.prior + gain, 1e-9, 1 - 1e-9);
    input =
        target.is_rate
            ? std::log(static_cast<float>(rate / (1 - rate) * (1 - target.prior) / target.prior))
            : std::asinh(static_cast<float>(2 * gain / target.deviation));
  }
}

void IdStatistics::add_inputs(Batch& batch) const {
  thread_local std::vector<int64_t> found;
  find_slots(batch, found);
  const int64_t own = widen_dense(batch, plan.inputs());
  for (int64_t statistic = 0; statistic < std::ssize(plan.statistics); ++statistic) {
    const int64_t* slots = found.data() + statistic * batch.rows;
    const int64_t width = own + plan.inputs();
    for (int64_t row = 0; row < batch.rows; ++row) {
      float* inputs = &batch.dense[row * width + own + statistic * plan.inputs_each()];
      if (row > 0 && slots[row] == slots[row - 1]) {
        std::copy_n(inputs - width, plan.inputs_each(), inputs);
      } else {
        inputs_of(statistic, slots[row], inputs);
      }
    }
  }
}

int64_t widen_dense(Batch& batch, int64_t more) {
  if (batch.rows == 0) return 0;
  const int64_t own = std::ssize(batch.dense) / batch.rows;
  batch.dense.resize(batch.rows * (own + more));
  for (int64_t row = batch.rows - 1; row > 0; --row) {
    const auto from = batch.dense.begin() + row * own;
    std::copy_backward(from, from + own, from + own + row * more);
  }
  return own;
}

}  // namespace hotrow
