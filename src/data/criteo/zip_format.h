#pragma once

#include <cstdint>

// The records of a zip archive, as PKWARE's APPNOTE.TXT lays them out. An .npz file is one.

namespace hotrow {

/// In a 32-bit field: the value is in the zip64 extra field, or in the zip64 end record.
constexpr uint32_t kInZip64 = 0xFFFFFFFF;
constexpr uint16_t kZip64ExtraTag = 1;
constexpr uint16_t kZip64Version = 45;

#pragma pack(push, 1)

/// What the two headers of a member have in common.
struct ZipMemberFields {
  uint16_t version_needed = kZip64Version;
  uint16_t flags = 0;
  uint16_t method = 0;  ///< 0 is stored.
  uint16_t time = 0;
  uint16_t date = 0x21;  ///< 1 January 1980, so that archives repeat byte for byte.
  uint32_t crc = 0;
  uint32_t stored_bytes = kInZip64;
  uint32_t bytes = kInZip64;
  uint16_t name_bytes = 0;
  uint16_t extra_bytes = 0;
};

struct ZipLocalHeader {
  uint32_t signature = 0x04034B50;
  ZipMemberFields member;
};

struct ZipCentralHeader {
  uint32_t signature = 0x02014B50;
  uint16_t version_made = kZip64Version;
  ZipMemberFields member;
  uint16_t comment_bytes = 0;
  uint16_t disk = 0;
  uint16_t internal_attributes = 0;
  uint32_t external_attributes = 0;
  uint32_t local_header_offset = kInZip64;
};

struct ZipExtraHeader {
  uint16_t tag = kZip64ExtraTag;
  uint16_t bytes = 0;
};

struct Zip64End {
  uint32_t signature = 0x06064B50;
  uint64_t following_bytes = 44;
  uint16_t version_made = kZip64Version;
  uint16_t version_needed = kZip64Version;
  uint32_t disk = 0;
  uint32_t directory_disk = 0;
  uint64_t members_on_disk = 0;
  uint64_t members = 0;
  uint64_t directory_bytes = 0;
  uint64_t directory_offset = 0;
};

struct Zip64Locator {
  uint32_t signature = 0x07064B50;
  uint32_t disk = 0;
  uint64_t end_offset = 0;
  uint32_t disks = 1;
};

struct ZipEnd {
  uint32_t signature = 0x06054B50;
  uint16_t disk = 0;
  uint16_t directory_disk = 0;
  uint16_t members_on_disk = 0;
  uint16_t members = 0;
  uint32_t directory_bytes = 0;
  uint32_t directory_offset = kInZip64;
  uint16_t comment_bytes = 0;
};

#pragma pack(pop)

}  // namespace hotrow
