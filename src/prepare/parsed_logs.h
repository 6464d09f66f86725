#pragma once

#include <cstdint>
#include <vector>

#include "prepare/column_files.h"
#include "prepare/outputs.h"
#include "prepare/recipe.h"
#include "prepare/resources.h"

namespace hotrow {

/// The first two stages, parsing and numbering, which do only what earlier runs have not.
class ParsedLogs {
 public:
  ParsedLogs(const PrepareOptions& options, const std::vector<RawLog>& logs, const Recipe& recipe,
             WorkDirectory& work, const Resources& resources, PrepareObserver& observer);

  /// Each log's rows. Parses those that no run has counted yet.
  std::vector<NamedRows> days();
  /// For each feature, one more than its largest id. Numbers those that no run has yet.
  std::vector<int64_t> id_limits();
  /// After id_limits(): a line for each feature, which differs if any value's id does.
  std::vector<std::string> numberings() const;
  /// After id_limits(): for each feature, the file of its values in the order of their ids.
  std::vector<Path> listed_values() const;
  /// Makes whatever is missing of the files.
  ColumnFiles columns();
  /// Frees the files, but keeps days(), id_limits() and listed_values().
  void drop_columns() const;

 private:
  bool is_numbered(int64_t feature) const;
  bool has_needed_files(const Step& parsed) const;
  /// Parses the logs whose step `is_wanted`.
  void parse(const std::function<bool(const Step&)>& is_wanted);
  void number();

  const PrepareOptions& options_;
  const std::vector<RawLog>& logs_;
  const Resources& resources_;
  PrepareObserver& observer_;
  std::vector<Step> parsed_;    ///< For each log.
  std::vector<Step> numbered_;  ///< For each feature, if ids are to be contiguous.
  std::vector<Step> listed_;    ///< Likewise.
};

}  // namespace hotrow
