#include "data/row_order.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/random.h"

namespace hotrow {

RowOrder::RowOrder(int64_t rows, bool shuffle, uint64_t seed, int64_t epoch)
    : run_rows_(rows > kMostRowsShuffledSingly ? kRunRows : 1),
      shuffled_runs_(shuffle ? rows / run_rows_ : 0) {
  // Narrower halves give too few round functions to mix well.
  constexpr int kFewestHalfBits = 3;
  const int bits = std::bit_width(static_cast<uint64_t>(std::max<int64_t>(shuffled_runs_ - 1, 0)));
  half_bits_ = std::max(kFewestHalfBits, (bits + 1) / 2);
  const RandomKey key = RandomKey{seed}.at(kShuffle).at(epoch);
  for (size_t round = 0; round < round_keys_.size(); ++round) {
    round_keys_[round] = key.at(round).value;
  }
}

void RowOrder::fill(int64_t first_position, std::span<int64_t> rows) const {
  int64_t run = first_position / run_rows_;
  int64_t offset = first_position % run_rows_;
  for (auto row = rows.begin(); row != rows.end(); ++run, offset = 0) {
    const int64_t start = (run < shuffled_runs_ ? shuffled_run(run) : run) * run_rows_;
    for (; offset < run_rows_ && row != rows.end(); ++offset) *row++ = start + offset;
  }
}

// A Feistel network permutes the numbers of 2 * half_bits_ bits. Applying it until the result is
// back in range permutes the range.
int64_t RowOrder::shuffled_run(int64_t position) const {
  const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
  do {
    uint64_t left = position >> half_bits_;
    uint64_t right = position & mask;
    for (const uint64_t key : round_keys_) {
      left = std::exchange(right, left ^ (mix64(key + right) & mask));
    }
    position = left << half_bits_ | right;
  } while (position >= shuffled_runs_);
  return position;
}

}  // namespace hotrow
