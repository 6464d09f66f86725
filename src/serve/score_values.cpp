#include "serve/score_values.h"

#include <cmath>
#include <numeric>

#include "base/parallel_tasks.h"
#include "base/text.h"
#include "data/criteo/criteo_line.h"
#include "data/dataset.h"
#include "inputs/criteo_form.h"
#include "serve/score_stream.h"

namespace hotrow {
namespace {

/// Converted at once, on all threads.
constexpr int64_t kBlocksAtOnce = 16;

Cell cell_of(const CellValue& value, const Spelling& spelling) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return read_cell(*text, spelling);
  if (const auto* whole = std::get_if<int64_t>(&value)) return Cell::of(*whole);
  return std::holds_alternative<double>(value) ? Cell::of(std::get<double>(value)) : Cell{};
}

std::optional<double> criteo_count(const CellValue& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  const Cell cell = cell_of(value, {});
  if (cell.kind == Cell::kMissing) return 0;
  if (cell.is_number() && std::abs(cell.number) < 1e30) return cell.number;
  return std::nullopt;
}

float dense_value(double count, std::optional<double> offset) {
  if (!offset) return static_cast<float>(count);
  if (offset == 3 && std::abs(count) < 1e9 && count == static_cast<int32_t>(count))
    return transform_criteo_count(static_cast<int32_t>(count));
  return criteo_dense_transform(count, *offset);
}

std::optional<int64_t> criteo_id(const CellValue& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return *whole;
  if (std::holds_alternative<std::monostate>(value)) return kMissingId;
  const auto* text = std::get_if<std::string_view>(&value);
  return text == nullptr ? std::nullopt : parse_criteo_id(*text);
}

/// The row's own features, and then any user or item that only a history or a side table needs.
std::vector<std::string> given_columns(const Columns& columns) {
  std::vector<std::string> names;
  for (const Column& column : columns.used) {
    if (column.is_sparse() && column.source == Source::kRow) names.push_back(column.name);
  }
  for (const auto& [key, source] :
       {std::pair{&columns.user, Source::kUserData}, {&columns.item, Source::kItemData}}) {
    if ((columns.keeps_events() || columns.has(source)) && !columns.slot_of(key->name))
      names.push_back(key->name);
  }
  return names;
}

std::vector<std::pair<int64_t, size_t>> slots_of(const Columns& columns) {
  const RawLayout layout(columns);
  std::vector<std::pair<int64_t, size_t>> slots;
  for (size_t place = 0; const std::string& name : given_columns(columns)) {
    if (const auto slot = columns.slot_of(name)) slots.emplace_back(*slot, place);
    if (name == columns.user.name) slots.emplace_back(layout.user, place);
    if (name == columns.item.name) slots.emplace_back(layout.item, place);
    ++place;
  }
  return slots;
}

}  // namespace

ValueScorer::ValueScorer(ScoringSession& session)
    : session_(session),
      scorer_(session.scorer()),
      watch_(std::make_unique<ScoringWatch>(scorer_)),
      columns_(columns_of(scorer_.manifest())) {
  if (const auto& columns = scorer_.manifest().columns) {
    features_.emplace(*columns, scorer_.events());
    slots_ = slots_of(*columns);
  }
}

std::vector<std::string> ValueScorer::columns_of(const Manifest& manifest) {
  if (manifest.columns) return given_columns(*manifest.columns);
  std::vector<std::string> columns = manifest.schema.dense;
  columns.insert(columns.end(), manifest.schema.sparse.begin(), manifest.schema.sparse.end());
  return columns;
}

std::vector<Batch> ValueScorer::table_batches(std::span<const CellValue> values,
                                              int64_t first_row) {
  const Columns& columns = features_->columns;
  const Spelling spelling{.missing_values = columns.missing_values};
  const std::vector<double> missing = missing_numbers(columns.missing_values);
  RowBlock block{"row", std::vector<int64_t>(values.size() / columns_.size())};
  std::iota(block.places.begin(), block.places.end(), first_row);
  block.columns.resize(features_->layout.width);
  for (const auto& [slot, place] : slots_) {
    for (size_t at = place; at < values.size(); at += columns_.size()) {
      const Cell cell = cell_of(values[at], spelling);
      const bool is_missing = cell.is_number() && std::ranges::count(missing, cell.number) > 0;
      block.columns[slot].cells.push_back(is_missing ? Cell{} : cell);
    }
  }
  RawRows raw = encode_rows(block, columns, Purpose::kPrediction);
  if (!raw.bad_rows.empty()) throw DataError("{}", raw.bad_rows.begin()->second);
  return batches_of(raw, block, *features_, *watch_);
}

