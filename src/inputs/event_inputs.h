#pragma once

#include "base/console.h"
#include "dist/job.h"
#include "features/events/event_roles.h"
#include "features/events/windows.h"
#include "features/parsed_table.h"
#include "saved/model_files.h"
#include "spec/settings.h"

namespace hotrow {

/// What a run makes of an event log: its side tables, its histories, and for a next-item model its
/// samples and its catalogue. All ranks call each method together.
class EventInputs {
 public:
  /// A split that is absent is null.
  struct Tables {
    ParsedTable *train, *val, *test;
  };

  EventInputs(const DataOptions& options, Job& job, Console& console);

  const SideFiles& side_files() const { return side_files_; }
  /// What the model is saved with.
  const EventData& data() const { return data_; }

  /// Comes before the log is parsed. The files' rows replace those of `saved`.
  void open_side_tables(const Columns& columns, EventData saved);
  /// Says how many rows the side tables have nothing for.
  void check_joins(const ParsedTable& rows) const;
  /// Drops the saved events of users, and for a next-item model of items, that `rows` lack and that
  /// have had no event for `seconds`. Of the others it drops those that no history reaches.
  void forget(const ParsedTable& rows, const DataClock& clock, double seconds);
  /// Gives each split the histories of its own events, the earlier splits' and the saved ones.
  void add_histories(const Tables& tables);

  /// In place of that, for a next-item model. It settles the history's length in `columns`, unless
  /// `has_length`.
  Splits cut_windows(const Tables& tables, const Settings& settings, bool has_length,
                     Columns& columns);
  /// These three come after that.
  void add_facts(DataFacts& facts) const;
  /// A row for each item and each user with features.
  const Dataset* counted_rows() const { return counted_rows_.get(); }
  /// With the counts of the events of `train`, or else with those that the model has so far.
  std::shared_ptr<const Catalogue> catalogue(const Columns& columns, const IdMap& ids,
                                             const Dataset* train);
  /// From now on the model has the counts of all its events.
  void count_all_events(const IdMap& ids);

 private:
  /// Makes the file once on each host.
  EventLog on_host(absl::FunctionRef<File(const Path& directory)> make) const;
  EventLog events_of(const ParsedTable* rows) const;
  EventLog merged(const EventLog& a, const EventLog& b) const;
  /// They predict the events of `fresh`, which are among the model's.
  std::vector<Window> training_windows(const EventLog& fresh, const Settings& settings,
                                       int64_t length, std::vector<Window>& held_out) const;
  std::unique_ptr<Dataset> first_events(const EventLog& own, const Features& all,
                                        const ParsedTable& rows) const;
  void list_keys(const Features& features);

  const DataOptions& options_;
  Job& job_;
  Console& console_;
  SideFiles side_files_;
  EventData data_;
  std::unique_ptr<Dataset> counted_rows_;
  int64_t training_steps_ = 0, items_ = 0;
};

}  // namespace hotrow
