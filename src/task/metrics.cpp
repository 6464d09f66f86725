#include "task/metrics.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hotrow {

std::optional<double> Metrics::operator[](std::string_view name) const {
  const auto found = std::ranges::find(figures, name, &Figure::name);
  return found == figures.end() ? std::nullopt : found->value;
}

Metrics Metrics::of_labels(std::vector<Metrics> labels) {
  if (labels.size() == 1) return std::move(labels[0]);
  Metrics all{.samples = labels[0].samples, .figures = labels[0].figures};
  for (Figure& figure : all.figures) {
    double sum = 0;
    int defined = 0;
    for (const Metrics& label : labels) {
      const std::optional<double> value = label[figure.name];
      figure.value = std::max(figure.value, value);
      sum += value.value_or(0);
      defined += value ? 1 : 0;
    }
    if (defined > 0 && !figure.is_count) figure.value = sum / defined;
  }
  all.labels = std::move(labels);
  return all;
}

void Metrics::add_to(nlohmann::ordered_json& record, const std::string& prefix) const {
  for (const Figure& figure : figures) {
    if (!figure.is_written) continue;
    auto& entry = record[prefix + figure.name];
    if (figure.value) entry = *figure.value;
    if (figure.value && figure.is_count) entry = static_cast<int64_t>(*figure.value);
  }
  record[prefix + "samples"] = samples;
  for (const Metrics& one : labels) one.add_to(record[prefix + "labels"][one.label]);
}

std::string Metrics::to_text() const {
  nlohmann::ordered_json record;
  add_to(record);
  return record.dump(2) + "\n";
}

}  // namespace hotrow
