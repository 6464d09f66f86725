#include "saved/vocabulary_files.h"

#include "base/error.h"
#include "base/safetensors.h"
#include "base/text.h"

namespace hotrow {
namespace {

void write_texts(const Path& path, const Schema& schema, const IdMap::Texts& texts) {
  std::vector<TensorInfo> tensors;
  std::vector<std::vector<int64_t>> ends(texts.size());
  std::vector<std::vector<char>> bytes(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    for (const std::string& text : texts[i]) {
      bytes[i].insert(bytes[i].end(), text.begin(), text.end());
      ends[i].push_back(std::ssize(bytes[i]));
    }
    tensors.push_back({schema.sparse[i] + ".ends", "I64", {std::ssize(ends[i])}});
  }
  for (size_t i = 0; i < texts.size(); ++i)
    tensors.push_back({schema.sparse[i] + ".bytes", "U8", {std::ssize(bytes[i])}});
  SafetensorsWriter writer(path, tensors);
  for (const auto& values : ends) writer.append(values);
  for (const auto& values : bytes) writer.append(values);
  writer.commit();
}

std::vector<std::string> read_texts(const SafetensorsReader& file, const FeatureConfig& table) {
  const auto bytes = file.tensor(table.feature + ".bytes", "U8").bytes;
  std::vector<std::string> texts;
  for (int64_t start = 0; const int64_t end : file.integers(table.feature + ".ends")) {
    if (end < start || end > std::ssize(bytes)) break;
    texts.emplace_back(reinterpret_cast<const char*>(bytes.data()) + start, end - start);
    start = end;
  }
  if (std::ssize(texts) + IdMap::kFirstIdRow == table.rows) return texts;
  throw DataError("{}: the texts of {} do not fit a table of {} rows. Copy the model again.",
                  file.path().native(), quote(table.feature), table.rows);
}

}  // namespace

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
      throw DataError("{}: the {} ids of {} do not fit a table of {} rows. Copy the model again.",
                      file.path().native(), ids.back().size(), quote(table.feature), table.rows);
    }
  }
  IdMap map = IdMap::from_vocabularies(std::move(ids));
  if (manifest.text_file.empty()) return map;
  const SafetensorsReader texts = files.at(manifest.text_file).tensors();
  for (const FeatureConfig& table : manifest.model.embedding.features)
    map.texts().push_back(read_texts(texts, table));
  return map;
}

}  // namespace hotrow
