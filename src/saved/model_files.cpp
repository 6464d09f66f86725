#include "saved/model_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "base/error.h"
#include "base/one_version.h"
#include "base/text.h"
#include "data/criteo/id_values.h"
#include "saved/atomic_directory.h"
#include "saved/events_file.h"
#include "saved/ledger_file.h"
#include "saved/manifest_checksums.h"
#include "saved/statistics_file.h"
#include "saved/tensor_files.h"
#include "saved/vocabulary_files.h"

namespace hotrow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCheckpointFile = "checkpoint.json";

/// Rank 0's dense file, then each rank's rows.
std::vector<std::string> tensor_file_names(Contents contents, int ranks) {
  const char* prefix = contents == Contents::kWeights ? "" : "optimizer-";
  std::vector<std::string> names = {fmt::format("{}dense.safetensors", prefix)};
  for (int rank = 0; rank < ranks; ++rank)
    names.push_back(fmt::format("{}tables-{:05}.safetensors", prefix, rank));
  return names;
}

/// Returns the names of the files that this rank wrote.
std::vector<std::string> write_own_files(const Path& directory, const Weights& model,
                                         Stream& stream, const Job& job, Contents contents) {
  const std::vector<std::string> names = tensor_file_names(contents, job.ranks());
  const std::string& rows = names[1 + job.rank()];
  write_dense_file(directory / names.front(), model, stream, contents);
  write_table_file(directory / rows, model, stream, contents);
  return job.is_leader() ? std::vector{names.front(), rows} : std::vector{rows};
}

/// Fills in manifest.files on rank 0.
void gather_checksums(const Path& directory, const std::vector<std::string>& written, Job& job,
                      Manifest& manifest) {
  std::vector<std::string> own;
  for (const std::string& name : written) {
    const HeldFile file(directory / name);
    own.insert(own.end(), {name, std::to_string(file.text().size()), file.checksum()});
  }
  for (const std::string& packed : job.gather(pack_strings(own), "every rank's files")) {
    const std::vector<std::string> fields = unpack_strings(packed);
    for (size_t i = 0; i < fields.size(); i += 3)
      manifest.files[fields[i]] = {std::stoll(fields[i + 1]), fields[i + 2]};
  }
}

}  // namespace

Path find_model(const Path& path) {
  const Path named =
      path.filename() == Manifest::kFileName ? fs::absolute(path).parent_path() : path;
  for (const Path& directory : {named, named / "model"}) {
    if (fs::exists(directory / Manifest::kFileName)) return directory;
    if (const auto replaced = find_replaced(directory)) return *replaced;
  }
  throw DataError(
      "{}: there is no {} here or in model/{}. Give the --output_dir of a finished run.",
      path.native(), Manifest::kFileName,
      fs::is_directory(named) ? "" : ", as there is no such directory");
}

bool holds_only_a_model(const Path& directory) {
  static const std::regex tensors(
      R"(((optimizer-)?(dense|tables-\d+)|vocabularies|texts|statistics|events|id_values|id_counts)\.safetensors)");
  if (!fs::is_directory(directory)) return false;
  bool has_tensors = false;
  for (const Path& file : fs::directory_iterator(directory)) {
    if (file.filename() == Manifest::kFileName || file.filename() == kEstimatorFile) continue;
    has_tensors = std::regex_match(file.filename().native(), tensors);
    if (!has_tensors) break;
  }
  return has_tensors;
}

bool is_place_for_a_model(const Path& directory) {
  bool is_free = true;
  const auto look = [&](const Path& found) {
    try {
      is_free = holds_only_a_model(found) || (fs::is_directory(found) && fs::is_empty(found));
    } catch (const fs::filesystem_error& error) {
      throw DataError("{}: cannot be listed: {}. Choose another path.", found.native(),
                      error.code().message());
    }
  };
  try {
    if (fs::exists(directory)) read_one_version([&] { return directory; }, look);
    return is_free;
  } catch (const DataError&) {
    if (fs::exists(directory)) throw;
    return true;
  }
}

