#include "output/tensorboard_file.h"

#include <fmt/format.h>

#include <bit>
#include <chrono>

#include "base/text.h"

namespace hotrow {
namespace {

// Of event.proto and summary.proto.
enum EventField { kWallTime = 1, kEventStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum ValueField { kValueTag = 1, kSimpleValue = 2 };
constexpr int kSummaryValue = 1;
constexpr int kSessionStatus = 1;
constexpr int kSessionStart = 1;

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Readers take the files in the order of their names.
File create_event_file(const Path& directory) {
  make_directory(directory);
  return File::create(directory /
                      fmt::format("events.out.tfevents.{:.6f}.hotrow", seconds_since_1970()));
}

/// TFRecord's masked CRC-32C. zlib has only the other polynomial, and Abseil has it only from 2023.
std::string with_checksum(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78;
  }
  return bytes + bytes_of<uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8);
}

}  // namespace

TensorBoardFile::TensorBoardFile(const Path& directory, int64_t first_step)
    : file_(create_event_file(directory)) {
  append(Protobuf().text(kFileVersion, "brain.Event:2"));
  append(Protobuf()
             .integer(kEventStep, first_step)
             .message(kSessionLog, Protobuf().integer(kSessionStatus, kSessionStart)));
}

void TensorBoardFile::add(int64_t step, const std::map<std::string, double>& scalars) {
  Protobuf summary;
  for (const auto& [tag, value] : scalars) {
    summary.message(kSummaryValue,
                    Protobuf().text(kValueTag, tag).real(kSimpleValue, static_cast<float>(value)));
  }
  append(Protobuf().integer(kEventStep, step).message(kSummary, summary));
}

void TensorBoardFile::append(Protobuf event) {
  event.wide_real(kWallTime, seconds_since_1970());
  file_.append(with_checksum(bytes_of<uint64_t>(event.size())) + with_checksum(event.bytes()));
}

}  // namespace hotrow
