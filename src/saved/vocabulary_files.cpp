#include "saved/vocabulary_files.h"

#include "base/error.h"
#include "base/safetensors.h"
#include "base/text.h"

namespace hotrow {
namespace {

void write_texts(const Path& path, const Schema& schema, const IdMap::Texts& texts) {
  std::vector<TensorInfo> tensors;
  const std::vector<PackedTexts> packed(texts.begin(), texts.end());
  tensors.reserve(2 * texts.size());
  for (size_t i = 0; i < texts.size(); ++i)
    tensors.push_back({schema.sparse[i] + ".ends", "I64", {std::ssize(packed[i].ends)}});
  for (size_t i = 0; i < texts.size(); ++i)
    tensors.push_back({schema.sparse[i] + ".bytes", "U8", {std::ssize(packed[i].bytes)}});
  SafetensorsWriter writer(path, tensors);
  for (const PackedTexts& one : packed) writer.append(one.ends);
  for (const PackedTexts& one : packed) writer.append(one.bytes);
  writer.commit();
}

}  // namespace

PackedTexts::PackedTexts(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    bytes.insert(bytes.end(), text.begin(), text.end());
    ends.push_back(std::ssize(bytes));
  }
}

std::vector<std::string> PackedTexts::read(const SafetensorsReader& file, const std::string& name,
                                           int64_t count) {
  const auto bytes = file.tensor(name + ".bytes", "U8").bytes;
  std::vector<std::string> texts;
  for (int64_t start = 0; const int64_t end : file.integers(name + ".ends")) {
    if (end < start || end > std::ssize(bytes)) break;
    texts.emplace_back(reinterpret_cast<const char*>(bytes.data()) + start, end - start);
    start = end;
  }
  if (std::ssize(texts) == count) return texts;
  throw DataError(
      "{}: the texts of {} do not fit an embedding table of {} rows. Copy the model again.",
      file.path().native(), quote(name), count + IdMap::kFirstIdRow);
}

std::vector<std::string> write_vocabularies(const Path& directory, const IdMap& ids,
                                            Manifest& manifest) {
  std::vector<TensorInfo> tensors;
  tensors.reserve(manifest.schema.sparse.size());
  for (size_t i = 0; const std::string& feature : manifest.schema.sparse)
    tensors.push_back({feature, "I64", {std::ssize(ids.vocabularies()[i++])}});
  manifest.vocabulary_file = "vocabularies.safetensors";
  SafetensorsWriter writer(directory / manifest.vocabulary_file, tensors);
  for (const auto& vocabulary : ids.vocabularies()) writer.append(vocabulary);
  writer.commit();
  if (ids.texts().empty()) return {manifest.vocabulary_file};
  manifest.text_file = "texts.safetensors";
  write_texts(directory / manifest.text_file, manifest.schema, ids.texts());
  return {manifest.vocabulary_file, manifest.text_file};
}

IdMap read_vocabularies(const HeldFiles& files, const Manifest& manifest) {
  const SafetensorsReader file = files.at(manifest.vocabulary_file).tensors();
  std::vector<std::vector<int64_t>> ids;
  for (const FeatureConfig& table : manifest.model.embedding.features) {
    ids.push_back(file.integers(table.feature));
    if (std::ssize(ids.back()) + IdMap::kFirstIdRow != table.rows) {
      throw DataError(
          "{}: the {} ids of {} do not fit an embedding table of {} rows. Copy the model again.",
          file.path().native(), ids.back().size(), quote(table.feature), table.rows);
    }
  }
  IdMap map = IdMap::from_vocabularies(std::move(ids));
  if (manifest.text_file.empty()) return map;
  const SafetensorsReader texts = files.at(manifest.text_file).tensors();
  for (const FeatureConfig& table : manifest.model.embedding.features)
    map.texts().push_back(PackedTexts::read(texts, table.feature, table.rows - IdMap::kFirstIdRow));
  return map;
}

}  // namespace hotrow
