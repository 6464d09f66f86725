#include "features/raw_rows.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/portable.h"
#include "base/text.h"
#include "features/column_reader.h"

namespace hotrow {
namespace {

const ColumnSpelling kPlainSpelling;
constexpr const char* kAbridgedList =
    "the list has \"...\" where NumPy left items out. Save the data as Parquet.";
constexpr auto kLatestTime = std::bit_cast<int64_t>(std::numeric_limits<double>::infinity());

class RowEncoder {
 public:
  RowEncoder(const RowBlock& block, const Columns& columns, Purpose purpose)
      : block_(block),
        columns_(columns),
        layout_(columns),
        keeps_texts_(purpose == Purpose::kTraining) {}

  RawRows encode() {
    raw_.words.resize(block_.rows() * layout_.width);
    for (const auto& [row, fault] : block_.faults)
      raw_.bad_rows[row] = block_.place(row) + ": " + fault;
    for (int slot = 0; const Column& column : columns_.used) encode_column(column, slot++);
    if (layout_.weight != RawLayout::kNone) {
      start_column(layout_.weight, kPlainSpelling);
      each_cell(layout_.weight, columns_.weight, std::bit_cast<int64_t>(1.0),
                [&](const Cell& cell) { return weight(cell); });
    }
    if (layout_.group != RawLayout::kNone) {
      const auto used = std::ranges::find(columns_.used, columns_.group, &Column::name);
      start_column(layout_.group, used == columns_.used.end() ? kPlainSpelling : used->spelling);
      each_cell(layout_.group, columns_.group, kMissingId, [&](const Cell& cell) {
        return category_id(reader_->category(cell), scratch_).id;
      });
    }
    if (layout_.time != RawLayout::kNone) {
      start_column(layout_.time, columns_.time_spelling);
      each_cell(layout_.time, columns_.time, kLatestTime,
                [&](const Cell& cell) { return time(cell, true); });
    }
    if (layout_.user != RawLayout::kNone) encode_column(columns_.user, layout_.user);
    if (layout_.item != RawLayout::kNone) encode_column(columns_.item, layout_.item);
    drop_bad_rows();
    return std::move(raw_);
  }

 private:
  template <class... Args>
  int64_t refuse(fmt::format_string<Args...> cause, Args&&... args) {
    // Only the first of a block can be reported, and it may come from a later column.
    const bool is_first = raw_.bad_rows.empty() || row_ < raw_.bad_rows.begin()->first;
    raw_.bad_rows.try_emplace(
        row_,
        !is_first
            ? ""
            : fmt::format("{}: column {}: {}", is_repeated_ ? "the context" : block_.place(row_),
                          list_names({*name_}), fmt::format(cause, std::forward<Args>(args)...)));
    return 0;
  }

  template <class Encode>
  void each_row(int slot, const std::string& name, const Encode& encode_row) {
    name_ = &name;
    is_repeated_ = block_.columns[slot].is_repeated;
    const int64_t rows = block_.rows(), width = layout_.width;
    int64_t* words = raw_.words.data() + slot;
    for (row_ = 0; row_ < (is_repeated_ ? std::min<int64_t>(rows, 1) : rows); ++row_)
      words[row_ * width] = encode_row();
    for (int64_t row = row_; row < rows; ++row) words[row * width] = words[0];
  }

  template <class Encode>
  void each_cell(int slot, const std::string& name, int64_t if_absent, const Encode& encode_cell) {
    const CellColumn& column = block_.columns[slot];
    each_row(slot, name, [&] {
      if (!column.starts.empty())
        return refuse(
            "it has a list in place of one value. Give the column one type in all files.");
      return column.cells.empty() ? if_absent : encode_cell(column.cells[row_]);
    });
  }

  void start_column(int slot, const ColumnSpelling& spelling) {
    reader_.emplace(columns_, spelling, block_.columns[slot].is_typed);
    spelling_ = &spelling;
  }

  void encode_column(const Column& column, int slot) {
    if (column.source != Source::kRow) return;
    start_column(slot, column.spelling);
    feature_ = slot;
    seen_.clear();
    task_.reset();
    if (column.role == Role::kList)
      return each_row(slot, column.name,
                      [&] { return list(block_.columns[slot], column.history_length); });
    if (column.role == Role::kVector)
      return each_row(slot, column.name,
                      [&] { return vector(block_.columns[slot], column.vector_size); });
    each_cell(slot, column.name, column.role == Role::kCategory ? kMissingId : 0,
              [&](const Cell& cell) {
                if (column.role == Role::kCategory) return id(reader_->category(cell));
                if (column.role == Role::kLabel) return label(cell, column);
                return column.role == Role::kTime ? time(cell, false) : number(cell);
              });
  }

