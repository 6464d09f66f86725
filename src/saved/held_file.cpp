#include "saved/held_file.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace hotrow {
namespace {

constexpr size_t kHeldBlockBytes = size_t{4} << 20;
constexpr size_t kMostBytesCopiedToMemory = size_t{64} << 20;

bool is_on_network(const File& file) {
  constexpr uint32_t kFuse = 0x65735546, kCifs = 0xFF534D42, kSmb2 = 0xFE534D42;
  constexpr std::array<uint32_t, 4> kRemote = {NFS_SUPER_MAGIC, kFuse, kCifs, kSmb2};
  struct statfs system{};
  return fstatfs(file.descriptor(), &system) == 0 &&
         std::ranges::count(kRemote, static_cast<uint32_t>(system.f_type)) > 0;
}

/// Without making the whole file resident.
template <class Visit>
void for_held_blocks(const MappedFile& file, const Visit& visit) {
  for (size_t done = 0; done < file.text().size(); done += kHeldBlockBytes) {
    visit(file.text().substr(done, kHeldBlockBytes));
    file.drop_pages();
  }
}

File file_in_memory() {
  const int descriptor = memfd_create("hotrow", MFD_CLOEXEC);
  const std::unique_ptr<const int, void (*)(const int*)> closes(
      &descriptor, [](const int* number) { close(*number); });
  return File::create(fmt::format("/proc/self/fd/{}", descriptor));
}

}  // namespace

HeldFile::HeldFile(const Path& path) : path_(path), original_(std::filesystem::absolute(path)) {
  const File file = File::open(path);
  fstat(file.descriptor(), &opened_);
  is_remote_ = is_on_network(file);
  mapped_ = std::make_shared<MappedFile>(file);
  watch_ = std::make_shared<FileWatch>(*mapped_);
}

std::string HeldFile::checksum() const {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_64bits_reset(state.get());
  for_held_blocks(*mapped_, [&](std::string_view block) {
    XXH3_64bits_update(state.get(), block.data(), block.size());
  });
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

void HeldFile::expect(int64_t bytes, const std::string& xxh3, bool is_read) {
  expected_ = xxh3;
  if (std::ssize(text()) == bytes && !is_read) return;
  const std::string found = checksum();
  if (std::ssize(text()) == bytes && found == xxh3) return;
  throw DataError(
      "{}: the file has changed since it was saved: it has {} bytes with checksum {}, and had {} "
      "with {}. Copy the model again.",
      path_.native(), text().size(), found, bytes, xxh3);
}

void HeldFile::require_unchanged() const {
  struct stat now{};
  const bool has_its_name = stat(original_.c_str(), &now) == 0 && now.st_dev == opened_.st_dev &&
                            now.st_ino == opened_.st_ino;
  const bool is_touched = now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
                          now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec;
  if (!has_its_name || (now.st_size == opened_.st_size && (!is_touched || checksum() == expected_)))
    return watch_ ? watch_->require_unchanged() : void();
  throw DataError(
      "{}: another program wrote into the file while it was in use. Open the model again. To "
      "replace a model that is in use, copy the new one beside it and rename it.",
      path_.native());
}

void HeldFile::copy_to(const Path& path) const {
  AtomicFile copy(path);
  for_held_blocks(*mapped_, [&](std::string_view block) { copy.file().append(block); });
  require_unchanged();
  copy.commit();
}

void HeldFile::move_to(File copy) {
  for_held_blocks(*mapped_, [&](std::string_view block) { copy.append(block); });
  require_unchanged();
  watch_.reset();
  mapped_ = std::make_shared<MappedFile>(copy);
  original_.clear();
  is_remote_ = false;
}

void require_unchanged(const HeldFiles& files) {
  for (const auto& [name, file] : files) file.require_unchanged();
}

HeldFiles detached(HeldFiles files) {
  size_t bytes = 0;
  for (const auto& [name, file] : files) bytes += file.text().size();
  std::error_code missing;
  const Path temporary = std::filesystem::temp_directory_path(missing);
  const bool has_room = !missing && free_disk_bytes(temporary) > 2.0 * bytes;
  for (auto& [name, file] : files) {
    try {
      if (bytes <= kMostBytesCopiedToMemory) {
        file.move_to(file_in_memory());
      } else if (file.is_remote() && has_room) {
        file.move_to(File::temporary(temporary));
      }
    } catch (const DataError&) {
      // With nowhere to copy it to, the mapping still serves.
      file.require_unchanged();
    }
  }
  return files;
}

}  // namespace hotrow
