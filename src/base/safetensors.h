#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// A tensor's entry in a safetensors header.
struct TensorInfo {
  std::string name;
  std::string dtype;  ///< As the format spells it: "F32", "I64".
  std::vector<int64_t> shape;
};

/// A tensor in a mapped file. Its bytes need not be aligned.
struct StoredTensor : TensorInfo {
  std::span<const std::byte> bytes;
};

/// A mapped safetensors file whose header has been checked against its size.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(const Path& path);
  /// Of a file that is mapped already. `path` only names it.
  SafetensorsReader(const Path& path, std::shared_ptr<const MappedFile> file);

  const Path& path() const { return path_; }
  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  const MappedFile& file() const { return *file_; }

  /// Throws unless the file has this tensor, with this type.
  const StoredTensor& tensor(const std::string& name, std::string_view dtype) const;
  std::vector<float> floats(const std::string& name) const;
  std::vector<int64_t> integers(const std::string& name) const;

 private:
  Path path_;
  std::shared_ptr<const MappedFile> file_;
  std::map<std::string, StoredTensor> tensors_;
  std::map<std::string, std::string> metadata_;
};

/// Writes a safetensors file in pieces, so that no tensor needs a whole copy in memory.
class SafetensorsWriter {
 public:
  SafetensorsWriter(const Path& path, const std::vector<TensorInfo>& tensors,
                    const std::map<std::string, std::string>& metadata = {});

  /// Appends the next values, in the order of `tensors`.
  template <class T>
  void append(const std::vector<T>& values) {
    append(std::as_bytes(std::span(values)));
  }
  void append(std::span<const std::byte> bytes) { output_.file().append(bytes); }

  /// Makes the file appear. All values must have been appended.
  void commit();

 private:
  AtomicFile output_;
  int64_t final_size_ = 0;
};

}  // namespace hotrow
