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
  Metrics all;
  for (const Metrics& label : labels) {
    all.samples = std::max(all.samples, label.samples);
    for (const Figure& figure : label.figures) {
      if (std::ranges::count(all.figures, figure.name, &Figure::name) == 0)
        all.figures.push_back(figure);
    }
  }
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

double variance_of_mean_difference(const std::vector<double>& a, const std::vector<double>& b) {
  double sum = 0;
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    sum += a[i] - b[i];
    squares += (a[i] - b[i]) * (a[i] - b[i]);
  }
  const auto count = static_cast<double>(a.size());
  // One row says nothing of the spread, which is then taken as the widest.
  return count < 2 ? 1 : std::max(0.0, squares - sum * sum / count) / (count - 1) / count;
}

}  // namespace hotrow
