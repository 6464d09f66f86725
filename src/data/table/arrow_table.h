#pragma once

#include <arrow/type_fwd.h>

#include "data/table/table_file.h"

namespace hotrow {

/// A table whose rows come as Arrow's record batches.
class ArrowTable : public TableFile {
 public:
  static constexpr int64_t kBlockRows = 2048;
  /// A block has fewer rows if their lists would have more items than this.
  static constexpr int64_t kBlockItems = 1 << 18;

  void select(Selection selection) final;
  Decoder next() final;
  int64_t stored_bytes_read() const final;

 protected:
  explicit ArrowTable(const TableSource& source);
  void describe(std::shared_ptr<arrow::Schema> schema, int64_t rows);
  /// Starts reading these fields, which ascend.
  virtual arrow::RecordBatchReader& read_fields(const std::vector<int>& fields,
                                                ValueRules rules) = 0;

 private:
  void require_cells(const arrow::Field& field) const;
  RowBlock decode(const arrow::RecordBatch& batch, int64_t rows_before) const;

  int64_t bytes_;
  bool is_frame_;
  std::shared_ptr<arrow::Schema> schema_;
  int64_t rows_ = 0;
  Selection selection_;
  std::vector<int> fields_;  ///< Those that a batch has, ascending.
  arrow::RecordBatchReader* batches_ = nullptr;
  std::shared_ptr<arrow::RecordBatch> rest_;  ///< Of a batch that is too much for one block.
  int64_t rows_read_ = 0;
};

}  // namespace hotrow
