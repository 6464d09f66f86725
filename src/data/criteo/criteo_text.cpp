#include "data/criteo/criteo_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "data/criteo/criteo_dataset.h"
#include "data/criteo/criteo_text_reader.h"
#include "data/mapped_rows.h"

namespace hotrow {
namespace {

constexpr int64_t kRecordBytes = sizeof(CriteoRecord);

class CachedCriteoText final : public CriteoDataset {
 public:
  CachedCriteoText(const File& cache, std::string description)
      : CriteoDataset(cache.size() / kRecordBytes, std::move(description)),
        records_(MappedFile(cache), kRecordBytes) {}

  void read(std::span<const int64_t> rows, Batch& batch) const override {
    gather(std::ssize(rows), batch, [&](int64_t at) {
      if (at + kTileRows < std::ssize(rows)) records_.prefetch(rows[at + kTileRows]);
      return reinterpret_cast<const CriteoRecord*>(records_.row(rows[at]));
    });
    if (is_scan(rows)) records_.scanned(rows.front(), rows.back() + 1);
  }

  template <class RecordAt>
  static void gather(int64_t count, Batch& batch, const RecordAt& record_at) {
    shape_criteo_batch(count, batch);
    std::array<const CriteoRecord*, kTileRows> tile{};
    for (int64_t first = 0; first < count; first += kTileRows) {
      const int64_t size = std::min(kTileRows, count - first);
      for (int64_t i = 0; i < size; ++i) {
        tile[i] = record_at(first + i);
        std::ranges::copy(tile[i]->dense, &batch.dense[(first + i) * kCriteoDense]);
        batch.labels[first + i] = tile[i]->label;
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
  const double room = free_disk_bytes(cache_dir) + cache_bytes;
  if (needed <= room) return;
  throw DataError(
      "{}: the parsed copy of {} of text needs about {}, but only {} is free. Free some space, or "
      "set --cache_dir to a larger disk.",
      cache_dir.native(), format_bytes(text_total), format_bytes(needed), format_bytes(room));
}

std::string describe_text(const std::vector<Path>& files, const std::vector<std::string>& remarks) {
  std::string text = "Criteo text " + files.front().string();
  if (files.size() > 1) {
    text += fmt::format(" to {} ({} files)", files.back().native(), files.size());
  }
  return remarks.empty() ? text : fmt::format("{}, {}", text, fmt::join(remarks, ", "));
}

}  // namespace

void fill_batch(std::span<const CriteoRecord> rows, Batch& batch) {
  CachedCriteoText::gather(std::ssize(rows), batch, [&](int64_t at) { return &rows[at]; });
}

std::unique_ptr<Dataset> open_parsed_text(const ParsedText& text) {
  return std::make_unique<CachedCriteoText>(text.cache, text.description);
}

ParsedText parse_criteo_text(const std::vector<Path>& files, const Path& cache_dir,
                             const ParseProgress& progress, const CriteoTextOptions& options,
                             std::optional<InputStream> first) {
  if (files.empty()) throw DataError("No Criteo text files were given. Name at least one.");
  File cache = File::temporary(cache_dir);

  const int64_t bytes_total = total_file_bytes(files);
  int64_t bytes_before = 0;
  std::vector<std::string> remarks;
  CriteoBlock block;
  for (const Path& file : files) {
    CriteoTextReader reader(first ? *std::exchange(first, {}) : InputStream(file), options);
    while (reader.read(block)) {
      cache.append(std::as_bytes(std::span(block.rows)));
      const int64_t bytes_done = bytes_before + reader.stored_bytes_read();
      check_cache_fits(cache_dir, cache.size(), bytes_done, bytes_total);
      if (progress) progress(bytes_done, bytes_total);
    }
    bytes_before += reader.stored_bytes_read();
    for (std::string& remark : reader.remarks()) {
      if (std::ranges::count(remarks, remark) == 0) remarks.push_back(std::move(remark));
    }
  }
  return {std::move(cache), describe_text(files, remarks)};
}

}  // namespace hotrow
