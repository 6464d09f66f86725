#include "features/statistics/counting.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <set>

#include "base/random.h"
#include "features/statistics/row_parts.h"

namespace hotrow {
namespace {

constexpr size_t kFingerprints = 4096;
constexpr size_t kMostCompared = 1 << 20;
constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

/// Another data set's rows, with one id for each of `features` features, for rank_ids() to count.
class DerivedIds final : public Dataset {
 public:
  /// Fills [features, rows].
  using IdsOf = std::function<void(const Batch&, std::vector<int64_t>& ids)>;

  DerivedIds(const Dataset& data, size_t features, IdsOf ids_of)
      : data_(data),
        schema_{.sparse = std::vector<std::string>(features)},
        ids_of_(std::move(ids_of)) {}

  const Schema& schema() const override { return schema_; }
  int64_t rows() const override { return data_.rows(); }
  BagLengths bag_lengths(int64_t /*feature*/) const override { return 1; }
  std::string describe() const override { return data_.describe(); }
  void read(std::span<const int64_t> rows, Batch& batch) const override {
    Batch whole;
    data_.read(rows, whole);
    batch.rows = whole.rows;
    ids_of_(whole, batch.ids);
    batch.offsets.resize(batch.ids.size() + 1);
    std::iota(batch.offsets.begin(), batch.offsets.end(), 0);
  }

 private:
  const Dataset& data_;
  Schema schema_;
  IdsOf ids_of_;
};

/// The commonest new ids that `bytes` have room for. An id that is left out must look like one that
/// is too rare to count, or a row could tell how often its id comes later.
std::vector<CountedId> commonest(IdStatistics& statistics, const Dataset& ids,
                                 const std::vector<std::vector<int64_t>>& known, int64_t bytes,
                                 RankingOptions options) {
  const int64_t each = IdMap::kBytesPerId + statistics.totals_width() * int64_t{sizeof(int64_t)};
  options.most_ids = std::max<int64_t>(bytes / each, 0) + 1;
  options.min_count = statistics.least_count;
  std::vector<CountedId> ranked = rank_ids(ids, options, known).ids;
  if (std::ssize(ranked) < options.most_ids) return ranked;
  const int64_t too_few = ranked.back().count;
  std::erase_if(ranked, [&](const CountedId& id) { return id.count == too_few; });
  // Statistics that were full already keep what they know.
  if (statistics.fingerprints.empty()) statistics.least_count = too_few + 1;
  return ranked;
}

void size_totals(IdStatistics& statistics) {
  statistics.totals.resize(statistics.plan.statistics.size());
  for (int64_t i = 0; auto& totals : statistics.totals)
    totals.resize(statistics.slots(i++) * statistics.totals_width());
}

void add_ids(IdStatistics& statistics, const Dataset& train, const CountingOptions& options) {
  const std::vector<StatisticKey> keys = statistics.plan.keys();
  std::vector<std::vector<int64_t>> known;
  known.reserve(keys.size());
  for (const StatisticKey& key : keys) known.push_back(statistics.ids.vocabularies()[key.feature]);
  const DerivedIds ids(train, keys.size(), [&](const Batch& batch, std::vector<int64_t>& all) {
    all.clear();
    for (const StatisticKey& key : keys) {
      for (int64_t row = 0; row < batch.rows; ++row) all.push_back(key.id_in(batch, row));
    }
  });
  // The other half is for their combinations.
  std::vector<CountedId> added = commonest(
      statistics, ids, known, (options.most_bytes - statistics.bytes()) / 2, options.ranking);
  for (CountedId& id : added) id.feature = keys[id.feature].feature;
  statistics.ids = statistics.ids.extended(added);
  size_totals(statistics);
}

/// Those of `keys` ids. They leave half of the room to any of more.
void add_combinations(IdStatistics& statistics, size_t keys, const Dataset& train,
                      const CountingOptions& options) {
  const std::vector<Statistic>& all = statistics.plan.statistics;
  const auto has = [&](size_t count) {
    return std::ranges::any_of(all, [&](const Statistic& one) { return one.keys.size() == count; });
  };
  if (!has(keys)) return;
  const DerivedIds pairs(train, all.size(), [&](const Batch& batch, std::vector<int64_t>& ids) {
    statistics.find_slots(batch, ids, keys);
    for (size_t i = 0; i < ids.size(); ++i) {
      if (all[i / batch.rows].keys.size() != keys || ids[i] == IdStatistics::kNoPair)
        ids[i] = kMissingId;
    }
  });
  const int64_t room = (options.most_bytes - statistics.bytes()) / (has(keys + 1) ? 2 : 1);
  statistics.pairs = statistics.pairs.extended(
      commonest(statistics, pairs, statistics.pairs.vocabularies(), room, options.ranking));
  size_totals(statistics);
}

/// Even ones for each row, from its ids and its labels, and odd ones for each run of rows.
std::vector<int64_t> fingerprints_of(const Batch& batch) {
  std::vector<int64_t> hashes(batch.rows);
  for (size_t bag = 0; bag + 1 < batch.offsets.size(); bag += batch.rows) {
    for (int64_t row = 0; row < batch.rows; ++row) {
      uint64_t hash = hashes[row];
      for (uint32_t i = batch.offsets[bag + row]; i < batch.offsets[bag + row + 1]; ++i)
        hash = mix64(hash + batch.ids[i]);
      hashes[row] = static_cast<int64_t>(hash);
    }
  }
  const size_t labels = batch.labels.size() / batch.rows;
  for (size_t i = 0; i < batch.labels.size(); ++i) {
    int64_t& hash = hashes[i / labels];
    hash = static_cast<int64_t>(
        mix64(static_cast<uint64_t>(hash) + std::bit_cast<uint32_t>(batch.labels[i])));
  }
  constexpr int64_t kRun = 6;
  hashes.reserve(2 * batch.rows);
  for (int64_t first = 0; first + kRun <= batch.rows; ++first) {
    uint64_t hash = 0;
    for (int64_t row = first; row < first + kRun; ++row) hash = mix64(hash + hashes[row]);
    hashes.push_back(static_cast<int64_t>(hash | 1));
  }
  for (int64_t row = 0; row < batch.rows; ++row) hashes[row] &= ~int64_t{1};
  return hashes;
}

/// What a row adds to the statistics: its slot in each, and then the totals of that one row.
class Records {
 public:
  Records(IdStatistics& statistics, const Labels& labels)
      : statistics_(statistics), labels_(labels), count_(std::ssize(statistics.plan.statistics)) {}

