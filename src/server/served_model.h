#pragma once

#include "serve/loaded_model.h"
#include "server/http.h"
#include "server/metrics.h"

namespace hotrow {
/// A name in a request that is none of the model's columns.
struct UnusedName {
  std::string_view name;
  int64_t row = 0;  ///< The first that has it, from 1, or 0 for the context.

  std::string describe() const;
};

/// What a request asks of a next-item model.
struct ItemsWanted {
  GivenColumn user, history;  ///< Either may be absent. The history has a value for each event.
  int64_t top = 10;
};

struct ItemsFound {
  std::vector<std::string>
      items;  ///< The best first, as digits unless ServedModel::has_text_items().
  std::vector<float> scores;
  bool are_popular = false;
  std::vector<std::string> warnings;
};

/// One version of the model in service. Any number of threads may call it.
class ServedModel {
 public:
  static constexpr int64_t kAbsent = -1;

  /// It is ready for `threads` calls at once. `metrics` must outlive it.
  ServedModel(const ScoringOptions& options, int64_t threads, const ServerLimits& limits,
              ServerMetrics& metrics);

  const LoadedModel& loaded() const { return model_; }
  const Labels& labels() const { return model_.manifest().model.labels; }
  const std::vector<InputColumn>& columns() const { return model_.columns(); }
  const ServerLimits& limits() const { return limits_; }
  const std::string& checksum() const { return checksum_; }
  /// Since it was saved.
  double age() const;
  bool is_ranker() const { return labels().size() > 0; }
  /// Whether a feature's ids are words, and not whole numbers.
  bool has_text(const std::string& feature) const;
  bool has_text_items() const { return has_text_items_; }

  /// Among columns(), in any letter case if no name is exact, or kAbsent.
  int64_t place_of(std::string_view name) const;
  /// Says which columns a request lacks or gives in vain. Throws a DataError if it has none at all,
  /// or if one of the names that are `unused` is a misspelling of one that it lacks.
  std::vector<std::string> check_names(const GivenRows& rows,
                                       std::span<const UnusedName> unused) const;

  /// [rows, outputs]
  std::vector<double> predict(const GivenRows& rows);
  ItemsFound recommend(const ItemsWanted& wanted);

 private:
  std::vector<int64_t> ids_of(const GivenColumn& values, const Column& key,
                              const char* prefix) const;

  LoadedModel model_;
  ServerLimits limits_;
  ServerMetrics& metrics_;
  std::vector<ServerMetrics::ColumnCounts*> counts_;
  std::string checksum_;
  std::filesystem::file_time_type saved_at_;
  std::map<std::string, int64_t, std::less<>> places_;
  bool has_text_items_ = false;
};

}  // namespace hotrow
