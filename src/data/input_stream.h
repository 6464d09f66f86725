#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/file.h"

namespace arrow::io {
class InputStream;
}
namespace arrow::util {
class Codec;
}

namespace hotrow {

/// The bytes of a file or a pipe, unpacked if they are gzip or zstd.
class InputStream {
 public:
  explicit InputStream(const Path& path) : InputStream(File::open(path), path) {}
  /// Messages call it `name`.
  InputStream(File file, std::string name);

  /// Fills `buffer` unless the input ends, and returns the count.
  size_t read(std::span<char> buffer);
  /// The next `count` bytes, or as many as there are, which read() will still give.
  std::string_view peek(size_t count);
  /// How far it has come in the file as stored.
  int64_t stored_bytes_read() const;
  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::string peeked_;
  std::shared_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> stored_, unpacked_;
};

}  // namespace hotrow
