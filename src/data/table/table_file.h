#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "data/folders/partition.h"
#include "data/table/cell.h"
#include "data/table/frame.h"
#include "data/table/spelling.h"

namespace arrow {
class Array;
}

namespace hotrow {

class RemoteCopy;

constexpr int64_t kMostColumns = 4096;
constexpr int64_t kLongestLine = 1 << 20;
constexpr int64_t kLongestList = 4096;

struct TableSource {
  Path path;
  std::string name;  ///< For messages. A pipe's copy has the pipe's.
  Frame frame;       ///< In place of a path.
  std::vector<Partition> partitions;
  /// What was left out in finding the files. The first source has them for all.
  std::vector<std::string> notes;
  std::shared_ptr<const RemoteCopy> copy;  ///< Keeps a file that came from S3.

  /// 0 for a pipe.
  int64_t stored_bytes() const;
};

struct CellColumn {
  std::vector<Cell> cells;  ///< Empty for a column that the file lacks.
  /// Of Parquet lists: row r has cells[starts[r], starts[r + 1]). Empty for any other column.
  std::vector<int64_t> starts;
  bool is_typed = false;  ///< It has real nulls, so a string such as "NA" need not mean one.
  bool is_string = false, is_categorical = false;  ///< What its type says, if it has one.
  /// Then it has the cells of one row, which hold for all. Only values that a caller gave can be
  /// so.
  bool is_repeated = false;
};

class TableFile;

/// Consecutive rows of one file.
struct RowBlock {
  std::string prefix;           ///< "clicks.csv: line".
  std::vector<int64_t> places;  ///< Each row's number after the prefix.
  std::vector<CellColumn> columns;
  /// Values as the file has them, for `predict` to carry through.
  std::vector<std::shared_ptr<arrow::Array>> keys;
  /// Why a row could not be split into cells. All of its cells are missing.
  std::map<int64_t, std::string> faults;
  int64_t empty_rows = 0;                      ///< Kept because of Selection::keeps_empty_rows.
  std::vector<std::shared_ptr<void>> storage;  ///< What the cells point into.
  const TableFile* file = nullptr;             ///< Null for values that a caller gave.

  int64_t rows() const { return std::ssize(places); }
  std::string place(int64_t row) const { return prefix + " " + std::to_string(places[row]); }
};

/// What to read of a file, by the columns' positions in it.
struct Selection {
  static constexpr int kAbsent = -1;

  std::vector<int> columns;
  std::vector<int> keys;
  std::vector<std::string> missing_values;
  /// Whether a line of nothing but separators is a row of missing values, and not a blank one.
  bool keeps_empty_rows = false;
  ValueRules rules = ValueRules::kSecond;

  /// Whether the file has what `columns` asks for at this place, which may be -1 for nothing.
  bool has(int place) const { return place >= 0 && columns[place] != kAbsent; }
};

/// A CSV, TSV or Parquet file, or a frame, which is read once from start to end.
class TableFile {
 public:
  /// Makes a block. It may run on any thread, beside others, while the file is open.
  using Decoder = std::function<RowBlock()>;

  /// The header of a text file is the first line with the most of `expected_names`.
  static std::unique_ptr<TableFile> open(const TableSource& source,
                                         const std::vector<std::string>& expected_names);
  virtual ~TableFile() = default;

  const std::string& name() const { return name_; }
  /// Without padding.
  const std::vector<std::string>& column_names() const { return column_names_; }
  /// What was assumed in reading it, if anything was.
  const std::string& note() const { return note_; }
  /// The column of this name, in any letter case if no name is exact, or Selection::kAbsent.
  int find(const std::string& column) const;
  /// Throws if it is absent. `wanted_by` starts a sentence: "--label names".
  int require(const std::string& column, const std::string& wanted_by) const;

  /// The orders that a column's dates leave open. It reads up to `most_rows` of the file a second
  /// time, once for each column, and not from a pipe. Any thread may ask.
  DateOrders date_orders(const std::string& column, int64_t most_rows) const;

  /// Comes before next(). Throws for a column whose type cannot be read as cells.
  virtual void select(Selection selection) = 0;
  /// Null after the last.
  virtual Decoder next() = 0;
  virtual int64_t stored_bytes_read() const = 0;

 protected:
  explicit TableFile(std::string name) : name_(std::move(name)) {}
  void set_column_names(std::vector<std::string> names);

  std::string note_;

 private:
  std::string name_;
  std::vector<std::string> column_names_;
  std::unordered_multimap<std::string, int> places_;  ///< By the names in lower case.
  TableSource source_;
  std::vector<std::string> expected_names_;
  mutable std::mutex date_mutex_;
  mutable std::map<std::string, DateOrders> date_orders_;
};

bool is_parquet(const Path& path);
std::unique_ptr<TableFile> open_text_table(const TableSource& source,
                                           const std::vector<std::string>& expected_names);
std::unique_ptr<TableFile> open_parquet_table(const TableSource& source);
std::unique_ptr<TableFile> open_frame(const TableSource& source);
/// Adds the source's partitions to the file's columns. A column of the file's own comes first.
std::unique_ptr<TableFile> with_partitions(std::unique_ptr<TableFile> file,
                                           const TableSource& source);

/// The cause and the remedy, for a list beyond kLongestList.
std::string describe_long_list(int64_t items);

/// "a, b, c", with odd names quoted and a long list cut short.
std::string list_names(const std::vector<std::string>& names, size_t most = 60);

}  // namespace hotrow