std::vector<Batch> ValueScorer::criteo_batches(std::span<const CellValue> values,
                                               int64_t first_row) {
  const Manifest& manifest = scorer_.manifest();
  const std::optional<double> offset = logarithm_offset(manifest.dense_transform);
  if (!offset && manifest.dense_transform != "none") {
    throw DataError("The dense transform {} is unknown. Use the hotrow that trained the model.",
                    quote(manifest.dense_transform));
  }
  // Integers may be of any numbering, but hex digits are a log's own.
  const std::string raw_misfit = criteo_misfit(manifest, CriteoForm::of_text_for(manifest));
  int64_t unseen = 0;
  std::vector<Batch> batches(1);
  Batch& batch = batches[0];
  shape_criteo_batch(std::ssize(values) / std::ssize(columns_), batch);
  for (int64_t row = 0; row < batch.rows; ++row) {
    const auto refuse = [&](int64_t column, const char* wanted) {
      throw DataError("row {}: column {}: the value is not {}. Give one, or leave it missing.",
                      first_row + row, columns_[column], wanted);
    };
    const CellValue* cells = &values[row * columns_.size()];
    for (int64_t i = 0; i < kCriteoDense; ++i) {
      const std::optional<double> count = criteo_count(cells[i]);
      if (!count) refuse(i, "a number");
      batch.dense[row * kCriteoDense + i] = dense_value(*count, offset);
    }
    for (int64_t i = 0; i < kCriteoSparse; ++i) {
      const std::optional<int64_t> id = criteo_id(cells[kCriteoDense + i]);
      if (!id) refuse(kCriteoDense + i, "an integer or up to 8 hex digits");
      if (!raw_misfit.empty() && *id != kMissingId &&
          std::holds_alternative<std::string_view>(cells[kCriteoDense + i]))
        throw DataError("row {}: {}", first_row + row, raw_misfit);
      const bool is_raw = !std::holds_alternative<int64_t>(cells[kCriteoDense + i]);
      const IdValues* numbering = is_raw ? scorer_.id_values() : nullptr;
      batch.ids[i * batch.rows + row] =
          numbering != nullptr ? numbering->id_of(i, *id, unseen) : *id;
    }
  }
  watch_->map_ids(batch, first_row);
  return batches;
}

std::vector<double> ValueScorer::predict(std::span<const CellValue> values) {
  require_ranker(scorer_);
  if (values.size() % columns_.size() != 0) {
    throw DataError("There are {} values, and a row has {}. Give one for each column.",
                    format_count(std::ssize(values)), columns_.size());
  }
  if (!scorer_.manifest().bag_sizes.empty())
    throw DataError("This model was trained on expanded bags. Score files that have such bags.");
  const int64_t width = std::ssize(columns_);
  const int64_t rows = std::ssize(values) / width;
  watch_->next_source();
  std::vector<double> predictions;
  int64_t scored = 0;
  while (scored < rows) {
    std::vector<std::vector<Batch>> blocks(
        std::min(kBlocksAtOnce, ceil_div(rows - scored, Scorer::kBatchRows)));
    const auto convert = [&](int64_t i) {
      const int64_t first = scored + i * Scorer::kBatchRows;
      const auto part =
          values.subspan(first * width, std::min(Scorer::kBatchRows, rows - first) * width);
      blocks[i] = features_ ? table_batches(part, first + 1) : criteo_batches(part, first + 1);
    };
    blocks.size() == 1 ? convert(0) : run_parallel_tasks(std::ssize(blocks), convert);
    for (const std::vector<Batch>& block : blocks) {
      for (const Batch& batch : block) {
        const std::vector<float> outputs = session_.logits(batch, scored);
        for (size_t at = 0; at < outputs.size(); at += scorer_.labels().outputs())
          scorer_.labels().predict(&outputs[at], predictions);
      }
    }
  }
  return predictions;
}

}  // namespace hotrow
