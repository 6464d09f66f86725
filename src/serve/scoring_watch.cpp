#include "serve/scoring_watch.h"

#include "base/random.h"
#include "features/drift/departures.h"

namespace hotrow {

ScoringWatch::ScoringWatch(const Scorer& scorer)
    : scorer_(scorer),
      columns_(scorer.manifest().columns ? &*scorer.manifest().columns : nullptr, scorer.ids()),
      reading_(scorer.manifest().columns.value_or(Columns{})) {
  reading_.used.clear();
  reading_.weight = reading_.group = reading_.time = reading_.user.name = reading_.item.name = "";
}

uint64_t ScoringWatch::place_of(int64_t row) const {
  return RandomKey{source_}.at(row).value;
}

/// Scoring keeps no texts, so the one cell is read again as training would read it.
std::string ScoringWatch::list_item(const CellColumn& lists, int64_t feature, int64_t row,
                                    int64_t id) const {
  CellColumn list;
  if (lists.starts.empty()) {
    list.cells = {lists.cells[row]};
  } else {
    list.cells.assign(lists.cells.begin() + lists.starts[row],
                      lists.cells.begin() + lists.starts[row + 1]);
    list.starts = {0, std::ssize(list.cells)};
  }
  Columns column = reading_;
  column.used = {*columns_.column(feature)};
  const RawRows raw =
      encode_rows({.places = {0}, .columns = {std::move(list)}}, column, Purpose::kTraining);
  std::string item = std::to_string(id);
  for_each_text(raw.texts, [&](const TextHead& head, std::string_view text) {
    if (head.id == id) item = text;
  });
  return item;
}

void ScoringWatch::map_ids(std::span<Batch> batches, const RawRows& raw, const RowBlock& cells) {
  if (raw.rows == 0) return;
  columns_.add_numbers(raw.words, std::ssize(raw.words) / raw.rows, batches.front().repeats);
  std::vector<int64_t> good_rows;
  for (int64_t row = 0; !raw.bad_rows.empty() && row < cells.rows(); ++row) {
    if (!raw.bad_rows.contains(row)) good_rows.push_back(row);
  }
  for (int64_t first = 0; Batch & batch : batches) {
    const auto text_of = [&](int64_t feature, int64_t row_of_batch, int64_t id) {
      const int64_t row =
          good_rows.empty() ? first + row_of_batch : good_rows[first + row_of_batch];
      const CellColumn& column = cells.columns[feature];
      if (columns_.column(feature)->role == Role::kList) return list_item(column, feature, row, id);
      const Cell& cell = column.cells[row];
      return cell.text.empty() ? cell.quoted() : std::string(cell.text);
    };
    if (scorer_.statistics()) scorer_.statistics()->add_inputs(batch);
    columns_.map_ids(batch, place_of(cells.places[first]), text_of);
    first += batch.rows;
  }
}

void ScoringWatch::map_ids(Batch& batch, int64_t first_row) {
  if (scorer_.statistics()) scorer_.statistics()->add_inputs(batch);
  columns_.map_ids(batch, place_of(first_row),
                   [&](int64_t /*feature*/, int64_t /*row*/, int64_t id) {
                     return criteo_id_text(id, scorer_.manifest().id_form);
                   });
}

std::vector<std::string> ScoringWatch::warnings() const {
  const Manifest& model = scorer_.manifest();
  return find_departures(columns_, model.schema, model.usual_values, scorer_.known_values());
}

}  // namespace hotrow
