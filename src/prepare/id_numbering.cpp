#include "prepare/id_numbering.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "prepare/id_table.h"

namespace hotrow {
namespace {

/// A buffered position in each region of a file of uint32. Use either push() or pop().
class RegionCursors {
 public:
  /// Region i is [starts[i], starts[i + 1]).
  RegionCursors(const File& file, const std::vector<int64_t>& starts, int64_t memory_bytes)
      : file_(file),
        capacity_(least(memory_bytes / sizeof(uint32_t) / (starts.size() - 1), 1 << 16)),
        buffers_(capacity_ * (std::ssize(starts) - 1)) {
    for (size_t i = 0; i + 1 < starts.size(); ++i) cursors_.push_back({starts[i], starts[i + 1]});
  }

  void push(int64_t region, uint32_t value) {
    Cursor& cursor = cursors_[region];
    buffers_[region * capacity_ + cursor.used] = value;
    if (++cursor.used == capacity_) flush(region);
  }

  void flush() {
    for (int64_t region = 0; region < std::ssize(cursors_); ++region) flush(region);
  }

  uint32_t pop(int64_t region) {
    Cursor& cursor = cursors_[region];
    if (cursor.used == cursor.filled) {
      cursor.used = 0;
      cursor.filled = least(capacity_, cursor.end - cursor.position);
      read_items(file_, cursor.position, buffers_.span(region * capacity_, cursor.filled));
      cursor.position += cursor.filled;
    }
    return buffers_[region * capacity_ + cursor.used++];
  }

 private:
  struct Cursor {
    int64_t position;
    int64_t end;
    int64_t used = 0;
    int64_t filled = 0;
  };

  void flush(int64_t region) {
    Cursor& cursor = cursors_[region];
    write_items(file_, cursor.position, buffers_.span(region * capacity_, cursor.used));
    cursor.position += std::exchange(cursor.used, 0);
  }

  const File& file_;
  int64_t capacity_;
  Pages<uint32_t> buffers_;
  std::vector<Cursor> cursors_;
};

class ColumnNumberer {
 public:
  ColumnNumberer(const JoinedFiles& values, const File& ids, const NumberingOptions& options)
      : values_(values),
        ids_(ids),
        options_(options),
        rows_(values.bytes() / int64_t{sizeof(uint32_t)}),
        chunk_(least(options.memory_bytes / 32, 1 << 16)),
        memory_(options.memory_bytes * 7 / 8) {}

  Numbering run() {
    int64_t parts = 0;
    {
      IdTable table(options_.threshold, memory_);
      const int64_t reached = number_range(table, 0, rows_, nullptr);
      if (reached == rows_) return {table.next_id(), false};
      // New values come ever more seldom, so this is too many rather than too few.
      const double distinct = 1.0 * table.distinct() * rows_ / (reached + chunk_.size());
      parts = static_cast<int64_t>(std::min(distinct, 0x1p32)) / table.capacity() + 2;
    }
    // Each part needs a buffer that is worth a system call.
    const int64_t most_parts = memory_ / 1024;
    for (;; parts *= 4) {
      parts_ = least(parts, most_parts);
      if (const auto id_limit = number_in_parts()) {
        options_.advance(rows_ - advanced_);
        return {*id_limit, true};
      }
      if (parts_ < most_parts) continue;
      throw Error("{}: {} is too little to number its ids, even from disk. Raise --memory_budget.",
                  ids_.name(), format_bytes(options_.memory_bytes));
    }
  }

 private:
  /// Calls use(first, chunk) for the range of `spill`, or else of the column, until it returns
  /// false. Returns where that was, or `end`.
  int64_t scan(const File* spill, int64_t first, int64_t end, const auto& use) const {
    for (; first < end; first += chunk_.size()) {
      const auto chunk = chunk_.span(0, least(chunk_.size(), end - first));
      spill != nullptr ? read_items(*spill, first, chunk) : values_.read(first, chunk);
      if (!use(first, chunk)) return first;
    }
    return end;
  }

  /// Calls use(value, part) for all of the column. With `to_ids`, writes what it leaves in `value`.
  void scan_parts(bool to_ids, const auto& use) const {
    scan(nullptr, 0, rows_, [&](int64_t first, std::span<uint32_t> chunk) {
      for (uint32_t& value : chunk) use(value, RandomKey{mix64(value)}.below(parts_));
      if (to_ids) write_items(ids_, first, chunk);
      return true;
    });
  }

