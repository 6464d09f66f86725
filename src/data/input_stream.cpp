#include "data/input_stream.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>

#include <algorithm>
#include <utility>

#include "data/arrow_status.h"

namespace hotrow {
namespace {

/// A file whose first bytes can be looked at without seeking, which a pipe cannot do.
class StoredBytes final : public arrow::io::InputStream {
 public:
  explicit StoredBytes(File file) : file_(std::move(file)) { head_.resize(file_.read(head_)); }

  bool starts_with(std::string_view magic) const { return head_.starts_with(magic); }

  arrow::Result<int64_t> Read(int64_t count, void* out) override {
    const std::span buffer(static_cast<char*>(out), count);
    size_t done = position_ < head_.size() ? head_.copy(buffer.data(), count, position_) : 0;
    done += file_.read(buffer.subspan(done));
    position_ += done;
    return static_cast<int64_t>(done);
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    std::string bytes(count, '\0');
    bytes.resize(*Read(count, bytes.data()));
    return arrow::Buffer::FromString(std::move(bytes));
  }

  arrow::Result<int64_t> Tell() const override { return static_cast<int64_t>(position_); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  File file_;
  std::string head_ = std::string(4, '\0');
  size_t position_ = 0;
};

}  // namespace

InputStream::InputStream(File file, std::string name) : name_(std::move(name)) {
  const auto stored = std::make_shared<StoredBytes>(std::move(file));
  stored_ = unpacked_ = stored;
  const bool is_gzip = stored->starts_with("\x1f\x8b");
  if (!is_gzip && !stored->starts_with("\x28\xb5\x2f\xfd")) return;
  codec_ = check_read(
      arrow::util::Codec::Create(is_gzip ? arrow::Compression::GZIP : arrow::Compression::ZSTD),
      name_);
  unpacked_ = check_read(arrow::io::CompressedInputStream::Make(codec_.get(), stored), name_);
}

size_t InputStream::read(std::span<char> buffer) {
  const size_t known = peeked_.copy(buffer.data(), buffer.size());
  peeked_.erase(0, known);
  return known + check_read(unpacked_->Read(buffer.size() - known, buffer.data() + known), name_);
}

std::string_view InputStream::peek(size_t count) {
  std::string bytes(std::max(count, peeked_.size()), '\0');
  bytes.resize(read(bytes));
  peeked_ = std::move(bytes);
  return std::string_view(peeked_).substr(0, count);
}

int64_t InputStream::stored_bytes_read() const {
  return *stored_->Tell();
}

}  // namespace hotrow
