#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/file.h"

// Reads and writes at a stated place in a file, which threads may do at once.

namespace hotrow {

/// Throws a DataError if the file ends first.
void read_bytes_at(const File& file, int64_t offset, std::span<std::byte> bytes);
void write_bytes_at(const File& file, int64_t offset, std::span<const std::byte> bytes);

/// For a file that is an array of T.
template <class T>
void read_items(const File& file, int64_t first, std::span<T> items) {
  read_bytes_at(file, first * int64_t{sizeof(T)}, std::as_writable_bytes(items));
}

template <class T>
void write_items(const File& file, int64_t first, std::span<T> items) {
  write_bytes_at(file, first * int64_t{sizeof(T)}, std::as_bytes(items));
}

/// What this user can still write in `directory`. Unlimited where the file system does not say.
double free_disk_bytes(const Path& directory);

}  // namespace hotrow
