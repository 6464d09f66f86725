#include "saved/tensor_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "base/number_arrays.h"
#include "base/safetensors.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr const char* kRowIdsSuffix = ".row_ids";

RowPart row_part(Contents contents) {
  return contents == Contents::kWeights ? RowPart::kWeights : RowPart::kMoments;
}

NumberType stored_type(const Weights& model, Contents contents) {
  return contents == Contents::kWeights ? model.config().embedding.row_type : NumberType::kFloat32;
}

struct DenseEntry {
  std::string name;
  const Parameter& tensor;
  TensorPart part;
};

std::vector<DenseEntry> dense_entries(const DenseParameters& dense, Contents contents) {
  std::vector<DenseEntry> entries;
  for (const Parameter& tensor : dense.tensors()) {
    if (contents == Contents::kWeights) {
      entries.push_back({tensor.name, tensor, TensorPart::kWeights});
      continue;
    }
    if (dense.has_averages())
      entries.push_back({tensor.name + ".average", tensor, TensorPart::kAverage});
    if (tensor.role == Parameter::kStatistic) continue;
    for (int number = 1; const TensorPart part : dense.moments()) {
      entries.push_back({fmt::format("{}.moment{}", tensor.name, number++), tensor, part});
    }
  }
  return entries;
}

void append_finite(SafetensorsWriter& writer, const std::string& name,
                   const std::vector<float>& values, NumberType type = NumberType::kFloat32) {
  if (!std::ranges::all_of(values, is_finite)) {
    throw Error("The last step left {} not finite, so no model was saved. Lower --learning_rate.",
                name);
  }
  if (type == NumberType::kFloat32) return writer.append(values);
  std::vector<std::byte> stored(values.size() * size_of(type));
  narrow_numbers(type, values, stored.data());
  writer.append(stored);
}

class TensorLoader {
 public:
  TensorLoader(const SafetensorsReader& file, Weights& model, Stream& stream, Contents contents,
               int64_t member)
      : file_(file), model_(model), stream_(stream), contents_(contents) {
    // TorchRec's training wrapper and PyTorch's DDP put these before every name.
    for (const auto& [stored_name, tensor] : file_.tensors()) {
      std::string_view name = stored_name;
      for (const std::string_view prefix : {"module.", "model."}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
      }
      // PyTorch's BatchNorm1d keeps a count that its momentum makes no use of.
      if (!name.ends_with("._norm.num_batches_tracked"))
        unused_.emplace(Graph::name_in_member(std::string(name), member), stored_name);
    }
  }

