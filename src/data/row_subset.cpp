#include "data/row_subset.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/random.h"

namespace hotrow {
namespace {

/// It does not depend on --seed, so that runs with different seeds are judged on the same rows.
int64_t one_of_stretch(int64_t stretch, int64_t stretches, int64_t total) {
  const auto start = [&](int64_t number) {
    return static_cast<int64_t>(__int128_t{number} * total / stretches);
  };
  const uint64_t length = start(stretch + 1) - start(stretch);
  return start(stretch) + static_cast<int64_t>(RandomKey{}.at(kHoldOut).at(stretch).value % length);
}

class DataSubset final : public Dataset {
 public:
  DataSubset(std::shared_ptr<const Dataset> whole, RowSubset rows, std::string remark)
      : whole_(std::move(whole)), rows_(std::move(rows)), remark_(std::move(remark)) {}

  const Schema& schema() const override { return whole_->schema(); }
  int64_t rows() const override { return rows_.size(); }
  BagLengths bag_lengths(int64_t feature) const override { return whole_->bag_lengths(feature); }
  std::string describe() const override { return whole_->describe() + remark_; }
  std::string id_form() const override { return whole_->id_form(); }
  std::string id_numbering() const override { return whole_->id_numbering(); }
  std::string dense_transform() const override { return whole_->dense_transform(); }

  void read(std::span<const int64_t> rows, Batch& batch) const override {
    whole_->read(in_whole(rows), batch);
  }
  int64_t count_ids(std::span<const int64_t> rows, int64_t feature) const override {
    return whole_->count_ids(in_whole(rows), feature);
  }

 private:
  std::vector<int64_t> in_whole(std::span<const int64_t> rows) const {
    std::vector<int64_t> chosen(rows.size());
    std::ranges::transform(rows, chosen.begin(), [&](int64_t row) { return rows_[row]; });
    return chosen;
  }

  std::shared_ptr<const Dataset> whole_;
  RowSubset rows_;
  std::string remark_;
};

}  // namespace

RowSubset::RowSubset(std::vector<uint64_t> words, int64_t total)
    : words_(std::move(words)), total_(total) {
  words_.resize(total / 64 + 1);
  words_.back() &= (uint64_t{1} << total % 64) - 1;
  int64_t count = 0;
  for (size_t i = 0; i < words_.size(); count += std::popcount(words_[i++])) {
    if (i % kBlockWords == 0) before_.push_back(count);
  }
  before_.push_back(count);
}

RowSubset RowSubset::where(int64_t total, absl::FunctionRef<bool(int64_t)> is_in) {
  std::vector<uint64_t> words(total / 64 + 1);
  for (int64_t row = 0; row < total; ++row) words[row / 64] |= uint64_t{is_in(row)} << row % 64;
  return {std::move(words), total};
}

RowSubset RowSubset::spread(int64_t total, int64_t count) {
  std::vector<uint64_t> words(total / 64 + 1);
  for (int64_t stretch = 0; stretch < count; ++stretch) {
    const int64_t row = one_of_stretch(stretch, count, total);
    words[row / 64] |= uint64_t{1} << row % 64;
  }
  return {std::move(words), total};
}

RowSubset RowSubset::latest(int64_t total, int64_t count,
                            absl::FunctionRef<double(int64_t)> time_of) {
  const auto time = [&](int64_t row) {
    return std::fmax(time_of(row), -std::numeric_limits<double>::infinity());
  };
  std::vector<double> times;
  for (const int64_t row : all(total).sample(1 << 20)) times.push_back(time(row));
  std::ranges::sort(times);
  // Rows of one time stay together, on whichever side comes nearer to the count.
  const auto wanted =
      times.end() - std::max<int64_t>(std::llround(1.0 * count / total * std::ssize(times)), 1);
  const auto [first, after] = std::ranges::equal_range(times, *wanted);
  const bool takes_them =
      first != times.begin() && (after == times.end() || wanted - first <= after - wanted);
  const double last_left = takes_them ? first[-1] : *first;
  return where(total, [&](int64_t row) { return time(row) > last_left; });
}

RowSubset RowSubset::others() const {
  std::vector<uint64_t> words = words_;
  for (uint64_t& word : words) word = ~word;
  return {std::move(words), total_};
}

int64_t RowSubset::operator[](int64_t index) const {
  const int64_t block = std::ranges::upper_bound(before_, index) - before_.begin() - 1;
  int64_t word = block * kBlockWords;
  for (index -= before_[block]; index >= std::popcount(words_[word]); ++word)
    index -= std::popcount(words_[word]);
  uint64_t bits = words_[word];
  while (index-- > 0) bits &= bits - 1;
  return word * 64 + std::countr_zero(bits);
}

std::vector<int64_t> RowSubset::sample(int64_t most) const {
  std::vector<int64_t> rows(std::min(most, size()));
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    rows[i] = (*this)[one_of_stretch(i, std::ssize(rows), size())];
  return rows;
}

std::unique_ptr<Dataset> subset_of(std::shared_ptr<const Dataset> whole, RowSubset rows,
                                   std::string remark) {
  return std::make_unique<DataSubset>(std::move(whole), std::move(rows), std::move(remark));
}

}  // namespace hotrow
