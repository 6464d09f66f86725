#pragma once

#include <array>
#include <map>
#include <mutex>
#include <span>
#include "features/drift/column_watch.h"

namespace hotrow {

/// What GET /metrics shows. Any thread may call it.
class ServerMetrics {
 public:
  /// Those of one column, over all the models that have had it.
  struct ColumnCounts {
    int64_t values = 0, missing = 0, ids = 0, unknown = 0, out_of_range = 0;
  };
  struct Gauges {
    std::string checksum;
    double model_age = 0;
    int64_t connections = 0, waiting = 0;
  };

  /// `route` is one of a few names, never a client's text.
  void count_request(std::string_view route, unsigned status, double seconds);
  void count_reload(bool has_worked);
  /// They last as long as this does.
  std::vector<ColumnCounts*> counts_of(const std::vector<std::string>& columns);
  /// `tallies` has one for each of `columns`.
  void count_rows(int64_t rows, std::span<ColumnCounts* const> columns,
                  std::span<const ColumnTally> tallies);

  /// In Prometheus's text format.
  std::string text(const Gauges& gauges) const;

 private:
  static constexpr std::array kBounds = {5e-5,  1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01,
                                         0.025, 0.05, 0.1,    0.25, 0.5,  1.0,    2.5,  10.0};

  struct Route {
    std::map<unsigned, int64_t> by_status;
    std::array<int64_t, kBounds.size() + 1> by_duration{};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Route, std::less<>> routes_;
  std::map<std::string, ColumnCounts> columns_;
  int64_t rows_ = 0, reloads_ = 0, failed_reloads_ = 0;
};

}  // namespace hotrow
