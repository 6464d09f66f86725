#include "prepare/column_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "base/file.h"
#include "base/portable.h"
#include "base/text.h"
#include "data/criteo/criteo_text_reader.h"
#include "prepare/blocks.h"
#include "prepare/pages.h"

namespace hotrow {
namespace {

struct RowValues {
  int32_t label;
  std::array<float, kCriteoDense> dense;
};

class ColumnAppender {
 public:
  ColumnAppender(const Step& step, bool has_labels) : has_labels_(has_labels) {
    files_.push_back(File::create(step.file(kValuesFileName)));
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      files_.push_back(File::create(step.file(ids_file_name(feature))));
    }
  }

  void append(std::span<const CriteoRecord> rows) {
    while (!rows.empty()) {
      const auto part = rows.first(std::min<int64_t>(kBufferRows - held_, std::ssize(rows)));
      run_parallel_tasks(ceil_div(std::ssize(part), kBlockRows), [&](int64_t block) {
        const auto rest = part.subspan(block * kBlockRows);
        turn(rest.first(least(kBlockRows, std::ssize(rest))), held_ + block * kBlockRows);
      });
      rows = rows.subspan(part.size());
      held_ += std::ssize(part);
      if (held_ == kBufferRows) flush();
    }
  }

  void flush() {
    run_parallel_tasks(std::ssize(files_), [&](int64_t i) {
      files_[i].append(i == 0 ? std::as_bytes(values_.span(0, held_))
                              : std::as_bytes(ids_.span((i - 1) * kColumnStride, held_)));
    });
    held_ = 0;
  }

 private:
  /// Writes of whole, aligned powers of two cost the kernel least.
  static constexpr int64_t kBufferRows = 1 << 13;
  /// Columns that were a power of two apart would evict each other from the cache.
  static constexpr int64_t kColumnStride = kBufferRows + 16;

  void turn(std::span<const CriteoRecord> rows, int64_t at) const {
    for (const CriteoRecord& row : rows) {
      values_[at] = {has_labels_ ? static_cast<int32_t>(row.label) : -1, row.dense};
      for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
        ids_[feature * kColumnStride + at] = row.ids[feature];
      }
      ++at;
    }
  }

  bool has_labels_;
  std::vector<File> files_;
  Pages<RowValues> values_{kBufferRows};
  Pages<uint32_t> ids_{kCriteoSparse * kColumnStride};
  int64_t held_ = 0;
};

}  // namespace

int64_t parser_bytes(const RawLog& log) {
  constexpr int64_t kColumnBytes = 2 << 20;
  constexpr int64_t kBytesPerRow = 2 * sizeof(CriteoRecord) + 32;
  return 2 * kTextBlockBytes + kColumnBytes +
         kBytesPerRow * least(log.estimated_rows, kTextBlockBytes / log.line_bytes);
}

std::string ids_file_name(int64_t feature) {
  return criteo_schema().sparse[feature];
}

ParsedLog ParsedLog::of(const Step& step) {
  ParsedLog log;
  std::istringstream result(*step.result());
  std::getline(result >> log.rows >> log.skipped_rows >> std::ws, log.remarks);
  return log;
}

void parse_raw_log(const RawLog& log, bool skip_bad_rows, const Step& step,
                   const std::function<void(int64_t)>& advance) {
  step.begin();
  BadRows bad_rows{skip_bad_rows};
  CriteoTextReader reader(log.path, {.bad_rows = &bad_rows, .needs_labels = log.has_labels});
  std::optional<ColumnAppender> columns;
  int64_t rows = 0;
  int64_t bytes = 0;
  for (CriteoBlock block; reader.read(block);) {
    if (!columns) columns.emplace(step, reader.has_labels());
    columns->append(block.rows);
    rows += std::ssize(block.rows);
    advance(reader.stored_bytes_read() - bytes);
    bytes = reader.stored_bytes_read();
  }
  columns->flush();

  std::vector<std::string> remarks = reader.remarks();
  if (bad_rows.count > 0) {
    remarks.push_back(fmt::format("{} bad {} skipped. The first: {}", format_count(bad_rows.count),
                                  bad_rows.count == 1 ? "row" : "rows", bad_rows.first));
  }
  step.finish(fmt::format("{} {} {}", rows, bad_rows.count, fmt::join(remarks, "; ")));
}

void JoinedFiles::add(const Path& path) {
  starts_.push_back(bytes() + files_.emplace_back(File::open(path)).size());
}

void JoinedFiles::read_bytes(int64_t offset, std::span<std::byte> bytes) const {
  for (size_t i = std::ranges::upper_bound(starts_, offset) - starts_.begin(); !bytes.empty();
       ++i) {
    // The last file takes what is left, and so reports it if that is too much.
    const size_t file = std::min(i, files_.size()) - 1;
    const auto part =
        i < files_.size() ? bytes.first(least(std::ssize(bytes), starts_[i] - offset)) : bytes;
    files_[file].read_at(offset - starts_[file], part);
    offset += std::ssize(part);
    bytes = bytes.subspan(part.size());
  }
}

void ColumnFiles::read(int64_t first, std::span<RawRecord> rows) const {
  std::array<RowValues, kBlockRows> row_values;
  std::array<std::array<uint32_t, kBlockRows + 16>, kCriteoSparse> columns;
  values.read(first, std::span(row_values).first(rows.size()));
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    ids[feature].read(first, std::span(columns[feature]).first(rows.size()));
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].label = row_values[i].label;
    rows[i].dense = row_values[i].dense;
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      rows[i].ids[feature] = columns[feature][i];
    }
  }
}

}  // namespace hotrow
