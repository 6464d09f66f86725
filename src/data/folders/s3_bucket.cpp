#include "data/folders/s3_bucket.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/config.h>
#ifdef ARROW_S3
#include <arrow/filesystem/s3fs.h>
#endif

#include <cstdlib>
#include <filesystem>
#include <tuple>

#include "base/error.h"

namespace hotrow {
namespace {

template <class T>
T check_s3(arrow::Result<T> result, const std::string& path) {
  if (result.ok()) return std::move(result).ValueUnsafe();
  std::string cause = result.status().message();
  cause.erase(cause.find_last_not_of(". \n") + 1);
  throw DataError(
      "s3://{}: cannot be read: {}. Check the address, the network and your AWS credentials. For "
      "a store other than Amazon's, set AWS_ENDPOINT_URL.",
      path, cause);
}

S3Bucket::Entry entry_of(const arrow::fs::FileInfo& info) {
  return {info.path(), info.IsDirectory(), info.size(),
          std::chrono::floor<std::chrono::seconds>(info.mtime()).time_since_epoch().count()};
}

#ifdef ARROW_S3
/// The TLS library in pyarrow's wheels looks only where the system that built it keeps them.
std::string trusted_certificates() {
  for (const char* variable : {"AWS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const char* path = std::getenv(variable)) return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem"}) {
    if (std::error_code absent; std::filesystem::exists(path, absent)) return path;
  }
  return "";
}

/// The AWS SDK must be shut down before its statics are destroyed. Requests make more of those, and
/// what is registered last runs first, so this is called again after each use.
void finalize_s3_at_exit() {
  std::atexit([] { std::ignore = arrow::fs::EnsureS3Finalized(); });
}

arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> open_s3(const std::string& bucket) {
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());
  auto found = arrow::fs::S3Options::FromUri("s3://" + bucket);
  finalize_s3_at_exit();
  ARROW_ASSIGN_OR_RAISE(auto options, std::move(found));
  options.tls_ca_file_path = trusted_certificates();
  options.connect_timeout = 10;
  options.request_timeout = 30;  // Of silence, however long the request takes.
  // The waits between attempts double, and come to about 3 s.
  options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(7);
  return arrow::fs::S3FileSystem::Make(options);
}
#else
void finalize_s3_at_exit() {}

arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> open_s3(const std::string& bucket) {
  throw DataError(
      "s3://{}: the Apache Arrow in this build of hotrow has no S3 support. Copy the data to a "
      "disk, or install hotrow's wheel.",
      bucket);
}
#endif

}  // namespace

S3Bucket::S3Bucket(const std::string& name) : store_(check_s3(open_s3(name), name)) {}

S3Bucket::~S3Bucket() {
  finalize_s3_at_exit();
}

std::optional<S3Bucket::Entry> S3Bucket::find(const std::string& path) const {
  const arrow::fs::FileInfo info = check_s3(store_->GetFileInfo(path), path);
  if (info.type() == arrow::fs::FileType::NotFound) return std::nullopt;
  return entry_of(info);
}

std::vector<S3Bucket::Entry> S3Bucket::list(const std::string& folder, bool below) const {
  arrow::fs::FileSelector selector;
  selector.base_dir = folder;
  selector.recursive = below;
  selector.allow_not_found = true;
  std::vector<Entry> entries;
  for (const arrow::fs::FileInfo& info : check_s3(store_->GetFileInfo(selector), folder))
    entries.push_back(entry_of(info));
  return entries;
}

std::vector<std::byte> S3Bucket::read(const Entry& object, int64_t offset, int64_t most) const {
  // With the size given, opening makes no request.
  arrow::fs::FileInfo info(object.path, arrow::fs::FileType::File);
  info.set_size(object.bytes);
  const auto file = check_s3(store_->OpenInputFile(info), object.path);
  std::vector<std::byte> bytes(std::min(most, object.bytes - offset));
  bytes.resize(check_s3(file->ReadAt(offset, std::ssize(bytes), bytes.data()), object.path));
  return bytes;
}

}  // namespace hotrow
