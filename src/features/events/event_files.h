#pragma once

#include "features/parsed_table.h"

// Reads side tables and events from the user's files. Of `parsing`, these use the directory, the
// bad rows and the notes.

namespace hotrow {

struct SideFiles {
  std::vector<TableSource> users, items;
};

/// The files' rows replace those that `data` has for the same ids. Throws if the files have two
/// rows for one id.
EventData with_side_tables(EventData data, const SideFiles& files, const Columns& columns,
                           const TableParsing& parsing);

/// `users` gains the texts of the events' users.
EventLog read_events(const std::vector<TableSource>& files, const Columns& columns,
                     const TableParsing& parsing, IdTexts& users);

/// The ids in one category, each once and in the order of the rows. `texts` gains theirs.
std::vector<int64_t> read_ids(const std::vector<TableSource>& files, const Columns& columns,
                              const Column& column, const TableParsing& parsing, IdTexts& texts);

}  // namespace hotrow