  /// Numbers a range of `spill` in place, or else the column. Returns where the table filled up, or
  /// `end`.
  int64_t number_range(IdTable& table, int64_t first, int64_t end, const File* spill) {
    if (table.needs_counts()) {
      const int64_t reached =
          scan(spill, first, end, [&](int64_t, auto chunk) { return table.count(chunk); });
      if (reached < end) return reached;
    }
    return scan(spill, first, end, [&](int64_t at, std::span<uint32_t> chunk) {
      if (!table.number(chunk)) return false;
      write_items(spill != nullptr ? *spill : ids_, at, chunk);
      if (spill == nullptr) {
        options_.advance(std::ssize(chunk));
        advanced_ += std::ssize(chunk);
      }
      return true;
    });
  }

  /// Splits the values by hash into parts that keep their order, and numbers each part alone. Going
  /// through the column again then meets every part's new ids in the order that they first came,
  /// which gives their final ids. Returns nothing if a part does not fit.
  std::optional<int64_t> number_in_parts() {
    std::vector<int64_t> starts(parts_ + 1);
    scan_parts(false, [&](uint32_t, int64_t part) { ++starts[part + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const File spill = File::temporary(options_.spill_directory);
    {
      RegionCursors cursors(spill, starts, memory_ / 2);
      scan_parts(false, [&](uint32_t value, int64_t part) { cursors.push(part, value); });
      cursors.flush();
    }

    std::vector<int64_t> id_starts = {0};
    for (int64_t part = 0; part < parts_; ++part) {
      IdTable table(options_.threshold, memory_);
      if (number_range(table, starts[part], starts[part + 1], &spill) < starts[part + 1]) return {};
      id_starts.push_back(id_starts.back() + table.next_id() - kFirstId);
    }
    const int64_t id_limit = id_starts.back() + kFirstId;
    if (id_limit > std::numeric_limits<int32_t>::max()) {
      throw DataError("{}: {} ids are too many for int32. Raise --frequency_threshold.",
                      ids_.name(), format_count(id_limit));
    }

    const File final_ids = File::temporary(options_.spill_directory);
    rank_first_comers(spill, starts, final_ids, id_starts);
    for (int64_t part = 0; part < parts_; ++part) {
      const Pages<uint32_t> finals(kFirstId + id_starts[part + 1] - id_starts[part]);
      finals[kRareId] = kRareId;
      read_items(final_ids, id_starts[part], finals.span().subspan(kFirstId));
      scan(&spill, starts[part], starts[part + 1], [&](int64_t at, std::span<uint32_t> chunk) {
        for (uint32_t& id : chunk) id = finals[id];
        write_items(spill, at, chunk);
        return true;
      });
    }
    RegionCursors cursors(spill, starts, memory_ / 2);
    scan_parts(true, [&](uint32_t& value, int64_t part) { value = cursors.pop(part); });
    return id_limit;
  }

  void rank_first_comers(const File& spill, const std::vector<int64_t>& starts,
                         const File& final_ids, const std::vector<int64_t>& id_starts) const {
    RegionCursors part_ids(spill, starts, memory_ / 2);
    RegionCursors finals(final_ids, id_starts, memory_ / 4);
    std::vector<uint32_t> next_part_id(parts_, kFirstId);
    uint32_t next_id = kFirstId;
    scan_parts(false, [&](uint32_t, int64_t part) {
      if (part_ids.pop(part) != next_part_id[part]) return;
      ++next_part_id[part];
      finals.push(part, next_id++);
    });
    finals.flush();
  }

  const JoinedFiles& values_;
  const File& ids_;
  const NumberingOptions& options_;
  int64_t rows_;
  Pages<uint32_t> chunk_;
  int64_t memory_;  ///< What the chunk leaves.
  int64_t parts_ = 0;
  int64_t advanced_ = 0;
};

}  // namespace

Numbering number_ids(const JoinedFiles& values, const File& ids, const NumberingOptions& options) {
  return ColumnNumberer(values, ids, options).run();
}

uint64_t list_numbered_values(const JoinedFiles& values, const File& ids, int64_t id_limit,
                              File list) {
  constexpr int64_t kChunk = 1 << 14;
  const int64_t rows = values.bytes() / int64_t{sizeof(uint32_t)};
  std::vector<uint32_t> before(kChunk), after(kChunk), found;
  RandomKey key;
  int64_t next_id = kFirstId;
  for (int64_t first = 0; first < rows && next_id < id_limit; first += kChunk) {
    const int64_t count = std::min(kChunk, rows - first);
    values.read(first, std::span(before).first(count));
    read_items(ids, first, std::span(after).first(count));
    // Ids first come in ascending order, so this meets each value of the vocabulary once.
    for (int64_t i = 0; i < count; ++i) {
      if (after[i] != next_id) continue;
      key = key.at(before[i]);
      found.push_back(before[i]);
      ++next_id;
    }
    list.append(std::as_bytes(std::span(found)));
    found.clear();
  }
  return key.value;
}

}  // namespace hotrow