  int64_t word_of(double number) const {
    return std::bit_cast<int64_t>(reader_->is_declared_missing(number) ? Cell{}.number : number);
  }

  int64_t number(const Cell& cell) {
    if (cell.kind != Cell::kText && cell.kind != Cell::kTime) return word_of(cell.number);
    if (cell.kind == Cell::kTime) {
      return refuse(
          "it has a time, {}, where the model has a number. Write it as in the training data, or "
          "train with --time_format {}.",
          format_time("%Y-%m-%d %H:%M:%S", cell.number), quote(*name_ + "=FORMAT"));
    }
    if (const auto truth = truth_of(cell.text)) return std::bit_cast<int64_t>(1.0 * *truth);
    if (const auto seconds = duration_seconds(cell.text, false)) return word_of(*seconds);
    return refuse(
        "{} is not a number. Correct it, or give it to --missing_values; if the column holds "
        "categories, train with --sparse.",
        cell.quoted());
  }

  DateOrders order_of_file() const {
    // A file of one day's rows settles nothing, and need not be read twice if the model knows.
    const bool is_known = spelling_->date_order != kAnyOrder;
    if (block_.file == nullptr) return kAnyOrder;
    return block_.file->date_orders(*name_, is_known ? 1 << 16 : INT64_MAX);
  }

  /// Numbers that only put rows in order may count anything.
  int64_t time(const Cell& cell, bool only_orders_rows) {
    using Time = ColumnReader::Time;
    if (reader_->is_declared_missing(cell.number)) return word_of(cell.number);
    const Time time = reader_->time(cell, [this] { return order_of_file(); });
    if (time.fault == Time::kNoTime) {
      return refuse(
          "{} is not a time{}. Write it as 2024-03-31 or 2024-03-31 23:59:59, or give "
          "--time_format.",
          cell.quoted(),
          spelling_->time_format.empty() ? " like the column's others"
                                         : " in the format " + quote(spelling_->time_format));
    }
    if (time.fault == Time::kAmbiguous) {
      return refuse(
          "{} may have the day or the month first, and no other date shows which. Give "
          "--time_format, such as %d/%m/%Y or %m/%d/%Y.",
          cell.quoted());
    }
    if (time.fault == Time::kDateSerial && !only_orders_rows) {
      return refuse(
          "{} looks like a count of days, not of seconds. Give --time_format spreadsheet for a "
          "spreadsheet's dates, --time_format days for days since 1970, or --time_format s.",
          cell.quoted());
    }
    if (time.fault == Time::kCompactDate && !only_orders_rows) {
      return refuse(
          "{} looks like a date, not a count of seconds. Give --time_format %Y%m%d, or "
          "--time_format s.",
          cell.quoted());
    }
    return std::bit_cast<int64_t>(time.seconds);
  }

  int64_t weight(const Cell& cell) {
    if (cell.is_number() && cell.number >= 0 && cell.number <= 1e30)
      return std::bit_cast<int64_t>(cell.number);
    return refuse("{} is not a weight. Use a number from 0 to 1e30.", cell.quoted());
  }

  int64_t label(const Cell& cell, const Column& column) {
    if (!task_) task_ = Task::of(column.name, column.label);
    const auto word = [&] { return label_word(reader_->category(cell)); };
    const bool may_be_class = column.label.kind == TaskKind::kMulticlass && !cell.text.empty();
    const bool is_empty =
        (is_missing_label(cell) && !may_be_class) || reader_->is_declared_missing(cell.number);
    const auto value = is_empty ? std::nullopt : task_->read(cell, word);
    // "None" or "NA" is missing unless it is one of the label's words.
    if (value || is_empty || cell.kind == Cell::kMissing)
      return std::bit_cast<int64_t>(value.value_or(Cell{}.number));
    return refuse("{} {}", cell.quoted(), task_->refusal());
  }