  int64_t width() const { return count_ + statistics_.totals_width(); }

  /// They last until the next call.
  std::span<const int64_t> of(const Batch& batch) {
    statistics_.find_slots(batch, slots_);
    words_.clear();
    for (int64_t row = 0; row < batch.rows; ++row) {
      for (int64_t i = 0; i < count_; ++i) words_.push_back(slots_[i * batch.rows + row]);
      words_.push_back(1);
      for (const StatisticTarget& target : statistics_.plan.targets) {
        const double value = target.of(labels_, batch, row);
        const double weight = std::isnan(value)       ? 0
                              : batch.weights.empty() ? 1
                                                      : batch.weights[row];
        words_.push_back(in_units(weight));
        words_.push_back(weight == 0 ? 0 : in_units(weight * value));
      }
    }
    return words_;
  }

  void add(std::span<const int64_t> records, int sign) {
    const int64_t sums = statistics_.totals_width();
    for (int64_t i = 0; i < count_; ++i) {
      for (size_t at = 0; at < records.size(); at += width()) {
        if (records[at + i] == IdStatistics::kUnknownSlot) continue;
        int64_t* totals = &statistics_.totals[i][records[at + i] * sums];
        for (int64_t k = 0; k < sums; ++k) totals[k] += sign * records[at + count_ + k];
      }
    }
  }

 private:
  static int64_t in_units(double value) {
    return std::llround(std::clamp(value, -1e6, 1e6) / IdStatistics::kUnit);
  }

  IdStatistics& statistics_;
  const Labels& labels_;
  int64_t count_;
  std::vector<int64_t> slots_, words_;
};

/// One part's records, in a file.
class PartFile {
 public:
  PartFile(const Path& directory, int64_t width)
      : file_(File::temporary(directory)), width_(width) {}

