#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <limits>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/file_watch.h"
#include "base/partial_path.h"

namespace hotrow {
namespace {

[[noreturn]] void throw_file_error(std::string_view name, std::string_view action) {
  const int code = errno;
  const char* remedy = code == ENOSPC || code == EDQUOT || code == EFBIG
                           ? "Free some space there, or choose another place."
                           : "Check the path and its permissions.";
  throw DataError("{}: cannot {}: {}. {}", name, action, std::generic_category().message(code),
                  remedy);
}

}  // namespace

File::File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_file_error(path.native(), "open");
  return {descriptor, path.string()};
}

File File::create(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) throw_file_error(path.native(), "create");
  return {descriptor, path.string()};
}

File File::update(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) throw_file_error(path.native(), "write");
  return {descriptor, path.string()};
}

File File::extend(const Path& path, int64_t bytes) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) throw_file_error(path.native(), "write");
  File file(descriptor, path);
  if (file.size() > bytes && ftruncate(descriptor, bytes) != 0)
    throw_file_error(path.native(), "write");
  return file;
}

File File::temporary(const Path& directory) {
  std::string path = directory / "hotrow-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) throw_file_error(directory.native(), "create a temporary file");
  unlink(path.c_str());
  return {descriptor, "temporary file in " + directory.string()};
}

size_t File::read(std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = ::read(descriptor_, buffer.data() + filled, buffer.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_file_error(name_, "read");
    if (count > 0) filled += count;
  }
  return filled;
}

void File::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_file_error(name_, "write");
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void File::write_at(int64_t offset, std::span<const std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor_, &bytes[done], bytes.size() - done, offset + done);
    if (count < 0 && errno != EINTR) throw_file_error(name_, "write");
    if (count > 0) done += count;
  }
}

void File::read_at(int64_t offset, std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(descriptor_, &bytes[done], bytes.size() - done, offset + done);
    if (count == 0) errno = ENODATA;
    if (count <= 0 && errno != EINTR) throw_file_error(name_, "read");
    if (count > 0) done += count;
  }
}

bool File::read_if_cached(int64_t offset, std::span<std::byte> bytes) const {
  const iovec buffer{bytes.data(), bytes.size()};
  if (preadv2(descriptor_, &buffer, 1, offset, RWF_NOWAIT) == std::ssize(bytes)) return true;
  posix_fadvise(descriptor_, offset, std::ssize(bytes), POSIX_FADV_WILLNEED);
  return false;
}

void File::sync() {
  if (fsync(descriptor_) != 0) throw_file_error(name_, "write");
}

int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw_file_error(name_, "read");
  return status.st_size;
}

MappedFile::MappedFile(const File& file) {
  const size_t size = file.size();
  if (size == 0) return;
  void* data = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (data == MAP_FAILED) throw_file_error(file.name(), "map into memory");
  bytes_ = {static_cast<const std::byte*>(data), size};
  note_mapping(bytes_, file.name());
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  forget_mapping(bytes_);
  munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::drop_pages() const {
  madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

AtomicFile::AtomicFile(const Path& path) : path_(path), file_(create_partial_file(path)) {
  partial_ = file_.name();
}

AtomicFile::~AtomicFile() {
  unlink(partial_.c_str());
}

void AtomicFile::commit() {
  file_.sync();
  if (rename(partial_.c_str(), path_.c_str()) != 0) throw_file_error(path_.native(), "write");
}

void write_file_atomically(const Path& path, std::string_view text) {
  AtomicFile output(path);
  output.file().append(text);
  output.commit();
}

void make_directory(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return;
  throw DataError("{}: cannot create the directory: {}. Check the path and its permissions.",
                  path.native(), error.message());
}

double free_disk_bytes(const Path& directory) {
  std::error_code error;
  const auto space = std::filesystem::space(directory, error);
  if (error || space.capacity == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(space.available);
}

}  // namespace hotrow
