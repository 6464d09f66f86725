#include "data/criteo/id_values.h"

#include <cstring>

#include "base/error.h"
#include "base/parallel_tasks.h"

namespace hotrow {
namespace {

constexpr const char* kTableRowsTensor = "num_embeddings_per_feature";
constexpr const char* kNumberingKey = "id_numbering";

}  // namespace

void IdValues::write(const Path& path, const std::vector<Path>& values,
                     const std::vector<int64_t>& table_rows, const std::string& id_numbering) {
  std::vector<TensorInfo> tensors = {{kTableRowsTensor, "I64", {kCriteoSparse}}};
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    tensors.push_back({criteo_schema().sparse[feature],
                       "U32",
                       {static_cast<int64_t>(file_size(values[feature]) / sizeof(uint32_t))}});
  }
  SafetensorsWriter writer(path, tensors, {{kNumberingKey, id_numbering}});
  writer.append(table_rows);
  // In pieces, since mapped pages would count against the memory budget.
  std::vector<std::byte> buffer(1 << 18);
  for (const Path& name : values) {
    const File file = File::open(name);
    for (int64_t at = 0; at < file.size(); at += std::ssize(buffer)) {
      const auto piece = std::span(buffer).first(std::min(std::ssize(buffer), file.size() - at));
      file.read_at(at, piece);
      writer.append(piece);
    }
  }
  writer.commit();
}

std::string IdValues::numbering_of(const SafetensorsReader& file) {
  const auto found = file.metadata().find(kNumberingKey);
  return found == file.metadata().end() ? "" : found->second;
}

IdValues::IdValues(const SafetensorsReader& file) : table_rows_(file.integers(kTableRowsTensor)) {
  if (std::ssize(table_rows_) != kCriteoSparse || std::ranges::min(table_rows_) < 1) {
    throw DataError("{}: {} is not a size for each feature. Copy the file again.",
                    file.path().native(), kTableRowsTensor);
  }
  run_parallel_tasks(kCriteoSparse, [&](int64_t feature) {
    const auto bytes = file.tensor(criteo_schema().sparse[feature], "U32").bytes;
    ids_[feature].reserve(bytes.size() / sizeof(uint32_t));
    for (size_t i = 0; i < bytes.size() / sizeof(uint32_t); ++i) {
      uint32_t value = 0;
      std::memcpy(&value, &bytes[i * sizeof value], sizeof value);
      ids_[feature].emplace(value, kFirstId + i);
    }
  });
}

}  // namespace hotrow
