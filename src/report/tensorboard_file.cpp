#include "report/tensorboard_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>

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

std::vector<Path> own_event_files(const Path& directory) {
  std::vector<Path> files;
  for (const Path& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.filename().native().starts_with("events.out.tfevents.") &&
        entry.extension() == ".hotrow")
      files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

struct StoredEvent {
  int64_t step = 0;
  int field = 0;  ///< The one after the step. 0 for an event with no step.
  std::string record;
};

/// Of a file that append() wrote, up to where it is cut or damaged.
std::vector<StoredEvent> stored_events(std::string_view rest) {
  constexpr size_t kHeadBytes = 12, kTailBytes = 4;
  std::vector<StoredEvent> events;
  while (rest.size() > kHeadBytes + kTailBytes) {
    uint64_t size = 0;
    std::memcpy(&size, rest.data(), sizeof size);
    const std::string body(rest.substr(kHeadBytes, size));
    StoredEvent event{.record = with_checksum(bytes_of(size)) + with_checksum(body)};
    if (!rest.starts_with(event.record)) break;
    rest.remove_prefix(event.record.size());
    if (body[0] == kEventStep << 3) {
      size_t next = 1;
      for (bool goes_on = true; goes_on && next < std::min<size_t>(size, 10); ++next) {
        event.step |= int64_t{body[next] & 0x7F} << 7 * (next - 1);
        goes_on = (body[next] & 0x80) != 0;
      }
      event.field = static_cast<uint8_t>(body[next]) >> 3;
    }
    events.push_back(std::move(event));
  }
  return events;
}

}  // namespace

TensorBoardFile::TensorBoardFile(const Path& directory, int64_t first_step)
    : file_(create_event_file(directory)) {
  append(Protobuf().text(kFileVersion, "brain.Event:2"));
  // For a TensorBoard that is running, and has the earlier files' events in its memory.
  append(Protobuf()
             .integer(kEventStep, 0)
             .message(kSessionLog, Protobuf().integer(kSessionStatus, kSessionStart)));
  std::vector<Path> earlier = own_event_files(directory);
  std::erase(earlier, file_.name());
  take_over(earlier, first_step);
}

void TensorBoardFile::take_over(const std::vector<Path>& earlier, int64_t first_step) {
  std::vector<StoredEvent> kept;
  for (const Path& path : earlier) {
    if (first_step == 0) break;
    std::vector<StoredEvent> events = stored_events(MappedFile(File::open(path)).text());
    // A file without figures replaces none: its run may have been killed right here.
    if (std::ranges::count(events, int{kSummary}, &StoredEvent::field) == 0) continue;
    for (StoredEvent& event : events) {
      if (event.field == kSessionLog)
        std::erase_if(kept, [&](const StoredEvent& old) { return old.step >= event.step; });
      if (event.field == kSummary && event.step < first_step) kept.push_back(std::move(event));
    }
  }
  std::string records;
  for (const StoredEvent& event : kept) records += event.record;
  file_.append(records);
  file_.sync();
  for (const Path& path : earlier) std::filesystem::remove(path);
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
