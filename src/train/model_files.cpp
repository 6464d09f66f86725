#include "train/model_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

#include "base/safetensors.h"
#include "base/text.h"

namespace hotrow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDenseFile = "dense.safetensors";
constexpr const char* kTableFile = "tables-00000.safetensors";
constexpr const char* kVocabularyFile = "vocabularies.safetensors";
constexpr const char* kRowIdsSuffix = ".row_ids";
constexpr const char* kRowsSuffix = ".rows";

void append_weights(SafetensorsWriter& writer, const std::string& name,
                    const std::vector<float>& values) {
  if (!std::ranges::all_of(values, is_finite)) {
    throw Error("The last step left {} not finite, so no model was saved. Lower --learning_rate.",
                name);
  }
  writer.append(values);
}

void write_dense(const Path& path, const Model& model, Stream& stream) {
  std::vector<TensorInfo> tensors;
  for (const Parameter& tensor : model.dense().tensors()) {
    tensors.push_back({tensor.name, "F32", tensor.shape});
  }
  SafetensorsWriter writer(path, tensors);
  for (const Parameter& tensor : model.dense().tensors()) {
    append_weights(writer, tensor.name, download_matrix(stream, tensor.master));
  }
  writer.commit();
}

void write_tables(const Path& path, const EmbeddingTables& tables, Stream& stream) {
  const EmbeddingConfig& config = tables.config();
  // All ids come first, which keeps every tensor aligned to its type.
  std::vector<TensorInfo> tensors(2 * config.tables.size());
  for (size_t table = 0; table < config.tables.size(); ++table) {
    const std::string name = config.tables[table].tensor_name();
    const int64_t count = std::ssize(tables.touched_rows(stream, table));
    tensors[table] = {name + kRowIdsSuffix, "I64", {count}};
    tensors[config.tables.size() + table] = {name + kRowsSuffix, "F32", {count, config.dim}};
  }
  SafetensorsWriter writer(path, tensors);
  for (size_t table = 0; table < config.tables.size(); ++table) {
    writer.append(tables.touched_rows(stream, table));
  }
  for (size_t table = 0; table < config.tables.size(); ++table) {
    tables.read_rows(stream, table, tables.touched_rows(stream, table),
                     [&](const std::vector<float>& rows) {
                       append_weights(writer, config.tables[table].tensor_name(), rows);
                     });
  }
  writer.commit();
}

void write_vocabularies(const Path& path, const Schema& schema, const IdMap& ids) {
  std::vector<TensorInfo> tensors;
  tensors.reserve(schema.sparse.size());
  for (size_t i = 0; i < schema.sparse.size(); ++i) {
    tensors.push_back({schema.sparse[i], "I64", {std::ssize(ids.vocabularies()[i])}});
  }
  SafetensorsWriter writer(path, tensors);
  for (const auto& vocabulary : ids.vocabularies()) writer.append(vocabulary);
  writer.commit();
}

/// A directory that appears under its name whole, on commit(), or not at all.
class AtomicDirectory {
 public:
  explicit AtomicDirectory(Path path) : path_(std::move(path)), partial_(beside("partial")) {
    // A run that was killed while saving left its own, which is as large as the tables.
    const std::string stale = path_.filename().native() + ".partial-";
    for (const Path& entry : fs::directory_iterator(fs::absolute(path_).parent_path())) {
      if (entry.filename().native().starts_with(stale)) fs::remove_all(entry);
    }
    fs::create_directories(partial_);
  }
  AtomicDirectory(const AtomicDirectory&) = delete;
  ~AtomicDirectory() {
    std::error_code ignored;
    fs::remove_all(partial_, ignored);
  }

  const Path& partial() const { return partial_; }
  void commit() {
    const Path replaced = beside("replaced");
    if (fs::exists(path_)) fs::rename(path_, replaced);
    fs::rename(partial_, path_);
    fs::remove_all(replaced);
  }

 private:
  Path beside(const char* role) const {
    return fmt::format("{}.{}-{}", path_.native(), role, getpid());
  }

  Path path_;
  Path partial_;
};

