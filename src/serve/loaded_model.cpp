#include "serve/loaded_model.h"

#include <arrow/table.h>
#include <omp.h>

#include <algorithm>

#include "saved/atomic_directory.h"

namespace hotrow {

LoadedModel::LoadedModel(ScoringOptions options)
    : options_(std::move(options)),
      scorer_(options_.model.value(), options_.scorer, true),
      columns_(input_columns(manifest())),
      threads_(omp_get_max_threads()) {
  free_seats_.push_back(std::make_unique<Seat>(scorer_, columns_));
}

const HeldFiles& LoadedModel::files() const {
  require_unchanged(scorer_.saved().files());
  return scorer_.saved().files();
}

LoadedModel::TakenSeat LoadedModel::take_seat() {
  omp_set_num_threads(threads_);
  const auto give_back = [this](Seat* seat) {
    const std::lock_guard lock(seating_);
    free_seats_.emplace_back(seat);
  };
  if (const std::lock_guard lock(seating_); !free_seats_.empty()) {
    Seat* seat = free_seats_.back().release();
    free_seats_.pop_back();
    return {seat, give_back};
  }
  return {new Seat(scorer_, columns_), give_back};
}

std::vector<double> LoadedModel::predict(const std::vector<TableSource>& data, Console& console) {
  console.shows_progress = options_.print_progress;
  std::vector<double> all;
  predict_rows(take_seat()->session, data, options_, console,
               [&](const auto& /*keys*/, auto predictions) {
                 all.insert(all.end(), predictions.begin(), predictions.end());
               });
  return all;
}

std::vector<double> LoadedModel::predict(const GivenRows& rows,
                                         const std::function<void(ScoringWatch&)>& inspect,
                                         bool wants_samples) {
  const TakenSeat seat = take_seat();
  if (!inspect) return seat->values.predict(rows, seat->watch);
  seat->own_watch.columns().clear();
  seat->own_watch.columns().samples_unknown_values = wants_samples;
  std::vector<double> predictions = seat->values.predict(rows, seat->own_watch);
  inspect(seat->own_watch);
  return predictions;
}

Recommender& LoadedModel::recommender_of(Seat& seat) {
  if (seat.recommender) return *seat.recommender;
  std::unique_lock lock(seating_);
  std::shared_ptr<Recommender::Items> items = items_;
  lock.unlock();
  seat.recommender.emplace(seat.session, std::move(items));
  lock.lock();
  items_ = seat.recommender->shared_items();
  return *seat.recommender;
}

void LoadedModel::with_recommender(absl::FunctionRef<void(Recommender&)> work) {
  work(recommender_of(*take_seat()));
}

void LoadedModel::prepare_for(int64_t calls) {
  std::vector<TakenSeat> seats;
  while (std::ssize(seats) < calls) {
    Seat& seat = *seats.emplace_back(take_seat());
    if (manifest().model.predicts_next_item()) {
      recommender_of(seat).find_similar(std::array<int64_t, 1>{}, 1, [](auto&&...) {});
    } else {
      seat.values.predict({1, std::vector<GivenColumn>(columns_.size())}, seat.own_watch);
    }
  }
}

std::vector<std::string> LoadedModel::take_warnings() {
  ScoringWatch all(scorer_);
  {
    const std::lock_guard lock(seating_);
    for (const auto& seat : free_seats_) {
      all.absorb(seat->watch);
      seat->watch.columns().clear();
    }
  }
  return all.warnings();
}

Metrics LoadedModel::evaluate(const std::vector<TableSource>& data,
                              const std::string& weight_column, Console& console) {
  console.shows_progress = options_.print_progress;
  ScoringOptions options = options_;
  if (!weight_column.empty()) options.weight_column = weight_column;
  if (!manifest().model.predicts_next_item())
    return evaluate_rows(take_seat()->session, data, options, console);
  return recommender_of(*take_seat())
      .evaluate(data, options.ranking_cutoff, options.skip_bad_rows, console);
}

Frame LoadedModel::recommend(RecommendOptions options, Console& console) {
  ScoringOptions scoring = options_;
  scoring.data = std::move(options.scoring.data);
  scoring.scorer.frames.merge(options.scoring.scorer.frames);
  options.scoring = std::move(scoring);
  const TakenSeat seat = take_seat();
  const std::vector<std::string> names = recommendation_columns(recommender_of(*seat), options);
  std::vector<arrow::ArrayVector> pieces(names.size());
  recommend_rows(recommender_of(*seat), options, console, [&](const ScoreFile::Keys& columns) {
    for (size_t i = 0; i < names.size(); ++i) pieces[i].push_back(columns[i]);
  });
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  for (size_t i = 0; i < names.size(); ++i)
    fields.push_back(arrow::field(
        names[i], columns.emplace_back(std::make_shared<arrow::ChunkedArray>(pieces[i]))->type()));
  return arrow::Table::Make(arrow::schema(fields), columns);
}

void LoadedModel::save(const Path& path, bool overwrite, std::string_view estimator) const {
  namespace fs = std::filesystem;
  Path directory = fs::weakly_canonical(fs::absolute(path));
  if (!directory.has_filename()) directory = directory.parent_path();
  const auto exists = [&] {
    return OptionError("{} already exists. Choose another path, or add --overwrite.",
                       path.native());
  };
  if (!is_place_for_a_model(directory))
    throw OptionError(
        "{} already exists, and is not a hotrow model or holds other files too. Choose another "
        "path.",
        path.native());
  if (!overwrite && fs::exists(directory / Manifest::kFileName)) throw exists();
  AtomicDirectory output(directory);
  for (const auto& [name, file] : files()) {
    if (name != kEstimatorFile) file.copy_to(output.partial() / name);
  }
  write_file_atomically(output.partial() / kEstimatorFile, estimator);
  if (overwrite) return output.commit();
  if (!output.commit_if_free()) throw exists();
}

std::vector<float> LoadedModel::table(int64_t number) const {
  const EmbeddingConfig& config = manifest().model.embedding;
  const FeatureConfig& feature = config.features.at(scorer_.ids().owner_of(number));
  std::vector<float> rows(feature.rows * config.dim);
  const auto [group, place] = scorer_.graph().table_named(feature.tensor_name());
  for (int64_t row = 0; row < feature.rows; ++row)
    scorer_.saved_weights().read_row(group, place, row,
                                     std::span(rows).subspan(row * config.dim, config.dim));
  require_unchanged(scorer_.saved().files());
  return rows;
}

std::map<LoadedModel::Value, int64_t> LoadedModel::vocabulary(int64_t number) const {
  const IdMap& map = scorer_.ids();
  number = map.owner_of(number);
  if (!map.has_vocabularies()) {
    throw OptionError("This model has no vocabularies. An id's row is the id modulo {}.",
                      map.table_rows().at(number));
  }
  std::map<Value, int64_t> rows;
  const std::vector<int64_t>& ids = map.vocabularies().at(number);
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (!map.texts().empty() && !map.texts()[number][i].empty()) {
      rows[map.texts()[number][i]] = IdMap::kFirstIdRow + i;
    } else if (!manifest().columns || ids[i] >= kFirstCellId) {
      rows[ids[i]] = IdMap::kFirstIdRow + i;
    }
  }
  return rows;
}

}  // namespace hotrow
