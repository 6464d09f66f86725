#include "saved/checkpoints.h"

#include <nlohmann/json.hpp>
#include <regex>

#include "base/error.h"
#include "saved/atomic_directory.h"

namespace hotrow {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepState, step, updates, samples, loss_sum, adam_decay1,
                                   adam_decay2, loss_scale, clean_steps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingState, step, epoch, steps_in_epoch, samples_before_epoch,
                                   loss_before_epoch, global_batch, metrics_bytes, fixed, schedule)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataDigest::Column, hash, sum, squares)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataDigest, rows, most_rows, columns)

namespace {

TrainingState read_state(const StartingPoint& model) {
  const std::string& name = model.manifest()->checkpoint_file;
  if (name.empty())
    throw DataError("{}: it is a model with no training state.", model.path().native());
  const Path path = model.path() / name;
  try {
    const auto json = nlohmann::json::parse(model.files().at(name).text());
    if (json.at("version") == TrainingState::kVersion) {
      auto state = json.get<TrainingState>();
      state.warnings = json.value("warnings", state.warnings);
      if (json.contains("options")) json["options"].get_to(state.options.emplace());
      state.data = json.value("data", state.data);
      state.best_epoch = json.value("best_epoch", "");
      return state;
    }
    throw DataError("{}: it has version {}, and this hotrow reads {}. Upgrade hotrow.",
                    path.native(), json.at("version").dump(), TrainingState::kVersion);
  } catch (const nlohmann::json::exception& error) {
    throw DataError("{}: not a valid training state: {}.", path.native(), error.what());
  }
}

Checkpoint open_checkpoint(const Path& directory, const Job& job) {
  File::open(directory / Manifest::kFileName);
  // Each rank checks some of the files, and none loads any until all are known to be whole.
  StartingPoint model(directory, job.rank(), job.ranks());
  if (!model.edits().empty()) throw DataError("{}", model.edits());
  TrainingState state = read_state(model);
  if (state.options && !model.shows_edits()) {
    throw DataError("{}: its checksums were removed after it was saved.",
                    (directory / Manifest::kFileName).native());
  }
  if (!state.best_epoch.empty()) {
    const Path best = directory / Checkpoints::kBestName;
    File::open(best / Manifest::kFileName);
    if (StartingPoint(best, job.rank(), job.ranks()).checksum() != state.best_epoch)
      throw DataError("{}: it is not the best epoch that was saved here.", best.native());
  }
  return {std::move(model), std::move(state)};
}

}  // namespace

std::map<int64_t, Path> Checkpoints::list() const {
  static const std::regex form(R"(step-(\d{1,18}))");
  std::map<int64_t, Path> found;
  if (!std::filesystem::exists(directory_)) return found;
  for (const Path& entry : std::filesystem::directory_iterator(directory_)) {
    const std::string name = entry.filename();
    if (std::smatch parts; std::regex_match(name, parts, form)) found[std::stoll(parts[1])] = entry;
  }
  return found;
}

std::optional<Checkpoint> Checkpoints::find_latest(Console& console) const {
  job_.now_doing("checking a checkpoint");
  std::vector<std::string> names;
  if (job_.is_leader()) {
    for (const auto& [step, path] : list()) names.insert(names.begin(), path.filename());
  }
  names = unpack_strings(job_.broadcast(pack_strings(names), "the list of checkpoints"));
  for (const std::string& name : names) {
    std::optional<Checkpoint> checkpoint;
    std::string damage;
    try {
      checkpoint = open_checkpoint(directory_ / name, job_);
    } catch (const DataError& error) {
      damage = error.what();
    }
    damage = std::ranges::max(job_.all_gather(damage, "a checkpoint's checksums"));
    if (damage.empty()) return checkpoint;
    console.say("Note: checkpoint {} is damaged, and is not used. {}", name, damage);
  }
  if (names.empty()) return std::nullopt;
  throw DataError(
      "{}: no checkpoint here is whole. Restore one, or start afresh with --overwrite and no "
      "--resume.",
      directory_.native());
}

Path Checkpoints::save(const Weights& model, Stream& stream, const IdMap& ids, SavedExtras extras,
                       Manifest manifest, TrainingState state, const Path& best) const {
  std::optional<StartingPoint> best_model;
  if (!best.empty())
    state.best_epoch = best_model.emplace(best, job_.rank(), job_.ranks()).checksum();
  nlohmann::json json = state;
  json["options"] = state.options.value();
  json["data"] = state.data;
  json["best_epoch"] = state.best_epoch;
  json["version"] = TrainingState::kVersion;
  if (!state.warnings.empty()) json["warnings"] = state.warnings;
  Path path = directory_ / fmt::format("step-{:09}", state.step.step);
  extras.training_state = json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  extras.add_more = [&](const Path& partial) {
    // Not links, with which one damaged file would damage every checkpoint.
    if (best_model) copy_model_files(*best_model, partial / kBestName, job_);
  };
  save_model(path, model, stream, ids, std::move(manifest), job_, extras);
  if (!job_.is_leader()) return path;
  remove_whole_directory(directory_.parent_path() / kEarlierName);
  // Any of a later step are damaged ones that --resume passed over. They stay until they are
  // redone.
  auto earlier = list();
  earlier.erase(earlier.upper_bound(state.step.step), earlier.end());
  for (; std::ssize(earlier) > kept_; earlier.erase(earlier.begin()))
    remove_whole_directory(earlier.begin()->second);
  return path;
}

void Checkpoints::set_aside() const {
  if (!job_.is_leader()) return;
  const Path best = directory_ / kBestName;
  if (list().empty()) return remove_whole_directory(best);
  const Path earlier = directory_.parent_path() / kEarlierName;
  remove_whole_directory(earlier);
  std::filesystem::create_directory(earlier);
  for (const auto& [step, path] : list()) std::filesystem::rename(path, earlier / path.filename());
  if (std::filesystem::exists(best)) std::filesystem::rename(best, earlier / kBestName);
}

}  // namespace hotrow
