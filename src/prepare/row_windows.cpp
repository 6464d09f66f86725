#include "prepare/row_windows.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "prepare/blocks.h"
#include "prepare/pages.h"

namespace hotrow {
namespace {

constexpr int kLabelBits = 2;  // For -1, 0 and 1.
constexpr int64_t kFewestBufferedRows = 8;
constexpr int64_t kMostBufferedRows = 4096;

using BlockPlaces = std::array<int64_t, kBlockRows>;

/// Copies each row to its place in `window`, if that is within it.
void place_rows(std::span<const RawRecord> rows, const BlockPlaces& places,
                std::span<RawRecord> window) {
  // Picked first, since a branch on it could not be predicted.
  std::array<int32_t, kBlockRows> within;
  size_t count = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    within[count] = i;
    count += static_cast<size_t>(places[i]) < window.size();
  }
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < count; ++i) {
    const RawRecord* later = &window[places[within[std::min(i + kAhead, count - 1)]]];
    for (size_t at = 0; at < sizeof(RawRecord); at += 64) {
      __builtin_prefetch(reinterpret_cast<const char*>(later) + at, 1);
    }
    window[places[within[i]]] = rows[within[i]];
  }
}

/// Calls use(rows, places) for the blocks that this thread gets.
void read_placed_blocks(const ColumnFiles& columns, const Permutation& order, Blocks& blocks,
                        const auto& use) {
  const Pages<RawRecord> buffer(kBlockRows);
  BlockPlaces places;
  while (const auto block = blocks.next()) {
    const auto rows = buffer.span(0, block->count);
    columns.read(block->first, rows);
    order.fill(block->first, std::span(places).first(block->count));
    use(rows, places);
  }
}

}  // namespace

void load_rows(const ColumnFiles& columns, const Permutation& order, int64_t first,
               std::span<RawRecord> window, int threads) {
  const int64_t end = first + std::ssize(window);
  if (first < order.count()) {
    Blocks shuffled(0, order.count());
    shuffled.share_among(threads, [&] {
      read_placed_blocks(columns, order, shuffled, [&](auto rows, BlockPlaces& places) {
        for (size_t i = 0; i < rows.size(); ++i) places[i] -= first;
        place_rows(rows, places, window);
      });
    });
  }
  Blocks ordered(std::max(first, order.count()), end);
  ordered.share_among(threads, [&] {
    while (const auto block = ordered.next()) {
      columns.read(block->first, window.subspan(block->first - first, block->count));
    }
  });
}

Buckets Buckets::deal(const ColumnFiles& columns, const Permutation& order, int64_t rows,
                      int64_t bucket_rows, int64_t memory_bytes, int threads, const Step& step,
                      StageProgress& progress) {
  const int64_t count = ceil_div(rows, bucket_rows);
  const int64_t rows_per_bucket = memory_bytes / (sizeof(RawRecord) + 1) / count;
  if (rows_per_bucket < kFewestBufferedRows) {
    throw Error("{} rows cannot be shuffled in {}, even from disk. Raise --memory_budget.",
                format_count(rows), format_bytes(memory_bytes));
  }
  threads = least(threads, rows_per_bucket / kFewestBufferedRows);
  const int64_t capacity = least(rows_per_bucket / threads, kMostBufferedRows);

  step.begin();
  Buckets buckets(step, rows, bucket_rows);
  Blocks blocks(0, rows);
  blocks.share_among(threads, [&] {
    const Pages<RawRecord> buffers(count * capacity);
    std::vector<int32_t> held(count);
    // Appends are atomic, and their order does not matter.
    const auto flush = [&](int64_t bucket) {
      File::extend(buckets.file(bucket), std::numeric_limits<int64_t>::max())
          .append(std::as_bytes(buffers.span(bucket * capacity, std::exchange(held[bucket], 0))));
    };
    read_placed_blocks(columns, order, blocks, [&](auto block, const BlockPlaces& places) {
      for (size_t i = 0; i < block.size(); ++i) {
        const int64_t bucket = places[i] / bucket_rows;
        RawRecord& dealt = buffers[bucket * capacity + held[bucket]] = block[i];
        dealt.label = (places[i] - bucket * bucket_rows) << kLabelBits | (dealt.label + 1);
        if (++held[bucket] == capacity) flush(bucket);
      }
      progress.advance(std::ssize(block));
    });
    for (int64_t bucket = 0; bucket < count; ++bucket) flush(bucket);
  });
  step.finish(std::to_string(bucket_rows));
  return buckets;
}

std::optional<Buckets> Buckets::find(const Step& step, int64_t rows, int64_t first) {
  const auto result = step.result();
  if (!result) return std::nullopt;
  Buckets buckets(step, rows, std::stoll(*result));
  for (int64_t place = first; place < rows; place = buckets.end_of(place)) {
    if (!std::filesystem::exists(buckets.file(place / buckets.bucket_rows_))) return std::nullopt;
  }
  return buckets;
}

int64_t Buckets::end_of(int64_t place) const {
  return least((place / bucket_rows_ + 1) * bucket_rows_, rows_);
}

void Buckets::load(int64_t first, std::span<RawRecord> window, int threads) const {
  const File bucket = File::open(file(first / bucket_rows_));
  const int64_t skipped = first % bucket_rows_;
  const int64_t bucket_rows = end_of(first) - (first - skipped);
  if (bucket.size() != bucket_rows * int64_t{sizeof(RawRecord)}) {
    throw DataError("{}: the file has changed since it was written. Remove it, and run again.",
                    bucket.name());
  }
  Blocks blocks(0, bucket_rows);
  blocks.share_among(threads, [&] {
    const Pages<RawRecord> buffer(kBlockRows);
    BlockPlaces places;
    while (const auto block = blocks.next()) {
      const auto rows = buffer.span(0, block->count);
      read_items(bucket, block->first, rows);
      for (int64_t i = 0; i < block->count; ++i) {
        places[i] = (rows[i].label >> kLabelBits) - skipped;
        rows[i].label = (rows[i].label & ((1 << kLabelBits) - 1)) - 1;
      }
      place_rows(rows, places, window);
    }
  });
}

void Buckets::drop_before(int64_t place) {
  for (; (dropped_ + 1) * bucket_rows_ <= place; ++dropped_)
    std::filesystem::remove(file(dropped_));
}

}  // namespace hotrow
