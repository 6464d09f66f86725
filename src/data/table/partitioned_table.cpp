#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "data/arrow_status.h"
#include "data/table/table_file.h"

namespace hotrow {
namespace {

/// A file's own columns, followed by those of its partitions that it does not hold itself.
class PartitionedTable final : public TableFile {
 public:
  PartitionedTable(std::unique_ptr<TableFile> file, const TableSource& source)
      : TableFile(source.name), file_(std::move(file)) {
    std::vector<std::string> names = file_->column_names();
    for (const Partition& partition : source.partitions) {
      if (file_->find(partition.column) != Selection::kAbsent) continue;
      partitions_.push_back(partition);
      names.push_back(partition.column);
    }
    set_column_names(std::move(names));
    note_ = file_->note();
  }

  void select(Selection selection) override {
    selection_ = selection;
    const auto is_partition = [this](int column) { return partition_at(column) != nullptr; };
    std::ranges::replace_if(selection.columns, is_partition, Selection::kAbsent);
    std::erase_if(selection.keys, is_partition);
    file_->select(std::move(selection));
  }

  Decoder next() override {
    Decoder decode = file_->next();
    if (!decode) return nullptr;
    return [this, own_columns = std::move(decode)] {
      RowBlock block = own_columns();
      add_cells(block);
      add_keys(block);
      return block;
    };
  }

  int64_t stored_bytes_read() const override { return file_->stored_bytes_read(); }

 private:
  const Partition* partition_at(int column) const {
    const int64_t place = column - std::ssize(file_->column_names());
    return place < 0 ? nullptr : &partitions_[place];
  }

  void add_cells(RowBlock& block) const {
    for (size_t i = 0; i < selection_.columns.size(); ++i) {
      const Partition* partition = partition_at(selection_.columns[i]);
      if (partition == nullptr) continue;
      Cell cell;
      if (partition->value) {
        const auto text = std::make_shared<std::string>(*partition->value);
        block.storage.push_back(text);
        cell = read_cell(*text, {.missing_values = selection_.missing_values});
      }
      // A folder's name has its own word for a null. Digits in it are not declared to be strings.
      block.columns[i].is_typed = true;
      block.columns[i].is_string = cell.kind == Cell::kText;
      std::vector<Cell>& cells = block.columns[i].cells;
      cells.assign(block.rows(), cell);
      for (const auto& [row, fault] : block.faults) cells[row] = {};
    }
  }

  void add_keys(RowBlock& block) const {
    for (int64_t i = 0; i < std::ssize(selection_.keys); ++i) {
      const Partition* partition = partition_at(selection_.keys[i]);
      if (partition == nullptr) continue;
      const arrow::StringScalar value =
          partition->value ? arrow::StringScalar(*partition->value) : arrow::StringScalar();
      block.keys.insert(block.keys.begin() + i,
                        check_read(arrow::MakeArrayFromScalar(value, block.rows()), name()));
    }
  }

  std::unique_ptr<TableFile> file_;
  std::vector<Partition> partitions_;
  Selection selection_;
};

}  // namespace

std::unique_ptr<TableFile> with_partitions(std::unique_ptr<TableFile> file,
                                           const TableSource& source) {
  if (source.partitions.empty()) return file;
  return std::make_unique<PartitionedTable>(std::move(file), source);
}

}  // namespace hotrow
