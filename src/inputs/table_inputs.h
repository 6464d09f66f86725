#pragma once

#include <optional>

#include "base/console.h"
#include "dist/job.h"
#include "inputs/event_inputs.h"

namespace hotrow {

/// Some periods of a log that a backtest has parsed.
struct ParsedPeriods {
  Columns columns;
  std::function<TableCache()> rows;
};

/// The user's own table, from its files to a run's splits. All ranks call each method together.
class TableInputs {
 public:
  static constexpr int64_t kSampledRows = 16384;

  /// Gives the columns their roles, or takes the saved model's, and says what they are. Empty for
  /// data in Criteo's schema. If it `may_change` them, the options can add and drop columns.
  static std::optional<TableInputs> survey(const DataOptions& options, const Manifest* saved,
                                           bool may_change, Job& job, Console& console);

  /// With their transforms, once open() has fitted them.
  const Columns& columns() const { return columns_; }
  EventInputs& events() { return events_; }

  /// Parses the files, holds rows out if `settings` says so, and fits the transforms on the others.
  /// The side tables must be open.
  Splits open(const Settings& settings, Job& job, Console& console);
  /// In place of that: the training files, parsed and no more.
  TableCache parse_training_files(Job& job, Console& console) {
    return parse_files(train_, "train", job, console);
  }
  /// Of the training files, once open() has read them.
  const DataClock& clock() const { return clock_; }
  /// Whether open() has centred one of the saved model's numbers anew.
  bool has_moved_numbers() const;
  /// The raw words of some rows, end to end, once open() has read them.
  const std::vector<int64_t>& training_sample() const { return training_sample_; }
  const std::vector<int64_t>& validation_sample() const { return validation_sample_; }
  /// Gives the vocabularies the texts of the training data's ids.
  void name_ids(IdMap& ids) const;

 private:
  TableInputs(const DataOptions& options, Job& job, Console& console);

  void copy_pipes(std::vector<TableSource>& sources);
  ChosenRoles choose_on_host(Job& job, absl::FunctionRef<ChosenRoles()> choose);
  TableCache parse_files(std::vector<TableSource>& sources, const std::string& split, Job& job,
                         Console& console);
  std::unique_ptr<ParsedTable> parse(std::vector<TableSource>& sources, const std::string& split,
                                     Job& job, Console& console);

  const DataOptions& options_;
  std::vector<TableSource> train_, val_, test_;
  EventInputs events_;
  std::vector<File> copies_;
  Columns columns_;
  Columns saved_columns_;  ///< It has none without a saved model.
  DataClock clock_;
  std::vector<int64_t> training_sample_, validation_sample_;
  std::shared_ptr<ParsedTable> training_rows_;
};

std::vector<TableSource> table_sources(const std::vector<std::string>& patterns,
                                       const Frames& frames = {});
/// Throws unless the model can take the frame of this name.
void require_named_columns(const Manifest& model, const std::string& frame);

}  // namespace hotrow
