#include "data/mapped_rows.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace hotrow {

MappedRows::MappedRows(MappedFile file, int64_t row_bytes)
    : file_(std::make_shared<const MappedFile>(std::move(file))),
      bytes_(file_->bytes()),
      row_bytes_(row_bytes) {}

MappedRows::MappedRows(std::shared_ptr<const MappedFile> file, std::string_view part,
                       int64_t row_bytes)
    : file_(std::move(file)), bytes_(std::as_bytes(std::span(part))), row_bytes_(row_bytes) {}

void MappedRows::scanned(int64_t first, int64_t end) const {
  constexpr int64_t kWindow = 2 << 20;  // A multiple of every page size.
  const int64_t begin_byte = first * row_bytes_;
  const int64_t end_byte = end * row_bytes_;
  const int64_t dropped = dropped_until_.load(std::memory_order_relaxed);
  if (std::abs(end_byte - dropped) < kWindow && end < rows()) return;
  dropped_until_.store(end_byte, std::memory_order_relaxed);

  // Only the range passed: dropping the whole file would walk every page table that the scan has
  // ever filled. It starts a window early because a fault also maps the pages around it.
  auto* const file = const_cast<std::byte*>(file_->bytes().data());
  const int64_t skipped = bytes_.data() - file;
  const int64_t from =
      std::max<int64_t>((skipped + std::min(dropped, begin_byte)) / kWindow - 1, 0) * kWindow;
  madvise(file + from, skipped + end_byte - from, MADV_DONTNEED);
}

bool is_scan(std::span<const int64_t> rows) {
  const auto jumps = [](int64_t row, int64_t next) { return next != row + 1; };
  return !rows.empty() && std::ranges::adjacent_find(rows, jumps) == rows.end();
}

}  // namespace hotrow
