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

}  // namespace

ValueScorer::ValueScorer(ScoringSession& session, const std::vector<InputColumn>& columns)
    : session_(session), scorer_(session.scorer()), columns_(columns) {
  if (const auto& own = scorer_.manifest().columns) features_.emplace(*own, scorer_.events());
}

std::vector<Batch> ValueScorer::table_batches(const GivenRows& given, int64_t first, int64_t count,
                                              ScoringWatch& watch) const {
  const Columns& columns = features_->columns;
  RowBlock block{"row", std::vector<int64_t>(count)};
  std::iota(block.places.begin(), block.places.end(), first + 1);
  block.columns.resize(features_->layout.width);
  thread_local std::vector<std::vector<Cell>> spares;
  spares.resize(block.columns.size());
  for (size_t place = 0; const GivenColumn& column : given.columns) {
    for (const int64_t slot : columns_[place++].slots) {
      if (slot != features_->layout.time || !column.is_absent())
        block.columns[slot] =
            column.cells(first, count, columns, given.is_typed, std::move(spares[slot]));
    }
  }
  RawRows raw = encode_rows(block, columns, Purpose::kPrediction);
  if (!raw.bad_rows.empty()) throw DataError("{}", raw.bad_rows.begin()->second);
  std::vector<Batch> batches = batches_of(raw, block, *features_, watch);
  for (size_t slot = 0; slot < spares.size(); ++slot)
    spares[slot] = recycled(block.columns[slot].cells);
  return batches;
}

std::vector<Batch> ValueScorer::criteo_batches(const GivenRows& given, int64_t first, int64_t count,
                                               ScoringWatch& watch) const {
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
  shape_criteo_batch(count, batch);
  for (int64_t row = 0; row < batch.rows; ++row) {
    const auto refuse = [&](int64_t column, const char* wanted) {
      throw DataError("row {}: column {}: the value is not {}. Give one, or leave it missing.",
                      first + row + 1, columns_[column].name, wanted);
    };
    std::array<CellValue, kCriteoDense + kCriteoSparse> cells;
    std::ranges::transform(given.columns, cells.begin(),
                           [&](const GivenColumn& column) { return column.at(first + row); });
    for (int64_t i = 0; i < kCriteoDense; ++i) {
      const std::optional<double> number = criteo_count(cells[i]);
      if (!number) refuse(i, "a number");
      batch.dense[row * kCriteoDense + i] = dense_value(*number, offset);
    }
    for (int64_t i = 0; i < kCriteoSparse; ++i) {
      const std::optional<int64_t> id = criteo_id(cells[kCriteoDense + i]);
      if (!id) refuse(kCriteoDense + i, "an integer or up to 8 hex digits");
      if (!raw_misfit.empty() && *id != kMissingId &&
          std::holds_alternative<std::string_view>(cells[kCriteoDense + i]))
        throw DataError("row {}: {}", first + row + 1, raw_misfit);
      const bool is_raw = !std::holds_alternative<int64_t>(cells[kCriteoDense + i]);
      const IdValues* numbering = is_raw ? scorer_.id_values() : nullptr;
      batch.ids[i * batch.rows + row] =
          numbering != nullptr ? numbering->id_of(i, *id, unseen) : *id;
    }
  }
  watch.map_ids(batch, first + 1);
  return batches;
}

std::vector<double> ValueScorer::predict(const GivenRows& given, ScoringWatch& watch) {
  require_ranker(scorer_);
  if (!scorer_.manifest().bag_sizes.empty())
    throw DataError("This model was trained on expanded bags. Score files that have such bags.");
  watch.next_source();
  std::vector<double> predictions;
  int64_t scored = 0;
  while (scored < given.rows) {
    std::vector<std::vector<Batch>> blocks(std::min<int64_t>(
        omp_get_max_threads(), ceil_div(given.rows - scored, Scorer::kBatchRows)));
    const auto convert = [&](int64_t i) {
      const int64_t first = scored + i * Scorer::kBatchRows;
      const int64_t count = std::min(Scorer::kBatchRows, given.rows - first);
      blocks[i] = features_ ? table_batches(given, first, count, watch)
                            : criteo_batches(given, first, count, watch);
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
