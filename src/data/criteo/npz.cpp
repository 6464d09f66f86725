#include "data/criteo/npz.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/criteo/zip_format.h"

namespace hotrow {
namespace {

/// Takes things from the front of a part of an archive, and never from beyond it.
class ZipCursor {
 public:
  ZipCursor(const Path& path, std::string_view bytes, uint64_t offset) : path_(path), rest_(bytes) {
    take(offset);
  }

  bool is_empty() const { return rest_.empty(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("a record reaches beyond its end");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class Record>
  Record take() {
    Record record{};
    take(sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
    if constexpr (requires { record.signature; }) {
      if (record.signature != Record{}.signature) fail("a record is not where it should be");
    }
    return record;
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw DataError("{}: the archive is damaged: {}. Copy or write it again.", path_.native(),
                    cause);
  }

 private:
  const Path& path_;
  std::string_view rest_;
};

Zip64End find_zip_directory(const Path& path, std::string_view bytes) {
  if (!bytes.starts_with("PK")) {
    throw DataError("{}: not an .npz archive: it {}. Write it with numpy.savez.", path.native(),
                    bytes.empty() ? "is empty" : "starts with " + quote(bytes.substr(0, 16)));
  }
  constexpr size_t kLongestEnd = sizeof(ZipEnd) + 0xFFFF;  // A comment may follow the record.
  const size_t tail = bytes.size() - std::min(bytes.size(), kLongestEnd);
  const size_t found = bytes.substr(tail).rfind("PK\5\6");
  if (found == bytes.npos) {
    throw DataError("{}: the archive is truncated: it has no directory. Copy or write it again.",
                    path.native());
  }
  const size_t locator = tail + found - std::min(tail + found, sizeof(Zip64Locator));
  if (bytes.substr(locator).starts_with("PK\6\7")) {
    const uint64_t offset = ZipCursor(path, bytes, locator).take<Zip64Locator>().end_offset;
    return ZipCursor(path, bytes, offset).take<Zip64End>();
  }
  const auto end = ZipCursor(path, bytes, tail + found).take<ZipEnd>();
  return {.members = end.members, .directory_offset = end.directory_offset};
}

std::string_view zip64_values(ZipCursor extras) {
  while (!extras.is_empty()) {
    const auto header = extras.take<ZipExtraHeader>();
    const std::string_view values = extras.take(header.bytes);
    if (header.tag == kZip64ExtraTag) return values;
  }
  return {};
}

}  // namespace

std::map<std::string, std::string_view> parse_npz(const Path& path, std::string_view bytes) {
  const Zip64End end = find_zip_directory(path, bytes);
  ZipCursor directory(path, bytes, end.directory_offset);
  std::map<std::string, std::string_view> members;
  for (uint64_t i = 0; i < end.members; ++i) {
    const auto header = directory.take<ZipCentralHeader>();
    const std::string_view name = directory.take(header.member.name_bytes);
    ZipCursor wide(path, zip64_values({path, directory.take(header.member.extra_bytes), 0}), 0);
    directory.take(header.comment_bytes);
    // The extra field has only the values that overflow, in this order.
    const auto widen = [&](uint32_t value) {
      return value == kInZip64 ? wide.take<uint64_t>() : value;
    };
    const uint64_t size = widen(header.member.bytes);
    const uint64_t stored_size = widen(header.member.stored_bytes);
    ZipCursor member(path, bytes, widen(header.local_header_offset));
    if (header.member.method != 0 || size != stored_size) {
      throw DataError(
          "{}: member {} is compressed or encrypted, so it cannot be mapped. Write the archive "
          "with numpy.savez, not savez_compressed.",
          path.native(), quote(name));
    }

    const auto local = member.take<ZipLocalHeader>();
    if (member.take(local.member.name_bytes) != name) member.fail("a member has two names");
    member.take(local.member.extra_bytes);
    if (!members.emplace(name, member.take(size)).second) member.fail("two members share a name");
  }
  return members;
}

}  // namespace hotrow