  int64_t id(const Cell& cell) {
    if (is_spreadsheet_number(cell)) {
      return refuse(
          "{} is an id that a spreadsheet has turned into a number. Its digits are lost: go "
          "back to the original file.",
          cell.quoted());
    }
    const auto [id, text] = category_id(cell, scratch_);
    if (text.empty()) return id;
    if (!is_utf8(text)) return refuse("{} is not UTF-8. Save the file as UTF-8.", cell.quoted());
    if (keeps_texts_ && seen_.insert(id).second) {
      const TextHead head{id, feature_, static_cast<int32_t>(text.size())};
      raw_.texts.append(reinterpret_cast<const char*>(&head), sizeof head).append(text);
    }
    return id;
  }

  /// With commas between items, 1,234 is two of them.
  bool may_have_items(const Cell& cell) const {
    return cell.kind == Cell::kText ||
           (cell.kind != Cell::kMissing &&
            cell.text.find(spelling_->list_separator) != cell.text.npos);
  }

  int64_t vector(const CellColumn& column, int64_t size) {
    floats_.clear();
    const auto add = [&](const Cell& cell) {
      floats_.push_back(cell.is_number() ? static_cast<float>(cell.number) : NAN);
    };
    if (!column.starts.empty()) {
      for (int64_t i = column.starts[row_]; i < column.starts[row_ + 1]; ++i) add(column.cells[i]);
    } else if (const Cell& cell = column.cells[row_]; cell.kind == Cell::kText) {
      const TextList& items = reader_->split(cell);
      if (items.is_abridged()) return refuse("{}", kAbridgedList);
      for (const TextList::Item& item : items.items()) add(read_cell(item.text, {}));
    } else if (cell.kind != Cell::kMissing) {
      add(cell);
    }
    if (floats_.empty()) return ListWord::of(0, 0);
    if (std::ssize(floats_) != size) {
      return refuse(
          "it has {} numbers, and the column's other vectors have {}. Give all the same length, or "
          "leave the column out with --ignore.",
          floats_.size(), size);
    }
    if (!std::ranges::all_of(floats_, [](float value) { return std::isfinite(value); }))
      return refuse(
          "the vector has an item that is not a finite number. Correct it, or leave the cell "
          "empty.");
    const int64_t first = std::ssize(raw_.list_ids);
    raw_.list_ids.resize(first + ceil_div(size, 2));
    std::memcpy(&raw_.list_ids[first], floats_.data(), size * sizeof(float));
    return ListWord::of(first, ceil_div(size, 2));
  }

  /// A history keeps its last `history_length` ids, and may be empty.
  int64_t list(const CellColumn& column, int64_t history_length) {
    std::vector<int64_t>& ids = raw_.list_ids;
    const int64_t first = std::ssize(ids);
    const auto add = [&](const Cell& cell) {
      if (cell.kind != Cell::kMissing) ids.push_back(id(cell));
    };
    if (!column.starts.empty()) {
      for (int64_t i = column.starts[row_]; i < column.starts[row_ + 1]; ++i)
        add(reader_->category(column.cells[i]));
    } else if (const Cell& cell = column.cells[row_]; !may_have_items(cell)) {
      add(reader_->category(cell));
    } else {
      const TextList& items = reader_->split(cell);
      if (items.is_abridged()) return refuse("{}", kAbridgedList);
      for (const TextList::Item& item : items.items()) add(reader_->item(item));
    }
    if (history_length > 0) {
      ids.erase(ids.begin() + first,
                ids.begin() + std::max(first, std::ssize(ids) - history_length));
    } else if (std::ssize(ids) == first) {
      ids.push_back(kMissingId);
    }
    const int64_t count = std::ssize(ids) - first;
    if (count <= kLongestList) return ListWord::of(first, count);
    ids.resize(first);
    return refuse("{}", describe_long_list(count));
  }

  void drop_bad_rows() {
    raw_.rows = block_.rows() - std::ssize(raw_.bad_rows);
    if (raw_.bad_rows.empty()) return;
    std::vector<int64_t> kept;
    for (int64_t row = 0; row < block_.rows(); ++row) {
      const auto words = raw_.words.begin() + row * layout_.width;
      if (!raw_.bad_rows.contains(row)) kept.insert(kept.end(), words, words + layout_.width);
    }
    raw_.words = std::move(kept);
  }

