#include "report/diagnostics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/safetensors.h"
#include "base/text.h"
#include "embedding/reference_bags.h"
#include "model/networks/networks.h"

namespace hotrow {
namespace {

constexpr const char* kParameterFile = "model_param_data.safetensors";

std::string counts_file(const char* stage, const EmbeddingConfig& embedding, int rank) {
  return fmt::format("stats_{}_hash_{}_{}.npy", stage, rank,
                     name_of(embedding.multi_hot_distribution));
}

std::string statistics(const std::vector<float>& values) {
  const double mean = std::reduce(values.begin(), values.end(), 0.0) / values.size();
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const auto [least, most] = std::ranges::minmax(values);
  return fmt::format("mean {:.4e}, std {:.4e}, min {:.4e}, max {:.4e}", mean,
                     std::sqrt(squares / values.size()), least, most);
}

/// What numpy.save makes of {"0": float64 array, "1": ...}: a header, then a pickle. This one, in
/// protocol 5, reads numpy.array({key: numpy.frombuffer(bytearray), ...}).
void save_array_dict(const Path& path, int64_t size,
                     absl::FunctionRef<std::vector<double>(int64_t)> array_at) {
  using std::string_literals::operator""s;
  const std::string header =
      fmt::format("{:117}\n", "{'descr': '|O', 'fortran_order': False, 'shape': (), }");
  AtomicFile output(path);
  File& file = output.file();
  file.append("\x93NUMPY\x01\x00"s + bytes_of<uint16_t>(header.size()) + header);
  file.append(
      "\x80\x05"
      "cnumpy\narray\n}");
  for (int64_t i = 0; i < size; ++i) {
    const std::string key = std::to_string(i);
    const std::vector<double> values = array_at(i);
    file.append("X" + bytes_of<uint32_t>(key.size()) + key + "cnumpy\nfrombuffer\n\x96" +
                bytes_of<uint64_t>(values.size() * sizeof(double)));
    file.append(std::as_bytes(std::span(values)));
    file.append("\x85Rs");
  }
  file.append("\x85R.");
  output.commit();
}

}  // namespace

std::vector<std::string> diagnostic_files(const OutputOptions& options,
                                          const EmbeddingConfig& embedding, int rank) {
  std::vector<std::string> names;
  if (options.collect_multi_hot_stats) {
    names = {counts_file("pre", embedding, rank), counts_file("post", embedding, rank)};
  }
  if (options.log_params) names.emplace_back(kParameterFile);
  return names;
}

void log_parameters(const Model& model, Stream& stream, float gradient_scale,
                    const RunOutput& output, Console& console) {
  std::vector<TensorInfo> tensors;
  for (const Parameter& tensor : model.dense().tensors()) {
    tensors.push_back({tensor.name, "F32", tensor.shape});
    tensors.push_back({tensor.name + ".grad", "F32", tensor.shape});
  }
  std::optional<SafetensorsWriter> writer;
  if (model.placement().rank == 0) writer.emplace(output.path_of(kParameterFile), tensors);
  for (const Parameter& tensor : model.dense().tensors()) {
    const std::vector<float> weights = model.dense().read(stream, tensor);
    std::vector<float> gradient = model.dense().read(stream, tensor, TensorPart::kGradient);
    if (!writer) continue;
    for (float& value : gradient) value *= gradient_scale;
    console.say("{}: {}", tensor.name, statistics(weights));
    console.say("{}.grad: {}", tensor.name, statistics(gradient));
    writer->append(weights);
    writer->append(gradient);
  }
  if (writer) writer->commit();
  console.say("Saved them to {}", output.path_of(kParameterFile).native());
}

RowCounts::RowCounts(const EmbeddingConfig& embedding) {
  for (const FeatureConfig& table : embedding.features) counts_.emplace_back(table.rows);
}

void RowCounts::add(const Batch& batch) {
  for (int64_t table = 0; table < std::ssize(counts_); ++table) {
    const uint32_t end = batch.offsets[(table + 1) * batch.rows];
    for (uint32_t i = batch.offsets[table * batch.rows]; i < end; ++i)
      ++counts_[table][batch.ids[i]];
  }
}

void RowCounts::save(const ModelConfig& model, int rank, const RunOutput& output) const {
  const EmbeddingConfig& embedding = model.embedding;
  const TableGroup tables = tables_of(model).front();
  save_array_dict(output.path_of(counts_file("pre", embedding, rank)), std::ssize(counts_),
                  [&](int64_t table) { return counts_[table]; });
  ReferenceBagDraws draws(embedding.multi_hot_distribution);
  save_array_dict(
      output.path_of(counts_file("post", embedding, rank)), std::ssize(counts_),
      [&](int64_t table) { return expand_counts(tables, table, counts_[table], draws); });
}

}  // namespace hotrow
