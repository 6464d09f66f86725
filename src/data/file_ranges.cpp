#include "data/file_ranges.h"

#include <unistd.h>

#include <cerrno>
#include <limits>
#include <system_error>

#include "base/error.h"

namespace hotrow {

void read_bytes_at(const File& file, int64_t offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pread(file.descriptor(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      throw DataError("{}: cannot read byte {}: {}. Check the disk, and what else writes there.",
                      file.name(), offset,
                      count == 0 ? "the file ends early" : std::generic_category().message(errno));
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void write_bytes_at(const File& file, int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file.descriptor(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      throw DataError("{}: cannot write: {}. Free some space there, or choose another place.",
                      file.name(), std::generic_category().message(errno));
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
}

double free_disk_bytes(const Path& directory) {
  std::error_code error;
  const auto space = std::filesystem::space(directory, error);
  if (error || space.capacity == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(space.available);
}

}  // namespace hotrow
