#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace hotrow {

using Path = std::filesystem::path;

/// An open file. Every failure throws an error that names it.
class File {
 public:
  static File open(const Path& path);
  /// Creates or empties `path`.
  static File create(const Path& path);
  /// Opens `path` to write to parts of it.
  static File update(const Path& path);
  /// Opens or creates `path` to append to its first `bytes`, if it has that many.
  static File extend(const Path& path, int64_t bytes);
  /// A file in `directory` that has no name, so that it vanishes however the process ends.
  static File temporary(const Path& directory);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  /// Reads from the current position until `buffer` is full or the input ends, and returns the
  /// count. Works on pipes.
  size_t read(std::span<char> buffer);
  void append(std::span<const std::byte> bytes);
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }
  /// These three leave the current position alone, so threads may call them at once.
  void write_at(int64_t offset, std::span<const std::byte> bytes) const;
  void read_at(int64_t offset, std::span<std::byte> bytes) const;
  /// Reads if the system has the bytes in memory. If not, asks the disk for them and returns false.
  bool read_if_cached(int64_t offset, std::span<std::byte> bytes) const;
  /// Returns once the contents are on the disk.
  void sync();

  int64_t size() const;
  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }

 private:
  File(int descriptor, std::string name);

  int descriptor_;
  std::string name_;
};

/// For a file that is an array of T.
template <class T>
void read_items(const File& file, int64_t first, std::span<T> items) {
  file.read_at(first * int64_t{sizeof(T)}, std::as_writable_bytes(items));
}

template <class T>
void write_items(const File& file, int64_t first, std::span<T> items) {
  file.write_at(first * int64_t{sizeof(T)}, std::as_bytes(items));
}

/// A whole file, mapped read-only. The mapping outlives the File that it came from.
class MappedFile {
 public:
  explicit MappedFile(const File& file);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

  /// Takes the pages read so far out of this process's resident memory. They stay readable.
  void drop_pages() const;

 private:
  std::span<const std::byte> bytes_;
};

/// A file that appears under its name whole, on commit(), or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(const Path& path);
  ~AtomicFile();

  File& file() { return file_; }
  void commit();

 private:
  Path path_;
  Path partial_;
  File file_;
};

void write_file_atomically(const Path& path, std::string_view text);

/// With its parents. Throws a DataError.
void make_directory(const Path& path);

/// What this user can still write in `directory`. Unlimited where the file system does not say.
double free_disk_bytes(const Path& directory);

}  // namespace hotrow
