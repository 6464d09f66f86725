#include "train/health/usual_values.h"

#include <numeric>

#include "base/text.h"
#include "features/drift/departures.h"
#include "train/health/shuffled_rows.h"

namespace hotrow {
namespace {

constexpr int64_t kFewestHeldOutRows = 100;

std::optional<RowSample> watch_sample(ColumnWatch& watch, const Dataset& data,
                                      const TableInputs* table, bool is_training,
                                      ColumnWatch::TextOf text_of) {
  std::optional<RowSample> sample = RowSample::draw(data, data.rows(), TableInputs::kSampledRows);
  if (!sample) return sample;
  std::vector<int64_t> rows(sample->rows());
  std::iota(rows.begin(), rows.end(), 0);
  Batch batch;
  ShuffledRows(data, *sample).read(rows, batch);
  watch.map_ids(batch, 0, text_of);
  if (table != nullptr) {
    watch.add_numbers(is_training ? table->training_sample() : table->validation_sample(),
                      RawLayout(table->columns()).width);
  }
  return sample;
}

/// By Good and Turing, about the share of fresh rows whose ids the sample lacks.
double share_seen_once(const RowSample& sample, int64_t feature) {
  absl::flat_hash_map<int64_t, int64_t> counts;
  int64_t all = 0;
  for (const int64_t id : sample.ids(feature)) {
    if (id < kFirstCellId) continue;
    ++counts[id];
    ++all;
  }
  const auto is_single = [](const auto& entry) { return entry.second == 1; };
  return 1.0 * std::ranges::count_if(counts, is_single) / std::max<int64_t>(all, 1);
}

/// Only the ids that have rows keep their texts.
std::string text_in_vocabulary(const IdMap& ids, int64_t feature, int64_t id) {
  if (ids.texts().empty()) return std::to_string(id);
  const std::vector<std::string>& texts = ids.texts()[feature];
  const int64_t place = ids.row_of(feature, id) - IdMap::kFirstIdRow;
  if (place >= 0) return texts[place].empty() ? std::to_string(id) : texts[place];
  return !texts.empty() && texts.front().empty() ? std::to_string(id) : "";
}

void note_new_transform(const NumberTransform& before, const Column& column, Console& console) {
  const NumberTransform& now = column.transform;
  if (!now.varies() || column.role == Role::kTime) return;
  if (!before.varies() && now.center != before.center) {
    return console.say(
        "Note: {} never varied in the saved model's data, so its scaling and buckets are fitted on "
        "this data.",
        quote(column.name));
  }
  console.say("The range of {} grows from [{:.9g}, {:.9g}] to [{:.9g}, {:.9g}].",
              quote(column.name), before.least, before.most, now.least, now.most);
}

}  // namespace

UsualColumns measure_usual_values(const Splits& splits, const TableInputs* table,
                                  const IdMap& ids) {
  if (!splits.train || (table == nullptr && !ids.has_vocabularies())) return {};
  const bool is_training = !splits.val || splits.val->rows() < kFewestHeldOutRows;
  const Dataset& data = is_training ? *splits.train : *splits.val;
  ColumnWatch watch(table == nullptr ? nullptr : &table->columns(), ids);
  const std::optional<RowSample> sample = watch_sample(
      watch, data, table, is_training, [](int64_t, int64_t, int64_t) { return std::string(); });
  UsualColumns columns;
  for (int64_t feature = 0; sample && feature < std::ssize(watch.tallies()); ++feature) {
    UsualValues& usual = columns[data.schema().sparse[feature]] = watch.tallies()[feature].shares();
    // The vocabularies were made from these rows, and know more of them than of any others.
    if (is_training && ids.has_vocabularies())
      usual.unknown = std::max(usual.unknown, share_seen_once(*sample, feature));
  }
  return columns;
}

void compare_with_saved(const Manifest& saved, const Splits& splits, const TableInputs* table,
                        const IdMap& ids, const std::vector<int64_t>& known_rows,
                        Console& console) {
  // Numbers are compared with the saved model's ranges, and new ids with its vocabularies.
  Columns columns = table != nullptr ? table->columns() : Columns();
  std::vector<std::string> passed_over;
  for (Column& column : columns.used) {
    const Column* twin = saved.columns->twin_of(column);
    if (twin != nullptr && twin->transform == column.transform) continue;
    if (twin != nullptr) note_new_transform(twin->transform, column, console);
    if (twin != nullptr && twin->transform.varies()) {
      column.transform = twin->transform;
    } else {
      passed_over.push_back(column.name);
    }
  }
  const Dataset* data = splits.train ? splits.train.get() : splits.val.get();
  if (data == nullptr || data->rows() == 0) return;
  ColumnWatch watch(table == nullptr ? nullptr : &columns, ids, known_rows);
  const auto text_of = [&](int64_t feature, int64_t /*row*/, int64_t id) {
    return table == nullptr ? criteo_id_text(id, saved.id_form)
                            : text_in_vocabulary(ids, feature, id);
  };
  if (!watch_sample(watch, *data, table, splits.train != nullptr, text_of)) return;
  for (const std::string& warning : find_departures(watch, data->schema(), saved.usual_values,
                                                    KnownValues(ids, known_rows), passed_over))
    console.warn(warning);
}

}  // namespace hotrow
