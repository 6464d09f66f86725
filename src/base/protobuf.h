#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace hotrow {

/// A protocol buffer being written. ONNX and TensorBoard need so little of the format that linking
/// its library would be the larger burden.
class Protobuf {
 public:
  Protobuf& integer(int field, int64_t value) { return varint(field << 3).varint(value); }
  Protobuf& real(int field, float value) {
    return varint(field << 3 | 5).fixed(std::bit_cast<uint32_t>(value), sizeof value);
  }
  Protobuf& wide_real(int field, double value) {
    return varint(field << 3 | 1).fixed(std::bit_cast<uint64_t>(value), sizeof value);
  }
  Protobuf& text(int field, std::string_view value) {
    begin(field, std::ssize(value)).bytes_ += value;
    return *this;
  }
  Protobuf& message(int field, const Protobuf& value) { return text(field, value.bytes_); }
  /// Starts a text or a message whose `size` bytes the caller writes after these.
  Protobuf& begin(int field, int64_t size) { return varint(field << 3 | 2).varint(size); }

  const std::string& bytes() const { return bytes_; }
  int64_t size() const { return std::ssize(bytes_); }

 private:
  Protobuf& fixed(uint64_t bits, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) bytes_ += static_cast<char>(bits >> 8 * i);
    return *this;
  }
  Protobuf& varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  std::string bytes_;
};

}  // namespace hotrow
