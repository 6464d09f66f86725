#include "saved/carried_weights.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>
#include <numeric>
#include <regex>
#include "base/number_arrays.h"
#include "features/updates/carried_statistics.h"
#include "model/lineage.h"
#include "model/networks/networks.h"
#include "saved/saved_weights.h"

namespace hotrow {
namespace {

constexpr int64_t kNew = -1;

/// For each of `now`, its place in `before` or kNew.
std::vector<int64_t> places_in(const Lineage::Keys& before, const Lineage::Keys& now) {
  std::vector<int64_t> places(now.size());
  std::iota(places.begin(), places.end(), 0);
  if (before == now) return places;
  absl::flat_hash_map<uint64_t, int64_t> by_key;
  for (int64_t place = 0; const uint64_t key : before) by_key.try_emplace(key, place++);
  std::ranges::transform(now, places.begin(), [&](uint64_t key) {
    const auto found = by_key.find(key);
    return found == by_key.end() ? kNew : found->second;
  });
  return places;
}

Lineage::Keys keys_of_outputs(const Labels& labels, int64_t first, int64_t end) {
  Lineage::Keys keys;
  for (int64_t label = first; label < end; ++label)
    std::ranges::copy(Lineage::keys_of(labels[label].name, labels[label].outputs()),
                      std::back_inserter(keys));
  return keys;
}

/// A network's dense tensors by what they are for, which for a label's own is not in their names.
class NamedNetwork {
 public:
  /// With a `lone_label`, the names are those of a network that has only that label's tower.
  NamedNetwork(const ModelConfig& config, const Graph& graph,
               const std::vector<std::string>& dense_inputs, std::string lone_label = "")
      : config_(config),
        graph_(graph),
        lone_label_(std::move(lone_label)),
        lineage_(graph, dense_inputs, [this](const std::string& name) { return renamed(name); }) {}

  std::string name_of(Weight weight) const { return renamed(graph_[weight].name); }

  Lineage::Keys keys(Weight weight, int axis) const {
    static const std::regex head(R"(over_arch\.(model\.1|beside|towers\.(\d+)\.1)\.)");
    std::smatch parts;
    if (axis == 1 || !std::regex_search(graph_[weight].name, parts, head))
      return lineage_.of(weight, axis);
    if (!parts[2].matched) return keys_of_outputs(config_.labels, 0, config_.labels.size());
    return keys_of_outputs(config_.labels, std::stoll(parts[2]), std::stoll(parts[2]) + 1);
  }

 private:
  std::string renamed(const std::string& name) const {
    static const std::regex of_label(R"((.*over_arch\.)(.*(towers|gates|own))\.(\d+)\.(.*))");
    static const std::regex beside(R"(over_arch\.beside)");
    std::smatch parts;
    if (!std::regex_match(name, parts, of_label))
      return lone_label_.empty() ? name : std::regex_replace(name, beside, "over_arch.model.1");
    const int64_t number = std::stoll(parts[4]);
    // PLE has one more gate than labels.
    const std::string label = number < config_.labels.size() ? config_.labels[number].name : "";
    const std::string rest = parts[5];
    if (parts[3] != "towers" || label != lone_label_)
      return fmt::format("{}{}[{}].{}", parts.str(1), parts.str(2), label, rest);
    constexpr std::string_view kLastLayer = "0._mlp.0";
    if (!rest.starts_with(kLastLayer)) return parts.str(1) + "model." + rest;
    return fmt::format("{}model.0._mlp.{}{}", parts.str(1), config_.over_layers.size() - 2,
                       rest.substr(kLastLayer.size()));
  }

  const ModelConfig& config_;
  const Graph& graph_;
  std::string lone_label_;
  Lineage lineage_;
};

class WeightCarrier {
 public:
  WeightCarrier(const StartingPoint& saved, const UpdatedModel& updated, Weights& model,
                Stream& stream)
      : manifest_(*saved.manifest()),
        updated_(updated),
        model_(model),
        stream_(stream),
        graph_(describe_network(manifest_.model)),
        weights_(saved.files(), manifest_),
        ids_(saved.vocabularies()) {
    if (updated.optimizer) moments_.emplace(saved.files(), manifest_, *updated.optimizer);
    const std::optional<IdStatistics> statistics = saved.statistics();
    dense_inputs_ = dense_input_names(manifest_.schema, statistics ? &*statistics : nullptr);
  }