/// Copies one file's tensors into a model, checking each.
class WeightLoader {
 public:
  WeightLoader(const Path& path, Model& model, Stream& stream)
      : file_(path), model_(model), stream_(stream) {
    // TorchRec's training wrapper and PyTorch's DDP put these before every name.
    for (const auto& [stored_name, tensor] : file_.tensors()) {
      std::string_view name = stored_name;
      for (const std::string_view prefix : {"module.", "model."}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
      }
      unused_.emplace(name, stored_name);
    }
  }

  void load(std::set<std::string>& loaded) {
    for (const Parameter& parameter : model_.dense().tensors()) {
      const StoredTensor* tensor = take(parameter.name, "F32");
      if (tensor == nullptr) continue;
      check_shape(*tensor, parameter.shape);
      model_.dense().write(stream_, parameter, finite_floats(*tensor, tensor->bytes));
      loaded.insert(parameter.name);
    }
    const auto& tables = model_.config().embedding.tables;
    for (size_t table = 0; table < tables.size(); ++table) {
      if (load_table(table)) loaded.insert(tables[table].tensor_name());
    }
    if (!unused_.empty()) {
      throw DataError(
          "{}: this model has no tensor {}. Give the model options that the file was trained with, "
          "or take that tensor out.",
          file_.path().native(), quote(unused_.begin()->second));
    }
  }

 private:
  const StoredTensor* take(const std::string& name, std::string_view dtype) {
    const auto entry = unused_.extract(name);
    return entry ? &file_.tensor(entry.mapped(), dtype) : nullptr;
  }

  void check_shape(const StoredTensor& tensor, const std::vector<int64_t>& shape) const {
    if (tensor.shape == shape) return;
    throw DataError(
        "{}: tensor {} has shape [{}], but the model needs [{}]. Give the sizes that the file was "
        "trained with; a table's rows are --num_embeddings or --num_embeddings_per_feature.",
        file_.path().native(), quote(tensor.name), fmt::join(tensor.shape, ", "),
        fmt::join(shape, ", "));
  }

  std::vector<float> finite_floats(const StoredTensor& tensor,
                                   std::span<const std::byte> bytes) const {
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    if (std::ranges::all_of(values, is_finite)) return values;
    throw DataError("{}: tensor {} holds NaN or infinity. Use weights from before it diverged.",
                    file_.path().native(), quote(tensor.name));
  }

  bool load_table(int64_t table) {
    const TableConfig& config = model_.config().embedding.tables[table];
    if (const StoredTensor* whole = take(config.tensor_name(), "F32")) {
      std::vector<int64_t> ids(config.rows);
      std::iota(ids.begin(), ids.end(), 0);
      load_rows(table, ids, *whole);
      return true;
    }
    const StoredTensor* stored_ids = take(config.tensor_name() + kRowIdsSuffix, "I64");
    if (stored_ids == nullptr) return false;
    const std::vector<int64_t> ids = file_.integers(stored_ids->name);
    const StoredTensor* rows = take(config.tensor_name() + kRowsSuffix, "F32");
    const bool in_range = ids.empty() || (ids.front() >= 0 && ids.back() < config.rows);
    if (rows == nullptr || !in_range ||
        std::ranges::adjacent_find(ids, std::greater_equal()) != ids.end()) {
      throw DataError(
          "{}: tensor {} must ascend within the table's {} rows, beside a tensor of those rows. "
          "Give the table sizes that the file was trained with.",
          file_.path().native(), quote(stored_ids->name), config.rows);
    }
    load_rows(table, ids, *rows);
    return true;
  }

  /// In blocks, so that a table never needs a second copy in memory.
  void load_rows(int64_t table, std::span<const int64_t> ids, const StoredTensor& rows) {
    const int64_t dim = model_.config().embedding.dim;
    check_shape(rows, {std::ssize(ids), dim});
    const size_t row_bytes = dim * sizeof(float);
    const size_t block = (size_t{8} << 20) / row_bytes;
    for (size_t first = 0; first < ids.size(); first += block) {
      const size_t count = std::min(block, ids.size() - first);
      model_.tables().write_rows(
          stream_, table, ids.subspan(first, count),
          finite_floats(rows, rows.bytes.subspan(first * row_bytes, count * row_bytes)));
      file_.file().drop_pages();
    }
  }

