#include "serve/given_rows.h"

#include "features/raw_rows.h"

namespace hotrow {

Cell cell_of(const CellValue& value, const Spelling& spelling) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return Cell::of(*whole);
  if (const auto* real = std::get_if<double>(&value)) return Cell::of(*real);
  if (const auto* text = std::get_if<std::string_view>(&value)) return read_cell(*text, spelling);
  if (const auto* time = std::get_if<TimeValue>(&value)) return {Cell::kTime, 0, time->seconds};
  if (!std::holds_alternative<float>(value)) return {};
  Cell cell = Cell::of(double{std::get<float>(value)});
  cell.is_single = true;
  return cell;
}

CellColumn GivenColumn::cells(int64_t first, int64_t count, const Columns& model, bool is_typed,
                              std::vector<Cell> spare) const {
  CellColumn column{
      .cells = std::move(spare), .is_typed = is_typed, .is_repeated = is_context || is_absent()};
  if (is_absent()) {
    column.cells.emplace_back();
    return column;
  }
  if (is_context) std::tie(first, count) = std::pair(0, 1);
  if (!starts.empty()) {
    for (const int64_t start : std::span(starts).subspan(first, count + 1))
      column.starts.push_back(start - starts[first]);
    std::tie(first, count) = std::pair(starts[first], column.starts.back());
  }
  const Spelling spelling{.missing_values = model.missing_values};
  const std::vector<double> missing = missing_numbers(model.missing_values);
  column.cells.reserve(count);
  for (const CellValue& value : std::span(values).subspan(first, count)) {
    Cell& cell = column.cells.emplace_back(cell_of(value, spelling));
    if (!missing.empty() && cell.is_number() && std::ranges::count(missing, cell.number) > 0)
      cell = {};
  }
  return column;
}

std::vector<InputColumn> input_columns(const Manifest& manifest) {
  std::vector<InputColumn> inputs;
  if (!manifest.columns) {
    for (const std::string& name : manifest.schema.dense) inputs.push_back({name, Role::kNumber});
    for (const std::string& name : manifest.schema.sparse) inputs.push_back({name});
    return inputs;
  }
  const Columns& columns = *manifest.columns;
  for (int64_t slot = 0; const Column& column : columns.used) {
    if (column.is_sparse() && column.source == Source::kRow)
      inputs.push_back({column.name, column.role, {slot}});
    ++slot;
  }
  const auto add = [&](const InputColumn& key) {
    const auto known = std::ranges::find(inputs, key.name, &InputColumn::name);
    known == inputs.end() ? inputs.push_back(key) : known->slots.push_back(key.slots.front());
  };
  const RawLayout layout(columns);
  if (columns.needs_key_of(Source::kUserData))
    add({columns.user.name, Role::kCategory, {layout.user}});
  if (columns.needs_key_of(Source::kItemData))
    add({columns.item.name, Role::kCategory, {layout.item}});
  if (columns.keeps_events()) add({columns.time, Role::kTime, {layout.time}, true});
  return inputs;
}

}  // namespace hotrow