  int64_t carry_dense() {
    const ModelConfig& config = model_.config();
    const bool loses_towers = manifest_.model.has_towers() && !config.has_towers();
    const NamedNetwork before(manifest_.model, graph_, dense_inputs_,
                              loses_towers ? config.labels[0].name : "");
    const NamedNetwork now(config, model_.graph(),
                           dense_input_names(updated_.schema, updated_.statistics));
    std::multimap<std::string, Weight> by_name;
    for (Weight weight{0}; weight.id < std::ssize(graph_.tensors()); ++weight.id)
      by_name.emplace(before.name_of(weight), weight);

    int64_t fresh = 0;
    for (const Parameter& tensor : model_.dense().tensors()) {
      const Weight weight{static_cast<int>(tensor.number)};
      std::vector<Ancestor> ancestors;
      for (auto [one, end] = by_name.equal_range(now.name_of(weight)); one != end; ++one) {
        ancestors.push_back({graph_[one->second],
                             places_in(before.keys(one->second, 0), now.keys(weight, 0)),
                             places_in(before.keys(one->second, 1), now.keys(weight, 1))});
      }
      // A layer that has none of its inputs left would be dead.
      std::erase_if(ancestors,
                    [](const Ancestor& one) { return std::ranges::max(one.cols) == kNew; });
      ancestors.empty() ? void(++fresh) : carry_tensor(tensor, ancestors);
    }
    return fresh;
  }

  void carry_tables() {
    for (GroupTables& group : model_.groups()) {
      for (const Lookup& lookup : group.group().lookups) carry_table(group, lookup);
    }
  }

 private:
  struct Ancestor {
    TensorSpec spec;
    std::vector<int64_t> rows, cols;  ///< Where it has each of the heir's.
  };

  /// Of a table row.
  struct Origin {
    int64_t row = kNew;
    bool is_own = false;  ///< Whether it is the same id's, so that its optimiser state goes on.
  };

  static void inherit(const Ancestor& from, const StoredTensor& stored,
                      std::vector<float>& values) {
    std::vector<float> old(stored.bytes.size() / sizeof(float));
    widen_numbers(NumberType::kFloat32, stored.bytes.data(), old);
    const int64_t width = std::ssize(old) / from.spec.shape[0];
    for (size_t at = 0; at < values.size(); ++at) {
      const int64_t row = from.rows[at / from.cols.size()], col = from.cols[at % from.cols.size()];
      if (row != kNew && col != kNew) values[at] = old[row * width + col];
    }
  }

  void carry_tensor(const Parameter& tensor, const std::vector<Ancestor>& ancestors) {
    DenseParameters& dense = model_.dense();
    const auto stored = [](const SavedWeights& files, const Ancestor& one,
                           const std::string& part) {
      const std::vector<int64_t>& shape = one.spec.shape;
      return files.dense_tensor(one.spec.name + part, shape[0] * (shape.size() > 1 ? shape[1] : 1));
    };
    // A new output keeps its first weights, and a new input has no effect on the old outputs.
    std::vector<float> values = dense.read(stream_, tensor);
    const size_t width = ancestors.front().cols.size();
    for (size_t at = 0; at < values.size(); ++at) {
      if (ancestors.front().rows[at / width] != kNew) values[at] = 0;
    }
    for (const Ancestor& one : ancestors) inherit(one, stored(weights_, one, ""), values);
    dense.write(stream_, tensor, values);
    if (!moments_ || tensor.role == Parameter::kStatistic) return;
    for (int number = 0; const TensorPart part : dense.moments()) {
      std::ranges::fill(values, 0);
      const std::string suffix = fmt::format(".moment{}", ++number);
      for (const Ancestor& one : ancestors) inherit(one, stored(*moments_, one, suffix), values);
      dense.write(stream_, tensor, values, part);
    }
  }

