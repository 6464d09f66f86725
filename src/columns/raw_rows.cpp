#include "columns/raw_rows.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

/// Epoch times come in seconds, or in thousandths, millionths or billionths of them.
double as_seconds(double count) {
  for (int step = 0; step < 3 && std::abs(count) > 1e11; ++step) count /= 1000;
  return count;
}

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
      each_cell(layout_.weight, columns_.weight, std::bit_cast<int64_t>(1.0),
                [&](const Cell& cell) { return weight(cell); });
    }
    if (layout_.group != RawLayout::kNone) {
      each_cell(layout_.group, columns_.group, kMissingId,
                [&](const Cell& cell) { return category_id(cell, scratch_).id; });
    }
    if (layout_.time != RawLayout::kNone)
      each_cell(layout_.time, columns_.time, 0, [&](const Cell& cell) { return time(cell); });
    drop_bad_rows();
    return std::move(raw_);
  }

 private:
  template <class... Args>
  int64_t refuse(fmt::format_string<Args...> cause, Args&&... args) {
    // Only the first of a block can be reported, and it may come from a later column.
    const bool is_first = raw_.bad_rows.empty() || row_ < raw_.bad_rows.begin()->first;
    raw_.bad_rows.try_emplace(
        row_, !is_first ? ""
                        : fmt::format("{}: column {}: {}", block_.place(row_), list_names({*name_}),
                                      fmt::format(cause, std::forward<Args>(args)...)));
    return 0;
  }

  template <class Encode>
  void each_row(int slot, const std::string& name, const Encode& encode_row) {
    name_ = &name;
    for (row_ = 0; row_ < block_.rows(); ++row_)
      raw_.words[row_ * layout_.width + slot] = encode_row();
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

  void encode_column(const Column& column, int slot) {
    feature_ = slot;
    seen_.clear();
    if (column.role == Role::kList)
      return each_row(slot, column.name, [&] { return list(block_.columns[slot]); });
    each_cell(slot, column.name, 0, [&](const Cell& cell) {
      if (column.role == Role::kCategory) return id(cell);
      if (column.role == Role::kLabel) return label(cell, column);
      return column.role == Role::kTime ? time(cell) : number(cell);
    });
  }

  int64_t number(const Cell& cell) {
    if (cell.kind != Cell::kText && cell.kind != Cell::kTime)
      return std::bit_cast<int64_t>(cell.number);
    if (const auto truth = truth_of(cell.text)) return std::bit_cast<int64_t>(1.0 * *truth);
    return refuse(
        "{} is not a number. Correct it, or give it to --missing_values; if the column holds "
        "categories, train with --sparse.",
        cell.quoted());
  }

  int64_t time(const Cell& cell) {
    if (cell.kind != Cell::kText) return std::bit_cast<int64_t>(as_seconds(cell.number));
    return refuse("{} is not a time. Write it as 2024-03-31, 2024-03-31 23:59:59 or a number.",
                  cell.quoted());
  }

  int64_t weight(const Cell& cell) {
    if (cell.is_number() && cell.number >= 0 && cell.number <= 1e30)
      return std::bit_cast<int64_t>(cell.number);
    return refuse("{} is not a weight. Use a number from 0 to 1e30.", cell.quoted());
  }

  int64_t label(const Cell& cell, const Column& column) {
    const bool is_plain = column.positive.empty();
    if (is_plain && cell.kind == Cell::kInteger && (cell.integer == 0 || cell.integer == 1))
      return cell.integer;
    const std::string word = label_word(cell);
    if (const auto truth = truth_of(word); is_plain && truth) return *truth;
    if (!is_plain && (word == column.positive || word == column.negative))
      return word == column.positive ? 1 : 0;
    return refuse(
        "{}. Use {}.",
        is_missing_label(cell) ? "the label is missing" : cell.quoted() + " is not a label",
        is_plain ? "0, 1, true or false"
                 : quote(column.positive) + " or " + quote(column.negative));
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

  int64_t list(const CellColumn& column) {
    std::vector<int64_t>& ids = raw_.list_ids;
    const int64_t first = std::ssize(ids);
    const auto add = [&](const Cell& cell) {
      if (cell.kind != Cell::kMissing) ids.push_back(id(cell));
    };
    if (!column.starts.empty()) {
      for (int64_t i = column.starts[row_]; i < column.starts[row_ + 1]; ++i) add(column.cells[i]);
    } else if (const Cell& cell = column.cells[row_]; cell.kind != Cell::kText) {
      add(cell);
    } else {
      for (size_t start = 0, end = 0; start < cell.text.size(); start = end + 1) {
        end = std::min(cell.text.find('|', start), cell.text.size());
        add(read_cell(cell.text.substr(start, end - start),
                      {.missing_values = columns_.missing_values}));
      }
    }
    if (std::ssize(ids) == first) ids.push_back(kMissingId);
    const int64_t count = std::ssize(ids) - first;
    if (count <= kLongestList) return ListWord::of(first, count);
    ids.resize(first);
    return refuse("the list has {} items, and the limit is {}. Shorten it.", format_count(count),
                  format_count(kLongestList));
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
  absl::flat_hash_set<int64_t> seen_;
  std::string scratch_;
};

}  // namespace

RawLayout::RawLayout(const Columns& columns) : width(static_cast<int>(columns.used.size())) {
  if (!columns.weight.empty()) weight = width++;
  if (!columns.group.empty()) group = width++;
  if (!columns.time.empty()) time = width++;
}

std::vector<std::string> used_names(const Columns& columns) {
  std::vector<std::string> names(columns.used.size());
  std::ranges::transform(columns.used, names.begin(), &Column::name);
  return names;
}

Selection select_columns(const TableFile& file, const Columns& columns, Purpose purpose) {
  Selection selection{.missing_values = columns.missing_values};
  const bool predicts = purpose == Purpose::kPrediction;
  // A label's column shows a row of empty cells to be blank. Without one it may be a real row.
  selection.keeps_empty_rows = predicts;
  for (const Column& column : columns.used) {
    const bool is_skipped = predicts && column.role == Role::kLabel;
    if (is_skipped && file.find(column.name) != Selection::kAbsent)
      selection.keeps_empty_rows = false;
    selection.columns.push_back(is_skipped ? Selection::kAbsent
                                           : file.require(column.name, "the model needs"));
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
      selection.columns.push_back(predicts || name == &columns.time ? Selection::kAbsent
                                                                    : file.find(*name));
    }
  }
  return selection;
}

RawRows encode_rows(const RowBlock& block, const Columns& columns, Purpose purpose) {
  return RowEncoder(block, columns, purpose).encode();
}

}  // namespace hotrow
