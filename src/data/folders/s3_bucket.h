#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace arrow::fs {
class FileSystem;
}

namespace hotrow {

/// A bucket in S3 or a store like it, through Arrow. Credentials, the region and the endpoint come
/// from the AWS_ variables and files. Requests that fail are tried again, and then throw a
/// DataError. Any thread may call it.
class S3Bucket {
 public:
  struct Entry {
    std::string path;  ///< "bucket/key".
    bool is_folder = false;
    int64_t bytes = 0;
    int64_t changed_at = 0;  ///< In seconds.

    bool operator==(const Entry&) const = default;
  };

  explicit S3Bucket(const std::string& name);
  S3Bucket(const S3Bucket&) = delete;
  ~S3Bucket();

  std::optional<Entry> find(const std::string& path) const;
  /// What is in a folder, or with `below` everything under it. Nothing if it is not there.
  std::vector<Entry> list(const std::string& folder, bool below) const;
  /// Up to `most` bytes.
  std::vector<std::byte> read(const Entry& object, int64_t offset, int64_t most) const;

 private:
  std::shared_ptr<arrow::fs::FileSystem> store_;
};

}  // namespace hotrow