  Origin origin_of(int64_t feature, int64_t old_feature, int64_t row) const {
    if (!ids_ || row < IdMap::kFirstIdRow) return {row, true};
    const int64_t id = updated_.ids.vocabularies()[feature][row - IdMap::kFirstIdRow];
    int64_t old_id = id;
    bool is_same_id = true;
    if (updated_.columns != nullptr && NumberTransform::is_bucket_id(id)) {
      const NumberTransform& now = updated_.columns->used[feature].transform;
      const NumberTransform& before = manifest_.columns->used[old_feature].transform;
      old_id = now.id_in(before, id);
      is_same_id = before.id_in(now, old_id) == id;
    }
    const int64_t old_row = ids_->row_of(old_feature, old_id);
    if (old_row != IdMap::kRareRow) return {old_row, is_same_id};
    // A next-item model never trains the shared row.
    return {manifest_.model.predicts_next_item() ? kNew : old_row, false};
  }

  void carry_table(GroupTables& group, const Lookup& lookup) {
    const Table& table = group.group().tables[lookup.table];
    const std::vector<std::string>& features = manifest_.schema.sparse;
    const auto old_name = std::ranges::find(features, updated_.schema.sparse[lookup.feature]);
    EmbeddingTables& tables = group.holder_of(lookup.table);
    const RowShare* share = tables.share_of(lookup.table);
    if (old_name == features.end() || share == nullptr) return;
    const auto [old_group, old_table] = graph_.table_named(table.tensor_name);
    const int64_t dim = group.group().dim, old_dim = graph_.groups()[old_group].dim;
    // DeepFM's wide tables have a column for each output.
    const Labels &labels = model_.config().labels, &old_labels = manifest_.model.labels;
    const std::vector<int64_t> cols =
        absl::StrContains(table.tensor_name, ".wide.embedding_bags.")
            ? places_in(keys_of_outputs(old_labels, 0, old_labels.size()),
                        keys_of_outputs(labels, 0, labels.size()))
            : places_in(Lineage::keys_of("", dim), Lineage::keys_of("", dim));
    const bool has_moments = moments_ && dim == old_dim;

    std::vector<int64_t> rows;
    std::vector<float> old(old_dim), values, moments;
    const auto flush = [&] {
      tables.write_rows(stream_, lookup.table, rows, values);
      if (has_moments) tables.write_rows(stream_, lookup.table, rows, moments, RowPart::kMoments);
      rows.clear();
      values.clear();
      moments.clear();
      weights_.drop_pages();
      if (moments_) moments_->drop_pages();
    };
    const auto carry_row = [&, from = old_group, number = old_table](int64_t row) {
      if (!share->holds(row)) return;
      const Origin origin = origin_of(lookup.feature, old_name - features.begin(), row);
      if (origin.row == kNew) return;
      rows.push_back(row);
      weights_.read_row(from, number, origin.row, old);
      for (const int64_t col : cols) values.push_back(col == kNew ? 0 : old[col]);
      const int64_t width = has_moments ? tables.width_of(RowPart::kMoments) : 0;
      moments.resize(moments.size() + width);
      const std::span own = std::span(moments).last(width);
      if (has_moments && origin.is_own) moments_->read_row(from, number, origin.row, own);

      if (values.size() >= size_t{1} << 21) flush();
    };
    if (ids_) {
      for (int64_t row = 0; row < table.rows; ++row) carry_row(row);
    } else {
      std::ranges::for_each(weights_.stored_rows(old_group, old_table), carry_row);
    }
    flush();
  }

  const Manifest& manifest_;
  const UpdatedModel& updated_;
  Weights& model_;
  Stream& stream_;
  Graph graph_;
  SavedWeights weights_;
  std::optional<SavedWeights> moments_;
  std::optional<IdMap> ids_;
  std::vector<std::string> dense_inputs_;
};

}  // namespace

int64_t carry_weights(const StartingPoint& saved, const UpdatedModel& updated, Weights& model,
                      Stream& stream) {
  WeightCarrier carrier(saved, updated, model, stream);
  const int64_t fresh = carrier.carry_dense();
  carrier.carry_tables();
  require_unchanged(saved.files());
  return fresh;
}

}  // namespace hotrow