void save_model(const Path& directory, const Weights& model, Stream& stream, const IdMap& ids,
                Manifest manifest, Job& job, const SavedExtras& extras) {
  const bool is_checkpoint = !extras.training_state.empty();
  job.now_doing(is_checkpoint ? "writing a checkpoint" : "saving the model", Progress::kWriting);
  std::optional<AtomicDirectory> output;
  if (job.is_leader()) output.emplace(directory);
  const Path partial =
      directory.parent_path() /
      job.broadcast(output ? output->partial().filename() : "", "a directory to save in");

  manifest.seed = model.seed();
  manifest.model = model.config();
  manifest.weight_files = tensor_file_names(Contents::kWeights, job.ranks());
  std::vector<std::string> written =
      write_own_files(partial, model, stream, job, Contents::kWeights);
  const bool has_moments = !model.dense().moments().empty();
  if (is_checkpoint ? has_moments || model.dense().has_averages()
                    : has_moments && extras.has_optimizer_state) {
    manifest.optimizer_files = tensor_file_names(Contents::kOptimizer, job.ranks());
    for (const std::string& name :
         write_own_files(partial, model, stream, job, Contents::kOptimizer))
      written.push_back(name);
  }
  if (output && is_checkpoint) {
    written.push_back(manifest.checkpoint_file = kCheckpointFile);
    write_file_atomically(partial / kCheckpointFile, extras.training_state);
  }
  if (output && ids.has_vocabularies()) {
    for (const std::string& name : write_vocabularies(partial, ids, manifest))
      written.push_back(name);
  }
  if (output && extras.id_values) {
    written.push_back(manifest.id_values_file = IdValues::kFileName);
    extras.id_values->copy_to(partial / IdValues::kFileName);
  }
  if (output && extras.statistics != nullptr) {
    written.push_back(manifest.statistics_file = kStatisticsFile);
    write_statistics(partial / kStatisticsFile, *extras.statistics, manifest.schema);
  }
  if (output && extras.events != nullptr && manifest.columns &&
      manifest.columns->has_event_data()) {
    written.push_back(manifest.events_file = kEventsFile);
    write_event_data(partial / kEventsFile, *extras.events, *manifest.columns);
  }
  if (output && extras.ledger != nullptr) {
    written.push_back(manifest.ledger_file = kLedgerFile);
    write_ledger(partial / kLedgerFile, *extras.ledger, manifest.schema);
  }
  if (extras.add_more) extras.add_more(partial);
  gather_checksums(partial, written, job, manifest);
  if (!output) return;
  manifest.write(partial);
  output->commit();
}

StartingPoint::StartingPoint(const Path& path, int part, int parts) : path_(path) {
  if (!fs::is_regular_file(path) || path.filename() == Manifest::kFileName) {
    open_model(path, part, parts, true, UpdateState::kChecked);
  } else if (files_.emplace(path.filename(), path).first->second.tensors().tensors().empty()) {
    throw DataError("{}: the file has no tensors. Check that it is the right one.", path.native());
  }
}

StartingPoint StartingPoint::of_model(const Path& path, bool reads_rows, bool keeps_update_state) {
  StartingPoint model;
  model.open_model(path, 0, 1, reads_rows,
                   keeps_update_state ? UpdateState::kHeld : UpdateState::kUnopened);
  return model;
}

void StartingPoint::open_model(const Path& path, int part, int parts, bool reads_rows,
                               UpdateState state) {
  read_one_version(
      [&] { return find_model(path); },
      [&](const Path& directory) {
        path_ = directory;
        files_.clear();
        const HeldFile file(directory / Manifest::kFileName);
        files_.emplace(Manifest::kFileName, file);
        manifest_ = Manifest::parse(file.text(), file.path());
        for (const auto& [name, entry] : manifest_->files) {
          // A model may be deployed without them, but a checkpoint is then damaged.
          const bool is_needed =
              !manifest_->is_update_state(name) ||
              (state == UpdateState::kChecked && !manifest_->checkpoint_file.empty());
          if (is_needed || (state != UpdateState::kUnopened && fs::exists(directory / name)))
            files_.emplace(name, directory / name);
        }
        if (fs::exists(directory / kEstimatorFile))
          files_.emplace(kEstimatorFile, directory / kEstimatorFile);
      });
  for (int number = 0; const auto& [name, entry] : manifest_->files) {
    const bool is_own = number++ % parts == part;
    if (!files_.contains(name)) continue;
    HeldFile& file = files_.at(name);
    if (state == UpdateState::kHeld && manifest_->is_update_state(name)) {
      file.expect(std::ssize(file.text()), entry.xxh3, false);
      continue;
    }
    const bool has_rows = name.starts_with("tables-") || name == manifest_->id_values_file;
    file.expect(entry.bytes, entry.xxh3, is_own && (reads_rows || !has_rows));
  }
  for (auto& [name, file] : files_) {
    if (!manifest_->files.contains(name))
      file.expect(std::ssize(file.text()), file.checksum(), false);
  }

  const HeldFile& own = files_.at(Manifest::kFileName);
  auto edited = edited_keys(own.text());
  shows_edits_ = edited.has_value();
  if (!edited || edited->empty()) return;
  std::ranges::transform(*edited, edited->begin(), quote);
  edits_ = fmt::format("{} was edited after it was saved, in {}.", own.path().native(),
                       list_some(*edited, 5));
}

