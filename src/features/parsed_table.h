#pragma once

#include <functional>

#include "data/bad_rows.h"
#include "data/dataset.h"
#include "data/mapped_rows.h"
#include "data/row_subset.h"
#include "features/features.h"
#include "features/id_map.h"
#include "features/updates/data_clock.h"

namespace hotrow {

/// Raw rows in nameless files, which vanish with their last reader, and what else a ParsedTable
/// needs to know. Other ranks can be given both.
struct TableCache {
  std::vector<File> files;
  std::vector<std::string> facts;
};

struct TableParsing {
  Purpose purpose = Purpose::kTraining;
  Path cache_dir;
  BadRows& bad_rows;
  std::function<void(int64_t bytes_done, int64_t bytes_total)> progress;
  std::function<void(const std::string&)> note;
  EventData joined;
};

/// Parses the files in order, on all threads and in bounded memory.
TableCache parse_table(const std::vector<TableSource>& files, const Columns& columns,
                       const TableParsing& parsing);

class ParsedTable final : public Dataset {
 public:
  /// `columns` and `joined` are what it was parsed with.
  ParsedTable(const TableCache& cache, const Columns& columns, EventData joined = {});

  const Schema& schema() const override { return schema_; }
  int64_t rows() const override { return rows_.rows(); }
  BagLengths bag_lengths(int64_t feature) const override;
  std::string describe() const override { return description_; }
  std::string id_form() const override { return "table"; }
  void read(std::span<const int64_t> rows, Batch& batch) const override;
  int64_t count_ids(std::span<const int64_t> rows, int64_t feature) const override;

  const Columns& columns() const { return features_.columns; }
  /// The row's value in the time column. NaN if it is missing.
  double time_of(int64_t row) const { return number(row, features_.layout.time); }
  DataClock clock() const;

  /// These three look at no other rows than `training`, and come before any read(). A column that
  /// is among the `saved` ones keeps its transform, unless it varies here for the first time, or
  /// its range has moved and it `follows` that.
  void fit_transforms(const RowSubset& training, const Columns& saved, bool follows);
  /// Returns notes on rows that lack a label, and on outliers.
  std::vector<std::string> fit_labels(const RowSubset& training, const Columns& saved);
  /// To a mean of 1, so that their unit does not matter.
  void scale_weights(const RowSubset& training);
  /// The raw words of up to `most` of these rows, end to end.
  std::vector<int64_t> sample_words(const RowSubset& rows, int64_t most) const;
  /// Fills in the texts of the ids that it has.
  void name_ids(IdMap& ids) const;
  void name_users(IdTexts& texts) const;
  /// Gives `visit` the raw words of each row, in order.
  void scan(absl::FunctionRef<void(const int64_t*)> visit) const;
  /// `cache` is its own. The result has only the rows whose time passes, in a file in `directory`.
  TableCache part(const TableCache& cache, absl::FunctionRef<bool(double)> is_in,
                  std::string description, const Path& directory) const;
  /// Those that histories are taken from. It comes before any read().
  void set_events(EventLog events) { features_.joined.events = std::move(events); }

 private:
  const int64_t* words(int64_t row) const {
    return reinterpret_cast<const int64_t*>(rows_.row(row));
  }
  double number(int64_t row, int slot) const { return std::bit_cast<double>(words(row)[slot]); }
  const int64_t* list_ids() const {
    return reinterpret_cast<const int64_t*>(list_ids_.bytes().data());
  }
  double vector_scale(std::span<const int64_t> rows, int64_t slot) const;

  Features features_;
  Schema schema_;
  MappedRows rows_;
  MappedFile list_ids_;
  MappedFile texts_;
  std::string description_;
  std::vector<BagLengths> lists_;  ///< For each used column.
};

/// "train.csv", or "3 files, a.csv to c.csv".
std::string describe_files(const std::vector<TableSource>& files);

}  // namespace hotrow
