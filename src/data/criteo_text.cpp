#include "data/criteo_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/criteo_dataset.h"
#include "data/criteo_text_parser.h"
#include "data/mapped_rows.h"

namespace hotrow {
namespace {

constexpr int64_t kRecordBytes = sizeof(CriteoRecord);

class CachedCriteoText final : public CriteoDataset {
 public:
  CachedCriteoText(const File& cache, std::string description)
      : CriteoDataset(cache.size() / kRecordBytes, std::move(description)),
        records_(MappedFile(cache), 0, kRecordBytes) {}

  void read(std::span<const int64_t> rows, Batch& batch) const override {
    const int64_t count = std::ssize(rows);
    shape_batch(count, batch);
    std::array<const CriteoRecord*, kTileRows> tile{};
    for (int64_t first = 0; first < count; first += kTileRows) {
      const int64_t size = std::min(kTileRows, count - first);
      for (int64_t i = 0; i < size; ++i) {
        const int64_t at = first + i;
        if (at + kTileRows < count) records_.prefetch(rows[at + kTileRows]);
        tile[i] = reinterpret_cast<const CriteoRecord*>(records_.row(rows[at]));
        std::ranges::copy(tile[i]->dense, &batch.dense[at * kCriteoDense]);
        batch.labels[at] = tile[i]->label;
      }
      for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
        int64_t* ids = &batch.ids[feature * count + first];
        for (int64_t i = 0; i < size; ++i) {
          // A missing id is stored as 0 and kMissingId is the top bit alone, so no branch is
          // needed.
          const uint64_t missing = ~uint64_t{tile[i]->has_id} >> feature << 63;
          ids[i] = static_cast<int64_t>(missing | tile[i]->ids[feature]);
        }
      }
    }
    if (is_scan(rows)) records_.scanned(rows.front(), rows.back() + 1);
  }

 private:
  MappedRows records_;
};

/// 0 if any of them is a pipe.
int64_t total_file_bytes(const std::vector<Path>& files) {
  int64_t total = 0;
  for (const Path& file : files) {
    std::error_code error;
    const auto size = std::filesystem::file_size(file, error);
    if (error) return 0;
    total += size;
  }
  return total;
}

/// Takes the text parsed so far as a sample of the rest.
void check_cache_fits(const Path& cache_dir, int64_t cache_bytes, int64_t text_done,
                      int64_t text_total) {
  if (text_done >= text_total) return;
  const double needed = static_cast<double>(cache_bytes) / text_done * text_total;
  std::error_code error;
  const auto space = std::filesystem::space(cache_dir, error);
  const double room = static_cast<double>(space.available) + cache_bytes;
  if (error || space.capacity == 0 || needed <= room) return;
  throw DataError(
      "{}: the parsed copy of {} of text needs about {}, but only {} is free. Free some space, or "
      "set --cache_dir to a larger disk.",
      cache_dir.native(), format_bytes(text_total), format_bytes(needed), format_bytes(room));
}

std::string describe_text(const std::vector<Path>& files, int64_t headers, int64_t short_lines) {
  std::string text = "Criteo text " + files.front().string();
  if (files.size() > 1) {
    text += fmt::format(" to {} ({} files)", files.back().native(), files.size());
  }
  if (headers > 0) text += headers == 1 ? ", header line skipped" : ", header lines skipped";
  if (short_lines > 0) {
    text += fmt::format(", {} short {} filled with missing ids", format_count(short_lines),
                        short_lines == 1 ? "line" : "lines");
  }
  return text;
}

}  // namespace

std::unique_ptr<Dataset> open_parsed_text(const ParsedText& text) {
  return std::make_unique<CachedCriteoText>(text.cache, text.description);
}

ParsedText parse_criteo_text(const std::vector<Path>& files, const Path& cache_dir,
                             const ParseProgress& progress) {
  if (files.empty()) throw DataError("No Criteo text files were given. Name at least one.");
  std::error_code reported_below;
  std::filesystem::create_directories(cache_dir, reported_below);
  File cache = File::temporary(cache_dir);

  const int64_t bytes_total = total_file_bytes(files);
  int64_t bytes_before = 0;
  int64_t headers = 0;
  int64_t short_lines = 0;
  for (const Path& file : files) {
    CriteoTextParser parser(file);
    for (bool more = true; more;) {
      more = parser.parse_block(cache);
      const int64_t bytes_done = bytes_before + parser.bytes_read();
      check_cache_fits(cache_dir, cache.size(), bytes_done, bytes_total);
      if (progress) progress(bytes_done, bytes_total);
    }
    bytes_before += parser.bytes_read();
    headers += parser.has_header();
    short_lines += parser.short_lines();
  }
  return {std::move(cache), describe_text(files, headers, short_lines)};
}

}  // namespace hotrow