std::string StartingPoint::checksum() const {
  // A manifest holds the checksums of all its files.
  return (manifest_ ? files_.at(Manifest::kFileName) : files_.begin()->second).checksum();
}

std::optional<IdMap> StartingPoint::vocabularies() const {
  if (!manifest_ || manifest_->vocabulary_file.empty()) return std::nullopt;
  return manifest_->model.embedding.sharing_tables(read_vocabularies(files_, *manifest_));
}

std::optional<IdLedger> StartingPoint::ledger(const Schema& schema) const {
  if (!manifest_ || !files_.contains(manifest_->ledger_file)) return std::nullopt;
  return read_ledger(files_.at(manifest_->ledger_file).tensors(), schema);
}

bool StartingPoint::has_optimizer_state() const {
  return manifest_ && !manifest_->optimizer_files.empty() &&
         std::ranges::all_of(manifest_->optimizer_files,
                             [&](const std::string& name) { return files_.contains(name); });
}

EventData StartingPoint::event_data(const Columns* columns) const {
  if (!manifest_ || !manifest_->columns || !manifest_->columns->has_event_data()) return {};
  if (!manifest_->events_file.empty())
    return read_event_data(files_.at(manifest_->events_file).tensors(),
                           columns != nullptr ? *columns : *manifest_->columns);
  throw DataError(
      "{}: it has the weights of one epoch, without the model's histories, user features and item "
      "features. Give the run's model, or a checkpoint.",
      path_.native());
}

std::optional<IdStatistics> StartingPoint::statistics() const {
  if (!manifest_ || manifest_->statistics_file.empty()) return std::nullopt;
  const HeldFile& file = files_.at(manifest_->statistics_file);
  IdStatistics all = read_statistics(file.tensors(), manifest_->schema, manifest_->model.labels);
  if (std::ssize(manifest_->schema.dense) + all.plan.inputs() == manifest_->model.dense_features)
    return all;
  throw DataError("{}: it does not give the manifest's statistic_inputs. Copy the model again.",
                  file.path().native());
}

void StartingPoint::load_into_member(Weights& model, Stream& stream, int64_t member) const {
  std::set<std::string> loaded;
  for (const std::string& name : manifest_->weight_files)
    load_tensor_file(files_.at(name).tensors(), model, stream, Contents::kWeights, loaded, member);
}

std::vector<std::string> StartingPoint::load_into(Weights& model, Stream& stream) const {
  std::set<std::string> loaded;
  if (!manifest_) {
    load_tensor_file(files_.begin()->second.tensors(), model, stream, Contents::kWeights, loaded);
  } else {
    for (const std::string& name : manifest_->weight_files) {
      load_tensor_file(files_.at(name).tensors(), model, stream, Contents::kWeights, loaded);
    }
  }
  require_unchanged(files_);
  std::vector<std::string> missing;
  for (const Parameter& tensor : model.dense().tensors()) missing.push_back(tensor.name);
  for (const TableGroup& group : model.graph().groups()) {
    for (const Table& table : group.tables) missing.push_back(table.tensor_name);
  }
  std::erase_if(missing, [&](const std::string& name) { return loaded.contains(name); });
  if (manifest_ && !missing.empty()) {
    throw DataError("{}: the model lacks tensor {}. Copy it again.", path_.native(), missing[0]);
  }
  return missing;
}

void StartingPoint::load_optimizer_into(Weights& model, Stream& stream) const {
  std::set<std::string> loaded;
  for (const std::string& name : manifest_->optimizer_files)
    load_tensor_file(files_.at(name).tensors(), model, stream, Contents::kOptimizer, loaded);
  require_unchanged(files_);
}

void copy_model_files(const StartingPoint& model, const Path& directory, const Job& job) {
  make_directory(directory);
  for (int number = 0; const auto& [name, file] : model.files()) {
    if (number++ % job.ranks() == job.rank()) file.copy_to(directory / name);
  }
  File::open(directory).sync();
}

void copy_model(const StartingPoint& model, const Path& directory, Job& job) {
  constexpr const char* kAwaited = "the copy of a model";
  std::optional<AtomicDirectory> copy;
  if (job.is_leader()) copy.emplace(directory);
  const std::string partial = job.broadcast(copy ? copy->partial().filename() : "", kAwaited);
  copy_model_files(model, directory.parent_path() / partial, job);
  job.barrier(kAwaited);
  if (copy) copy->commit();
  job.barrier(kAwaited);
}

}  // namespace hotrow
