#include "features/drift/column_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/random.h"

namespace hotrow {
namespace {

constexpr size_t kSampledUnknownValues = 256;

/// The values that are not far beyond the training's range. Tomorrow's dates, counters and days
/// written as 20240331 are all a little beyond it.
std::pair<double, double> usual_range(const Column& column) {
  constexpr double kYear = 366 * 86400;
  const double least = column.transform.least, most = column.transform.most;
  if (column.role == Role::kTime) {
    const double margin = std::max(most - least, kYear);
    return {least - margin, most + margin};
  }
  const double margin = std::max((most - least) / 2, std::max(-least, most) / 1000);
  // A long tail widens the margin, but does not make a price of -1 usual.
  return {least >= 0 ? std::max(least - margin, least / 4) : least - margin,
          most < 0 ? std::min(most + margin, most / 4) : most + margin};
}

/// Within 0.05, from the bits alone, since it is taken of every number that is scored.
double rough_log2(double value) {
  return static_cast<double>(std::bit_cast<int64_t>(std::abs(value))) * 0x1p-52 - 1022.957;
}

/// The sample is a heap, with its highest lot in front.
void keep_unknown(std::vector<ColumnTally::UnknownValue>& sample, ColumnTally::UnknownValue value) {
  sample.push_back(std::move(value));
  std::ranges::push_heap(sample, {}, &ColumnTally::UnknownValue::lot);
  if (sample.size() <= kSampledUnknownValues) return;
  std::ranges::pop_heap(sample, {}, &ColumnTally::UnknownValue::lot);
  sample.pop_back();
}

}  // namespace

UsualValues ColumnTally::shares() const {
  const auto mean = [](double sum, int64_t count) { return sum / std::max<int64_t>(count, 1); };
  const double log_mean = mean(log_sum, logs);
  return {.rows = rows,
          .missing = mean(missing, rows),
          .unknown = mean(unknown, ids),
          .out_of_range = mean(too_low + too_high, numbers),
          .log_mean = log_mean,
          .log_spread =
              least < most ? std::sqrt(std::max(0.0, mean(log_squares, logs) - log_mean * log_mean))
                           : 0};
}

ColumnWatch::ColumnWatch(const Columns* columns, const IdMap& ids, std::vector<int64_t> known_rows)
    : columns_(columns),
      ids_(ids),
      known_rows_(std::move(known_rows)),
      tallies_(ids.table_rows().size()),
      locks_(tallies_.size()) {
  if (known_rows_.empty()) known_rows_ = ids.table_rows();
}

void ColumnWatch::map_ids(Batch& batch, uint64_t place, TextOf text_of) {
  // A modulo knows every id, and Criteo's rows have nothing else to compare.
  if (columns_ == nullptr && !ids_.has_vocabularies()) return ids_.apply(batch);
  const std::vector<int64_t> given = batch.ids;
  ids_.apply(batch);
  const uint64_t key = RandomKey{}.at(place).value;
  for (int64_t feature = 0; feature < std::ssize(tallies_); ++feature) {
    const Role role = columns_ == nullptr ? Role::kCategory : column(feature)->role;
    const uint32_t* offsets = &batch.offsets[feature * batch.rows];
    const int64_t known_rows = known_rows_[feature];
    // The others' values are not in the rows, or have their rows by another column's vocabulary.
    const bool is_own = columns_ == nullptr || (column(feature)->source == Source::kRow &&
                                                column(feature)->history_of.empty());
    const bool has_ids = ids_.has_vocabularies() && is_own && role != Role::kNumber &&
                         role != Role::kTime && role != Role::kVector;
    const std::lock_guard lock(locks_[feature]);
    ColumnTally& tally = tallies_[feature];
    int64_t missing = 0;
    int64_t ids = 0;
    const int64_t distinct = batch.distinct_rows(feature);
    const int64_t copies = distinct < batch.rows ? batch.rows : 1;
    for (int64_t row = 0; row < distinct; ++row) {
      const uint32_t end = offsets[row + 1];
      if (offsets[row] == end || given[offsets[row]] == kMissingId) {
        ++missing;
        continue;
      }
      if (!has_ids) continue;
      for (uint32_t i = role == Role::kNumberAndId ? end - 1 : offsets[row]; i < end; ++i, ++ids) {
        if (batch.ids[i] != IdMap::kRareRow && batch.ids[i] < known_rows) continue;
        tally.unknown += copies;
        if (!samples_unknown_values) continue;
        auto& sample = tally.unknown_sample;
        const uint64_t lot = mix64(key + i);
        if (sample.size() < kSampledUnknownValues || lot < sample.front().lot)
          keep_unknown(sample, {lot, given[i], text_of(feature, row, given[i])});
      }
    }
    tally.rows += batch.rows;
    tally.missing += copies * missing;
    tally.ids += copies * ids;
  }
}

void ColumnWatch::add_numbers(std::span<const int64_t> words, int64_t width,
                              const std::vector<bool>& repeats) {
  for (size_t feature = 0; feature < tallies_.size(); ++feature) {
    const Column& numbers = columns_->used[feature];
    if (!numbers.is_dense()) continue;
    const auto [lowest, highest] = usual_range(numbers);
    const std::lock_guard lock(locks_[feature]);
    // In a local, the sums stay in registers.
    ColumnTally tally = std::move(tallies_[feature]);
    const int64_t copies = !repeats.empty() && repeats[feature] ? std::ssize(words) / width : 1;
    for (size_t at = feature; at < words.size(); at += width * copies) {
      const auto value = std::bit_cast<double>(words[at]);
      if (std::isnan(value)) continue;
      tally.numbers += copies;
      tally.too_low += value < lowest ? copies : 0;
      tally.too_high += value > highest ? copies : 0;
      tally.least = std::min(tally.least, value);
      tally.most = std::max(tally.most, value);
      if (value == 0 || std::isinf(value)) continue;
      const double log = rough_log2(value);
      tally.logs += copies;
      tally.log_sum += copies * log;
      tally.log_squares += copies * log * log;
    }
    tallies_[feature] = std::move(tally);
  }
}

void ColumnWatch::absorb(const ColumnWatch& other) {
  for (size_t feature = 0; const ColumnTally& more : other.tallies_) {
    ColumnTally& tally = tallies_[feature++];
    for (const auto count :
         {&ColumnTally::rows, &ColumnTally::missing, &ColumnTally::ids, &ColumnTally::unknown,
          &ColumnTally::numbers, &ColumnTally::too_low, &ColumnTally::too_high, &ColumnTally::logs})
      tally.*count += more.*count;
    tally.log_sum += more.log_sum;
    tally.log_squares += more.log_squares;
    tally.least = std::min(tally.least, more.least);
    tally.most = std::max(tally.most, more.most);
    for (const auto& value : more.unknown_sample) keep_unknown(tally.unknown_sample, value);
  }
}

std::string criteo_id_text(int64_t id, std::string_view id_form) {
  return id_form == "text" ? fmt::format("{:08x}", id) : fmt::to_string(id);
}

}  // namespace hotrow