  void load(std::set<std::string>& loaded) {
    for (const auto& [name, parameter, part] : dense_entries(model_.dense(), contents_)) {
      const StoredTensor* tensor = take(name, "F32");
      if (tensor == nullptr) continue;
      check_shape(*tensor, parameter.shape);
      const std::vector<float> values = finite_floats(*tensor, tensor->bytes);
      if (name.ends_with(".running_var") && std::ranges::min(values) < 0) {
        throw DataError("{}: tensor {} holds a negative variance. Save the file again.",
                        file_.path().native(), quote(tensor->name));
      }
      model_.dense().write(stream_, parameter, values, part);
      loaded.insert(name);
    }
    for (GroupTables& group : model_.groups()) {
      for (int64_t number = 0; const Table& table : group.group().tables) {
        if (load_table(group.holder_of(number), number)) loaded.insert(table.tensor_name);
        ++number;
      }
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

  /// Rows may have any of the types that tables can.
  const StoredTensor* take_rows(const std::string& name) {
    const auto entry = unused_.find(name);
    return entry == unused_.end()
               ? nullptr
               : take(name, dtype_of(type_of(file_.tensors().at(entry->second))));
  }

  static NumberType type_of(const StoredTensor& tensor) {
    for (const NumberType type : {NumberType::kBFloat16, NumberType::kFloat16}) {
      if (tensor.dtype == dtype_of(type)) return type;
    }
    return NumberType::kFloat32;
  }

  void check_shape(const StoredTensor& tensor, const std::vector<int64_t>& shape) const {
    if (tensor.shape == shape) return;
    throw DataError(
        "{}: tensor {} has shape [{}], but the model needs [{}]. Give the sizes that the file was "
        "trained with; an embedding table's size is set by --num_embeddings or "
        "--num_embeddings_per_feature.",
        file_.path().native(), quote(tensor.name), fmt::join(tensor.shape, ", "),
        fmt::join(shape, ", "));
  }

  std::vector<float> finite_floats(const StoredTensor& tensor,
                                   std::span<const std::byte> bytes) const {
    std::vector<float> values(bytes.size() / size_of(type_of(tensor)));
    widen_numbers(type_of(tensor), bytes.data(), values);
    if (std::ranges::all_of(values, is_finite)) return values;
    throw DataError("{}: tensor {} holds NaN or infinity. Use weights from before it diverged.",
                    file_.path().native(), quote(tensor.name));
  }

  bool load_table(EmbeddingTables& tables, int64_t table) {
    const Table& config = tables.config().tables[table];
    if (const StoredTensor* whole = take_rows(config.tensor_name)) {
      std::vector<int64_t> ids(config.rows);
      std::iota(ids.begin(), ids.end(), 0);
      load_rows(tables, table, ids, *whole);
      return true;
    }
    const StoredTensor* stored_ids = take(config.tensor_name + kRowIdsSuffix, "I64");
    if (stored_ids == nullptr) return false;
    const StoredTensor* rows = take_rows(config.tensor_name + rows_suffix(contents_));
    if (tables.is_mapped()) return true;
    const std::vector<int64_t> ids = file_.integers(stored_ids->name);
    const bool in_range = ids.empty() || (ids.front() >= 0 && ids.back() < config.rows);
    if (rows == nullptr || !in_range ||
        std::ranges::adjacent_find(ids, std::greater_equal()) != ids.end()) {
      throw DataError(
          "{}: tensor {} must ascend within the embedding table's {} rows, beside a tensor of "
          "those rows. Give the table sizes that the file was trained with.",
          file_.path().native(), quote(stored_ids->name), config.rows);
    }
    load_rows(tables, table, ids, *rows);
    return true;
  }

  /// In blocks, so that a table never needs a second copy in memory.
  void load_rows(EmbeddingTables& tables, int64_t table, std::span<const int64_t> ids,
                 const StoredTensor& rows) {
    const RowPart part = row_part(contents_);
    const int64_t width = tables.width_of(part);
    check_shape(rows, {std::ssize(ids), width});
    const RowShare* share = tables.share_of(table);
    if (share == nullptr) return;
    const size_t row_bytes = width * size_of(type_of(rows));
    const size_t block = (size_t{8} << 20) / row_bytes;
    for (size_t first = 0; first < ids.size(); first += block) {
      const auto some = ids.subspan(first, std::min(block, ids.size() - first));
      if (std::ranges::none_of(some, [&](int64_t row) { return share->holds(row); })) continue;
      const std::vector<float> values =
          finite_floats(rows, rows.bytes.subspan(first * row_bytes, some.size() * row_bytes));
      const auto fits_fp16 = [](float value) {
        return is_finite(to_float(from_float<Float16>(value)));
      };
      if (stored_type(model_, contents_) == NumberType::kFloat16 &&
          !std::ranges::all_of(values, fits_fp16)) {
        throw DataError(
            "{}: tensor {} has values beyond fp16's 65,504. Use --embedding_dtype bf16.",
            file_.path().native(), quote(rows.name));
      }
      tables.write_rows(stream_, table, some, values, part);
      file_.file().drop_pages();
    }
  }

  const SafetensorsReader& file_;
  Weights& model_;
  Stream& stream_;
  Contents contents_;
  std::map<std::string, std::string> unused_;  ///< From the model's name to the file's.
};

}  // namespace

void write_dense_file(const Path& path, const Weights& model, Stream& stream, Contents contents) {
  const std::vector<DenseEntry> entries = dense_entries(model.dense(), contents);
  std::vector<TensorInfo> tensors;
  tensors.reserve(entries.size());
  for (const DenseEntry& entry : entries)
    tensors.push_back({entry.name, "F32", entry.tensor.shape});
  std::optional<SafetensorsWriter> writer;
  if (model.placement().rank == 0) writer.emplace(path, tensors);
  if (!writer && !model.dense().is_sharded()) return;
  for (const auto& [name, tensor, part] : entries) {
    const std::vector<float> values = model.dense().read(stream, tensor, part);
    if (writer) append_finite(*writer, name, values);
  }
  if (writer) writer->commit();
}

void write_table_file(const Path& path, const Weights& model, Stream& stream, Contents contents) {
  std::vector<std::pair<const EmbeddingTables*, int64_t>> held;
  // SGD has no state for rows, beside dense weights that have averages.
  const bool has_rows = contents == Contents::kWeights || !model.dense().moments().empty();
  for (const GroupTables& group : model.groups()) {
    for (const EmbeddingTables* tables : {model.placement().rank == 0 ? &group.local() : nullptr,
                                          model.placement().is_shared ? &group.own() : nullptr}) {
      if (tables == nullptr || !has_rows) continue;
      for (const int64_t table : tables->held_tables()) held.emplace_back(tables, table);
    }
  }
  // All ids come first, which keeps every tensor aligned to its type.
  std::vector<TensorInfo> tensors(2 * held.size());
  for (size_t i = 0; const auto& [tables, table] : held) {
    const int64_t count = std::ssize(tables->touched_rows(stream, table));
    tensors[i] = {tables->config().tables[table].tensor_name + kRowIdsSuffix, "I64", {count}};
    tensors[held.size() + i++] = {
        tables->config().tables[table].tensor_name + rows_suffix(contents),
        dtype_of(stored_type(model, contents)),
        {count, tables->width_of(row_part(contents))}};
  }
  SafetensorsWriter writer(path, tensors);
  for (const auto& [tables, table] : held) writer.append(tables->touched_rows(stream, table));
  for (const auto& [tables, table] : held) {
    const std::string name = tables->config().tables[table].tensor_name;
    tables->read_rows(
        stream, table, tables->touched_rows(stream, table),
        [&](const std::vector<float>& rows) {
          append_finite(writer, name, rows, stored_type(model, contents));
        },
        row_part(contents));
  }
  writer.commit();
}

void load_tensor_file(const SafetensorsReader& file, Weights& model, Stream& stream,
                      Contents contents, std::set<std::string>& loaded, int64_t member) {
  TensorLoader(file, model, stream, contents, member).load(loaded);
}

}  // namespace hotrow