  const RowBlock& block_;
  const Columns& columns_;
  RawLayout layout_;
  bool keeps_texts_;
  RawRows raw_;
  const std::string* name_ = nullptr;
  int32_t feature_ = 0;
  int64_t row_ = 0;
  bool is_repeated_ = false;
  absl::flat_hash_set<int64_t> seen_;
  std::string scratch_;
  std::vector<float> floats_;
  std::optional<ColumnReader> reader_;
  std::unique_ptr<Task> task_;
  const ColumnSpelling* spelling_ = nullptr;
};

}  // namespace

RawLayout::RawLayout(const Columns& columns) : width(static_cast<int>(columns.used.size())) {
  if (!columns.weight.empty()) weight = width++;
  if (!columns.group.empty()) group = width++;
  if (!columns.time.empty()) time = width++;
  if (!columns.user.name.empty()) user = width++;
  if (!columns.item.name.empty()) item = width++;
}

void for_each_text(std::string_view texts,
                   absl::FunctionRef<void(const TextHead&, std::string_view)> visit) {
  while (!texts.empty()) {
    TextHead head{};
    std::memcpy(&head, texts.data(), sizeof head);
    visit(head, texts.substr(sizeof head, head.bytes));
    texts.remove_prefix(sizeof head + head.bytes);
  }
}

std::vector<int64_t> missing_row(const Columns& columns) {
  const RawLayout layout(columns);
  std::vector<int64_t> words(layout.width, kMissingId);
  for (size_t slot = 0; const Column& column : columns.used) {
    int64_t& word = words[slot++];
    if (column.is_dense() || column.role == Role::kLabel)
      word = std::bit_cast<int64_t>(Cell{}.number);
    if (column.role == Role::kList || column.role == Role::kVector)
      word = ListWord::of(0, column.role == Role::kList && column.history_of.empty() ? 1 : 0);
  }
  if (layout.time != RawLayout::kNone) words[layout.time] = kLatestTime;
  return words;
}

std::vector<std::string> used_names(const Columns& columns) {
  std::vector<std::string> names;
  for (const Column& column : columns.used) {
    if (column.source == Source::kRow) names.push_back(column.name);
  }
  for (const Column* key : {&columns.user, &columns.item}) {
    if (!key->name.empty() && !columns.slot_of(key->name)) names.push_back(key->name);
  }
  return names;
}

Selection select_columns(const TableFile& file, const Columns& columns, Purpose purpose) {
  Selection selection{.missing_values = columns.missing_values, .rules = columns.rules};
  const bool predicts = purpose == Purpose::kPrediction;
  // A label's column shows a row of empty cells to be blank. Without one it may be a real row.
  selection.keeps_empty_rows = predicts;
  const char* wanted_by = purpose == Purpose::kTraining
                              ? "unless --ignore drops it, the model needs"
                              : "the model needs";
  for (const Column& column : columns.used) {
    const bool is_skipped = predicts && column.role == Role::kLabel;
    if (is_skipped && file.find(column.name) != Selection::kAbsent)
      selection.keeps_empty_rows = false;
    selection.columns.push_back(is_skipped || column.source != Source::kRow
                                    ? Selection::kAbsent
                                    : file.require(column.name, wanted_by));
  }
  for (const auto& [name, option] :
       {std::pair{&columns.weight,
                  "--weight_column (or the saved model, unless --ignore drops it) names"},
        {&columns.group, "--group_column (or the saved model, unless --ignore drops it) names"},
        {&columns.time, "--time_column (or the saved model, unless --ignore drops it) names"}}) {
    if (name->empty()) continue;
    if (purpose == Purpose::kTraining) {
      selection.columns.push_back(file.require(*name, option));
    } else {
      const bool is_read = name == &columns.time ? columns.keeps_events() : !predicts;
      selection.columns.push_back(is_read ? file.find(*name) : Selection::kAbsent);
    }
  }
  for (const auto& [key, source] :
       {std::pair{&columns.user, Source::kUserData}, {&columns.item, Source::kItemData}}) {
    if (key->name.empty()) continue;
    selection.columns.push_back(columns.needs_key_of(source)
                                    ? file.require(key->name, "the model needs")
                                    : Selection::kAbsent);
  }
  return selection;
}

RawRows encode_rows(const RowBlock& block, const Columns& columns, Purpose purpose) {
  return RowEncoder(block, columns, purpose).encode();
}

}  // namespace hotrow
