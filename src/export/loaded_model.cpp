#include "export/loaded_model.h"

#include <omp.h>

#include <algorithm>

#include "saving/atomic_directory.h"

namespace hotrow {

LoadedModel::LoadedModel(ScoringOptions options)
    : options_(std::move(options)),
      scorer_(options_.model.value(), options_.device, options_.memory),
      threads_(omp_get_max_threads()),
      files_(detached(scorer_.take_files())),
      weights_(files_, manifest()) {}

const HeldFiles& LoadedModel::files() const {
  require_unchanged(files_);
  return files_;
}

std::unique_lock<std::mutex> LoadedModel::take_turn() {
  omp_set_num_threads(threads_);
  return std::unique_lock(scoring_);
}

std::vector<double> LoadedModel::predict(const std::vector<TableSource>& data, Console& console) {
  const auto turn = take_turn();
  console.shows_progress = options_.print_progress;
  std::vector<double> all;
  predict_rows(scorer_, data, options_, console, [&](const auto& /*keys*/, auto probabilities) {
    all.insert(all.end(), probabilities.begin(), probabilities.end());
  });
  return all;
}

std::vector<double> LoadedModel::predict(std::span<const CellValue> values) {
  const auto turn = take_turn();
  return values_.predict(values);
}

std::vector<std::string> LoadedModel::take_warnings() {
  const auto turn = take_turn();
  return values_.take_warnings();
}

Metrics LoadedModel::evaluate(const std::vector<TableSource>& data,
                              const std::string& weight_column, Console& console) {
  const auto turn = take_turn();
  console.shows_progress = options_.print_progress;
  ScoringOptions options = options_;
  if (!weight_column.empty()) options.weight_column = weight_column;
  return evaluate_rows(scorer_, data, options, console);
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
    throw OptionError("{} is there, and is not a hotrow model alone. Choose another path.",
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
  std::vector<float> rows(config.tables.at(number).rows * config.dim);
  auto* next = reinterpret_cast<std::byte*>(rows.data());
  require_unchanged(files_);
  weights_.write_table(number, [&](auto block) { next = std::ranges::copy(block, next).out; });
  return rows;
}

std::map<LoadedModel::Value, int64_t> LoadedModel::vocabulary(int64_t number) const {
  const IdMap& map = scorer_.ids();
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
