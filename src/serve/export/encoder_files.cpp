#include "serve/export/encoder_files.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>

#include <numeric>

#include "serve/export/onnx_inputs.h"
#include "serve/id_column.h"
#include "serve/score_file.h"

namespace hotrow {
namespace {

/// [batch, dim]. A user who is not in the side table has every feature missing.
OnnxGraph::Value add_user_input(OnnxGraph& graph, Recommender& recommender, int64_t dim) {
  const SideTable& table = *recommender.scorer().events().users;
  const IdColumn users(table.ids, table.texts);
  std::vector<int64_t> rows(table.ids.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<std::string> words(users.has_text() ? rows.size() : 0);
  for (int64_t place = 0; std::string & word : words) word = users.text_at(place++);
  const auto input = graph.input(recommender.columns().user.name,
                                 users.has_text() ? OnnxType::kString : OnnxType::kInt64,
                                 {OnnxGraph::kBatch}, "The user.");
  const auto found = graph.op("LabelEncoder", {input},
                              {users.has_text() ? OnnxAttribute("keys_strings", words)
                                                : OnnxAttribute("keys_int64s", table.ids),
                               {"values_int64s", rows},
                               {"default_int64", -1}});
  std::vector<int64_t> ids = table.ids;
  ids.push_back(kMissingId);
  return graph.op("Gather",
                  {graph.constant(recommender.user_inputs(ids), {std::ssize(ids), dim}), found});
}

}  // namespace

void add_encoder(OnnxGraph& graph, const ExportedModel& model, Recommender& recommender) {
  const int64_t dim = model.config().embedding.dim;
  const Graph::NextItemValues& values = *model.graph.next_item();
  OnnxWriter writer = model.writer(graph);
  const auto items =
      graph.op("Sub", {add_history_input(graph, model, 0), graph.integer(Catalogue::kFirstItem)});
  // Unknown items count as padding.
  writer.set_mask(
      values.steps.rows,
      graph.cast(graph.op("GreaterOrEqual", {items, graph.integer(0)}), OnnxType::kFloat));
  const auto inputs =
      graph.constant(recommender.item_inputs(), {std::ssize(recommender.items()), dim});
  writer.set(
      values.steps,
      writer.steps(graph.op("Gather", {inputs, graph.op("Max", {items, graph.integer(0)})}), dim));
  if (values.user) writer.set(*values.user, add_user_input(graph, recommender, dim));
  graph.output("user_vector", writer.write(),
               "Of length 1, or zeros for a history with no known item.", {OnnxGraph::kBatch, dim});
}

void write_item_vectors(const Path& path, const Recommender& recommender) {
  constexpr int64_t kPieceItems = 1 << 14;
  const std::string& name = recommender.columns().item.name;
  const auto file =
      ScoreFile::create(path, {name, name == "vector" ? "vector_of_item" : "vector"}, false);
  const IdColumn items = recommender.item_column();
  const std::vector<float>& all = recommender.item_vectors();
  const int64_t count = std::ssize(recommender.items());
  const arrow::FixedSizeListArray vectors(
      arrow::fixed_size_list(arrow::float32(), static_cast<int32_t>(std::ssize(all) / count)),
      count, std::make_shared<arrow::FloatArray>(std::ssize(all), arrow::Buffer::Wrap(all)));
  for (int64_t first = 0; first < count; first += kPieceItems) {
    std::vector<int64_t> places(std::min(kPieceItems, count - first));
    std::iota(places.begin(), places.end(), first);
    file->append({items.at(places), vectors.Slice(first, std::ssize(places))}, {});
  }
  file->commit();
}

}  // namespace hotrow