  void append(std::span<const int64_t> record) {
    waiting_.insert(waiting_.end(), record.begin(), record.end());
    if (std::ssize(waiting_) >= kBlockRows * width_) flush();
  }
  void flush() {
    file_.append(std::as_bytes(std::span(waiting_)));
    waiting_.clear();
  }
  int64_t rows() const { return file_.size() / width_ / int64_t{sizeof(int64_t)}; }
  void read(absl::FunctionRef<void(std::span<const int64_t>)> visit) const {
    std::vector<int64_t> block;
    for (int64_t first = 0, all = rows(); first < all; first += kBlockRows) {
      block.resize(std::min(kBlockRows, all - first) * width_);
      read_items(file_, first * width_, std::span(block));
      visit(block);
    }
  }

 private:
  static constexpr int64_t kBlockRows = 512;

  File file_;
  int64_t width_;
  std::vector<int64_t> waiting_;
};

/// Replaces each row's part by its place among the rows of all parts, in their order.
void number_rows(const File& places, int64_t rows, const std::vector<PartFile>& parts) {
  constexpr int64_t kBlockRows = 65536;
  std::vector<int64_t> next = {0}, block;
  for (const PartFile& part : parts) next.push_back(next.back() + part.rows());
  for (int64_t first = 0; first < rows; first += kBlockRows) {
    block.resize(std::min(kBlockRows, rows - first));
    read_items(places, first, std::span(block));
    for (int64_t& place : block) place = next[place]++;
    write_items(places, first, std::span(block));
  }
}

}  // namespace

IdStatistics empty_statistics(StatisticsPlan plan, const Schema& schema) {
  const int64_t count = std::ssize(plan.statistics);
  IdStatistics statistics{std::move(plan), IdMap::without_ids(std::ssize(schema.sparse)),
                          IdMap::without_ids(count)};
  size_totals(statistics);
  return statistics;
}

double share_counted(const IdStatistics& statistics, const Dataset& train) {
  const std::vector<int64_t>& known = statistics.fingerprints;
  const int64_t highest = known.size() < kFingerprints ? kAllRows : known.back();
  absl::flat_hash_map<int64_t, int64_t> times;
  scan_rows(train, kAllRows, [&](const Batch& batch, std::span<const int64_t> /*rows*/) {
    for (const int64_t hash : fingerprints_of(batch)) {
      if (hash <= highest && (times.size() < kMostCompared || times.contains(hash))) ++times[hash];
    }
  });
  struct Overlap {
    int64_t tried = 0, found = 0, repeated = 0;
  };
  std::array<Overlap, 2> by_kind;
  for (const auto& [hash, count] : times) {
    Overlap& tally = by_kind[hash & 1];
    tally.tried += count;
    tally.found += std::ranges::binary_search(known, hash) ? count : 0;
    tally.repeated += count > 1 ? count : 0;
  }
  // Rows are alike by chance about as often as they repeat in the new data. Where that is often,
  // only their order tells.
  const auto& [rows, runs] = by_kind;
  const auto share = [](int64_t found, int64_t tried) {
    return 1.0 * found / std::max<int64_t>(tried, 1);
  };
  return std::max(share(rows.found - 2 * rows.repeated, rows.tried), share(runs.found, runs.tried));
}

bool knows_all_ids(const IdStatistics& statistics, const Dataset& train) {
  std::vector<int64_t> unknown(statistics.totals.size()), slots;
  int64_t tried = 0;
  scan_rows(train, 1 << 16, [&](const Batch& batch, std::span<const int64_t> /*rows*/) {
    statistics.find_slots(batch, slots);
    for (size_t i = 0; i < slots.size(); ++i)
      unknown[i / batch.rows] += slots[i] == IdStatistics::kUnknownSlot ? 1 : 0;
    tried += batch.rows;
  });
  for (size_t i = 0; i < unknown.size(); ++i) {
    double rows = 0, singles = 0;
    for (size_t at = 0; at < statistics.totals[i].size(); at += statistics.totals_width()) {
      rows += statistics.totals[i][at];
      singles += statistics.totals[i][at] == 1 ? 1 : 0;
    }
    // By Good and Turing.
    const double expected = tried * singles / std::max(rows, 1.0);
    if (expected >= 20 && unknown[i] < expected / 5) return true;
  }
  return false;
}

void count_rows(IdStatistics& statistics, const Dataset& train, const Labels& labels,
                const CountingOptions& options) {
  add_ids(statistics, train, options);
  for (size_t keys = 2; keys <= Statistic::kMostKeys; ++keys)
    add_combinations(statistics, keys, train, options);
  Records records(statistics, labels);
  std::set<int64_t> lowest(statistics.fingerprints.begin(), statistics.fingerprints.end());
  scan_rows(train, kAllRows, [&](const Batch& batch, std::span<const int64_t> /*rows*/) {
    options.ranking.pause();
    records.add(records.of(batch), 1);
    for (const int64_t hash : fingerprints_of(batch)) {
      if (lowest.size() < kFingerprints || hash < *lowest.rbegin()) lowest.insert(hash);
      if (lowest.size() > kFingerprints) lowest.erase(std::prev(lowest.end()));
    }
  });
  statistics.fingerprints.assign(lowest.begin(), lowest.end());
}

std::optional<IdStatistics> without_rows(IdStatistics statistics, const Dataset& rows,
                                         const Labels& labels) {
  Records records(statistics, labels);
  scan_rows(rows, kAllRows, [&](const Batch& batch, std::span<const int64_t> /*rows*/) {
    records.add(records.of(batch), -1);
  });
  if (std::ranges::count(statistics.totals.front(), 0) == std::ssize(statistics.totals.front()))
    return std::nullopt;
  return statistics;
}

std::vector<File> TrainingStatistics::make_files(IdStatistics& statistics, const Dataset& train,
                                                 const Labels& labels,
                                                 const RankingOptions& options) {
  const RowParts parts(train);
  Records records(statistics, labels);
  const int64_t width = records.width();
  std::vector<PartFile> by_part;
  by_part.reserve(parts.count());
  while (std::ssize(by_part) < parts.count()) by_part.emplace_back(options.directory, width);
  File places = File::temporary(options.directory);
  scan_rows(train, kAllRows, [&](const Batch& batch, std::span<const int64_t> rows) {
    options.pause();
    const std::span<const int64_t> words = records.of(batch);
    std::vector<int64_t> own(batch.rows);
    for (int64_t row = 0; row < batch.rows; ++row) {
      own[row] = parts.of(batch, row, rows[row]);
      by_part[own[row]].append(words.subspan(row * width, width));
    }
    places.append(std::as_bytes(std::span(own)));
  });
  for (PartFile& part : by_part) part.flush();
  number_rows(places, train.rows(), by_part);

  File values = File::temporary(options.directory);
  const StatisticsPlan& plan = statistics.plan;
  std::vector<float> inputs;
  const auto emit = [&](std::span<const int64_t> block) {
    options.pause();
    inputs.resize(block.size() / width * plan.inputs());
    float* next = inputs.data();
    for (size_t at = 0; at < block.size(); at += width) {
      for (int64_t i = 0; i < std::ssize(plan.statistics); ++i, next += plan.inputs_each())
        statistics.inputs_of(i, block[at + i], next);
    }
    values.append(std::as_bytes(std::span(inputs)));
  };
  parts.visit(
      [&](int64_t part, int sign) {
        by_part[part].read([&](std::span<const int64_t> block) { records.add(block, sign); });
      },
      [&](int64_t part) { by_part[part].read(emit); });
  std::vector<File> files;
  files.push_back(std::move(places));
  files.push_back(std::move(values));
  return files;
}

TrainingStatistics::TrainingStatistics(std::span<const File> files, int64_t inputs)
    : places_(MappedFile(files[0]), sizeof(int64_t)),
      values_(MappedFile(files[1]), inputs * int64_t{sizeof(float)}) {}

void TrainingStatistics::add_inputs(std::span<const int64_t> rows, Batch& batch) const {
  const auto place_of = [&](int64_t row) {
    return *reinterpret_cast<const int64_t*>(places_.row(row));
  };
  for (const int64_t row : rows) places_.prefetch(row);
  for (const int64_t row : rows) values_.prefetch(place_of(row));
  const int64_t inputs = values_.row_bytes() / int64_t{sizeof(float)};
  const int64_t own = widen_dense(batch, inputs);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(&batch.dense[i * (own + inputs) + own], values_.row(place_of(rows[i])),
                values_.row_bytes());
  }
}

}  // namespace hotrow
