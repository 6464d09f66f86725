#include "saved/statistics_file.h"

#include <nlohmann/json.hpp>

#include "base/json_numbers.h"
#include "saved/vocabulary_files.h"

namespace hotrow {
namespace {

nlohmann::json plan_json(const IdStatistics& all, const Schema& schema) {
  nlohmann::json json = {{"least_count", all.least_count}};
  for (const auto& [label, output, is_rate, prior, deviation] : all.plan.targets) {
    json["targets"].push_back({{"label", label},
                               {"output", output},
                               {"is_rate", is_rate},
                               {"prior", prior},
                               {"deviation", deviation}});
  }
  for (const Statistic& one : all.plan.statistics) {
    nlohmann::json keys;
    for (const StatisticKey& key : one.keys)
      keys.push_back({{"feature", schema.sparse[key.feature]}, {"is_last", key.is_last}});
    json["statistics"].push_back(
        {{"keys", keys}, {"smoothing", one.smoothing}, {"count_center", one.count_center}});
  }
  return json;
}

StatisticsPlan parse_plan(const nlohmann::json& json, const Schema& schema, const Labels& labels) {
  StatisticsPlan plan;
  for (const auto& entry : json.at("targets")) {
    const StatisticTarget& target = plan.targets.emplace_back(
        StatisticTarget{whole_number(entry.at("label")), whole_number(entry.at("output")),
                        entry.at("is_rate"), entry.at("prior"), entry.at("deviation")});
    if (target.label < 0 || target.label >= labels.size() || target.deviation <= 0 ||
        (target.is_rate && (target.prior <= 0 || target.prior >= 1)))
      throw Error("a target is not one of the model's");
  }
  for (const auto& entry : json.at("statistics")) {
    Statistic& one = plan.statistics.emplace_back(
        Statistic{.smoothing = entry.at("smoothing"), .count_center = entry.at("count_center")});
    for (const auto& key : entry.at("keys")) {
      const auto found = std::ranges::find(schema.sparse, key.at("feature").get<std::string>());
      if (found == schema.sparse.end()) throw Error("a key is not one of the model's features");
      one.keys.push_back({found - schema.sparse.begin(), key.at("is_last")});
    }
    const int64_t number = std::ssize(plan.statistics) - 1;
    if (one.keys.empty() || one.keys.size() > Statistic::kMostKeys || one.smoothing <= 0 ||
        (one.keys.size() > 2 && plan.prefix_of(number) > number))
      throw Error("a statistic's keys or smoothing are out of range");
  }
  return plan;
}

IdStatistics parse_statistics(const SafetensorsReader& file, const Schema& schema,
                              const Labels& labels) {
  const auto json = nlohmann::json::parse(file.metadata().at("statistics"));
  StatisticsPlan plan = parse_plan(json, schema, labels);
  std::vector<std::vector<int64_t>> ids(schema.sparse.size()), pairs, totals;
  IdMap::Texts texts(ids.size());
  for (const StatisticKey& key : plan.keys()) {
    const std::string name = "ids." + schema.sparse[key.feature];
    ids[key.feature] = file.integers(name + ".values");
    if (file.tensors().contains(name + ".ends"))
      texts[key.feature] = PackedTexts::read(file, name, std::ssize(ids[key.feature]));
    texts[key.feature].resize(ids[key.feature].size());
  }
  for (size_t i = 0; i < plan.statistics.size(); ++i) {
    pairs.push_back(file.integers(fmt::format("pairs.{}", i)));
    totals.push_back(file.integers(fmt::format("totals.{}", i)));
  }
  IdStatistics all{std::move(plan),
                   IdMap::from_vocabularies(std::move(ids)),
                   IdMap::from_vocabularies(std::move(pairs)),
                   std::move(totals),
                   std::max<int64_t>(whole_number(json.at("least_count")), 1),
                   file.integers("fingerprints")};
  all.ids.texts() = std::move(texts);
  for (int64_t i = 0; i < std::ssize(all.totals); ++i) {
    if (std::ssize(all.totals[i]) != all.slots(i) * all.totals_width())
      throw Error("the totals of statistic {} do not fit its ids", i);
  }
  return all;
}

}  // namespace

void write_statistics(const Path& path, const IdStatistics& statistics, const Schema& schema) {
  std::vector<TensorInfo> tensors;
  std::vector<std::span<const std::byte>> contents;
  const auto add = [&]<class T>(std::string name, const std::vector<T>& values, int64_t width = 0) {
    std::vector<int64_t> shape = {std::ssize(values)};
    if (width > 0) shape = {std::ssize(values) / width, width};
    tensors.push_back({std::move(name), sizeof(T) == 1 ? "U8" : "I64", std::move(shape)});
    contents.push_back(std::as_bytes(std::span(values)));
  };
  add("fingerprints", statistics.fingerprints);
  for (size_t i = 0; i < statistics.totals.size(); ++i) {
    add(fmt::format("pairs.{}", i), statistics.pairs.vocabularies()[i]);
    add(fmt::format("totals.{}", i), statistics.totals[i], statistics.totals_width());
  }
  std::map<std::string, PackedTexts> texts;
  for (const StatisticKey& key : statistics.plan.keys()) {
    const std::string name = "ids." + schema.sparse[key.feature];
    add(name + ".values", statistics.ids.vocabularies()[key.feature]);
    if (statistics.ids.texts().empty()) continue;
    add(name + ".ends",
        texts.emplace(name, statistics.ids.texts()[key.feature]).first->second.ends);
  }
  // Last, which keeps the others aligned.
  for (const auto& [name, packed] : texts) add(name + ".bytes", packed.bytes);
  SafetensorsWriter writer(path, tensors, {{"statistics", plan_json(statistics, schema).dump()}});
  for (const std::span<const std::byte> bytes : contents) writer.append(bytes);
  writer.commit();
}

IdStatistics read_statistics(const SafetensorsReader& file, const Schema& schema,
                             const Labels& labels) {
  try {
    return parse_statistics(file, schema, labels);
  } catch (const DataError&) {
    throw;
  } catch (const std::exception& error) {
    throw DataError("{}: not valid id statistics: {}. Copy the model again.", file.path().native(),
                    error.what());
  }
}

}  // namespace hotrow
