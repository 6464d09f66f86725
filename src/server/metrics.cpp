#include "server/metrics.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <unistd.h>
#include <fstream>

namespace hotrow {
namespace {

class Exposition {
 public:
  void start(std::string_view name, const char* type, const char* help) {
    name_ = name;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }

  template <class Number>
  void add(Number value, const std::string& labels = "", const char* suffix = "") {
    text +=
        fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : '{' + labels + '}', value);
  }

  std::string text;

 private:
  std::string name_;
};

std::string label(const char* name, const std::string& value) {
  return fmt::format("{}=\"{}\"", name,
                     absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
}

int64_t resident_bytes() {
  int64_t size = 0, pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

void ServerMetrics::count_request(std::string_view route, unsigned status, double seconds) {
  const std::lock_guard lock(mutex_);
  auto found = routes_.find(route);
  if (found == routes_.end()) found = routes_.emplace(route, Route()).first;
  Route& own = found->second;
  ++own.by_status[status];
  ++own.by_duration[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  own.seconds += seconds;
}

void ServerMetrics::count_reload(bool has_worked) {
  const std::lock_guard lock(mutex_);
  ++(has_worked ? reloads_ : failed_reloads_);
}

std::vector<ServerMetrics::ColumnCounts*> ServerMetrics::counts_of(
    const std::vector<std::string>& columns) {
  const std::lock_guard lock(mutex_);
  std::vector<ColumnCounts*> counts(columns.size());
  std::ranges::transform(columns, counts.begin(),
                         [&](const auto& name) { return &columns_[name]; });
  return counts;
}

void ServerMetrics::count_rows(int64_t rows, std::span<ColumnCounts* const> columns,
                               std::span<const ColumnTally> tallies) {
  const std::lock_guard lock(mutex_);
  rows_ += rows;
  for (size_t column = 0; const ColumnTally& tally : tallies) {
    ColumnCounts& counts = *columns[column++];
    counts.values += tally.rows;
    counts.missing += tally.missing;
    counts.ids += tally.ids;
    counts.unknown += tally.unknown;
    counts.out_of_range += tally.too_low + tally.too_high;
  }
}

std::string ServerMetrics::text(const Gauges& gauges) const {
  Exposition out;
  out.start("hotrow_model_info", "gauge", "The checksum of the manifest of the model in service.");
  out.add(1, label("checksum", gauges.checksum));
  out.start("hotrow_model_age_seconds", "gauge", "Seconds since the model in service was saved.");
  out.add(gauges.model_age);
  out.start("hotrow_connections", "gauge", "Open connections.");
  out.add(gauges.connections);
  out.start("hotrow_waiting_requests", "gauge", "Requests that wait for a thread to score them.");
  out.add(gauges.waiting);
  out.start("process_resident_memory_bytes", "gauge", "Resident memory.");
  out.add(resident_bytes());

  const std::lock_guard lock(mutex_);
  out.start("hotrow_model_reloads_total", "counter", "Attempts to switch to a new model.");
  out.add(reloads_, label("result", "switched"));
  out.add(failed_reloads_, label("result", "failed"));
  out.start("hotrow_requests_total", "counter", "Answered requests.");
  for (const auto& [name, route] : routes_) {
    for (const auto& [status, count] : route.by_status)
      out.add(count, label("route", name) + ',' + label("code", std::to_string(status)));
  }
  out.start("hotrow_request_duration_seconds", "histogram",
            "Seconds from a request's header to its answer.");
  for (const auto& [name, route] : routes_) {
    int64_t count = 0;
    for (size_t i = 0; i < route.by_duration.size(); ++i) {
      const std::string bound = i < kBounds.size() ? fmt::to_string(kBounds[i]) : "+Inf";
      out.add(count += route.by_duration[i], label("route", name) + ',' + label("le", bound),
              "_bucket");
    }
    out.add(route.seconds, label("route", name), "_sum");
    out.add(count, label("route", name), "_count");
  }
  out.start("hotrow_rows_total", "counter", "Rows that were scored, or users that got items.");
  out.add(rows_);
  for (const auto& [name, field, help] :
       {std::tuple{"hotrow_values_total", &ColumnCounts::values,
                   "A column's values, one for each row."},
        {"hotrow_missing_values_total", &ColumnCounts::missing,
         "A column's values that were missing."},
        {"hotrow_out_of_range_values_total", &ColumnCounts::out_of_range,
         "A column's values that were far outside its range in training."},
        {"hotrow_ids_total", &ColumnCounts::ids, "A column's ids, with each item of a list."},
        {"hotrow_unknown_ids_total", &ColumnCounts::unknown,
         "A column's ids that have no embedding row of their own."}}) {
    out.start(name, "counter", help);
    for (const auto& [column, counts] : columns_) out.add(counts.*field, label("column", column));
  }
  return std::move(out.text);
}

}  // namespace hotrow