  SafetensorsReader file_;
  Model& model_;
  Stream& stream_;
  std::map<std::string, std::string> unused_;  ///< From the model's name to the file's.
};

}  // namespace

bool holds_only_a_model(const Path& directory) {
  const std::set<Path> names = {Manifest::kFileName, kDenseFile, kTableFile, kVocabularyFile};
  return fs::is_directory(directory) &&
         std::ranges::all_of(fs::directory_iterator(directory),
                             [&](const Path& file) { return names.contains(file.filename()); }) &&
         (fs::exists(directory / kDenseFile) || fs::exists(directory / kTableFile));
}

void save_model(const Path& directory, const Model& model, Stream& stream, const IdMap& ids,
                Manifest manifest) {
  AtomicDirectory output(directory);
  manifest.seed = model.seed();
  manifest.model = model.config();
  manifest.weight_files = {kDenseFile, kTableFile};
  write_dense(output.partial() / kDenseFile, model, stream);
  write_tables(output.partial() / kTableFile, model.tables(), stream);
  if (ids.has_vocabularies()) {
    manifest.vocabulary_file = kVocabularyFile;
    write_vocabularies(output.partial() / kVocabularyFile, manifest.schema, ids);
  }
  for (const Path& file : fs::directory_iterator(output.partial())) {
    manifest.files[file.filename()] = Manifest::FileEntry::of(file);
  }
  manifest.write(output.partial());
  output.commit();
}

StartingPoint::StartingPoint(const Path& path) : path_(path) {
  if (path.filename() == Manifest::kFileName) path_ = fs::absolute(path).parent_path();
  if (!fs::is_directory(path_)) {
    if (SafetensorsReader(path).tensors().empty()) {
      throw DataError("{}: the file has no tensors. Check that it is the right one.",
                      path.native());
    }
    return;
  }
  if (!fs::exists(path_ / Manifest::kFileName)) path_ /= "model";
  if (!fs::exists(path_ / Manifest::kFileName)) {
    throw DataError(
        "{}: there is no {} here or in model/. Give --init_from the --output_dir of a finished "
        "run, or a .safetensors file.",
        path.native(), Manifest::kFileName);
  }
  manifest_ = Manifest::read(path_);
}

std::optional<IdMap> StartingPoint::vocabularies() const {
  if (!manifest_ || manifest_->vocabulary_file.empty()) return std::nullopt;
  const SafetensorsReader file(path_ / manifest_->vocabulary_file);
  std::vector<std::vector<int64_t>> ids;
  for (const TableConfig& table : manifest_->model.embedding.tables) {
    ids.push_back(file.integers(table.feature));
    if (std::ssize(ids.back()) + IdMap::kFirstIdRow != table.rows) {
      throw DataError("{}: the {} ids of {} do not fit a table of {} rows. Copy the model again.",
                      file.path().native(), ids.back().size(), quote(table.feature), table.rows);
    }
  }
  return IdMap::from_vocabularies(std::move(ids));
}

std::vector<std::string> StartingPoint::load_into(Model& model, Stream& stream) const {
  std::set<std::string> loaded;
  if (!manifest_) {
    WeightLoader(path_, model, stream).load(loaded);
  } else {
    for (const std::string& name : manifest_->weight_files) {
      WeightLoader(path_ / name, model, stream).load(loaded);
    }
  }
  std::vector<std::string> missing;
  for (const Parameter& tensor : model.dense().tensors()) missing.push_back(tensor.name);
  for (const TableConfig& table : model.config().embedding.tables) {
    missing.push_back(table.tensor_name());
  }
  std::erase_if(missing, [&](const std::string& name) { return loaded.contains(name); });
  if (manifest_ && !missing.empty()) {
    throw DataError("{}: the model lacks tensor {}. Copy it again.", path_.native(), missing[0]);
  }
  return missing;
}

}  // namespace hotrow
