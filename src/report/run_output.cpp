#include "report/run_output.h"

#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>

#include "saved/atomic_directory.h"
#include "saved/checkpoints.h"

namespace hotrow {
namespace {

using Record = nlohmann::ordered_json;

constexpr const char* kPrevious = ".previous";
constexpr const char* kEventFolder = "tensorboard";
constexpr const char* kRunLock = ".lock";
/// What only the run that holds the lock writes, in its directory and among its checkpoints.
constexpr const char* kNamesOfARun =
    R"(model|unfinished-model|best|step-\d+|checkpoints\.previous|\.hotrow|)"
    R"((metrics\.jsonl|summary\.json|run_details\.json)(\.previous)?)";

/// A line's figures, by names such as "val/labels/bought/auroc". Its counts are left out.
std::map<std::string, double> scalars_of(const Record& line) {
  std::map<std::string, double> scalars;
  const Record flat = line.flatten();
  for (const auto& [path, value] : flat.items()) {
    if (value.is_number_float() && path != "/epoch")
      scalars[line["split"].get<std::string>() + path] = value;
  }
  return scalars;
}

}  // namespace

RunOutput::RunOutput(const OutputOptions& options, const std::vector<std::string>& extra_files,
                     Job& job, std::optional<int64_t> metrics_bytes, int64_t steps_before)
    : directory_(options.directory),
      writes_(directory_ && job.is_leader()),
      resumed_bytes_(metrics_bytes),
      writes_events_(options.tensorboard),
      steps_before_(steps_before) {
  if (job.is_leader()) check_directory(options, extra_files);
  if (directory_ && !job.is_alone()) require_shared_directory(job);
}

void RunOutput::require_shared_directory(Job& job) const {
  std::optional<PartialDirectory> made;
  if (job.is_leader()) make_directory(made.emplace(path_of(".hotrow")).path());
  const Path mark = path_of(job.broadcast(made ? made->path().filename() : "", "--output_dir"));
  std::vector<int> apart;
  for (int rank = 0; const std::string& sees :
                     job.all_gather(std::filesystem::exists(mark) ? "yes" : "", "--output_dir")) {
    if (sees.empty()) apart.push_back(rank);
    ++rank;
  }
  if (!job.is_leader() || apart.empty()) return;
  throw OptionError(
      "{} on rank 0 is not the --output_dir of {}. Every rank saves its own rows, so use a "
      "directory that all hosts share.",
      directory_->native(), list_ranks(apart));
}

void RunOutput::check_directory(const OutputOptions& options, std::vector<std::string> names) {
  if (directory_) {
    std::error_code error;
    std::filesystem::create_directories(*directory_, error);
    if (error) {
      throw DataError("{}: cannot create this directory: {}. Choose another --output_dir.",
                      directory_->native(), error.message());
    }
    // A file system without locks leaves this unchecked.
    lock_ = LockFile::try_take(path_of(kRunLock));
    if (!lock_) {
      throw OptionError(
          "{} is in use by another run. End that one, or choose another --output_dir.",
          directory_->native());
    }
    for (const char* folder : {".", Checkpoints::kDirectoryName})
      remove_leftovers(path_of(folder), kNamesOfARun);
    // A run that was killed before its first checkpoint leaves a log, which --resume starts anew.
    if (options.resume) names.clear();
    if (!options.resume) names.insert(names.end(), {kMetricsFile, Checkpoints::kDirectoryName});
    names.insert(names.begin(), {"model", kSummaryFile});
  }
  if (!names.empty()) File::temporary(directory_.value_or("."));

  for (const std::string& name : names) {
    if (options.overwrite || resumed_bytes_ || !std::filesystem::exists(path_of(name))) continue;
    throw OptionError(
        "{} already exists. Choose another --output_dir, or add {}--overwrite.",
        path_of(name).native(),
        std::filesystem::exists(path_of(Checkpoints::kDirectoryName)) && !options.resume
            ? "--resume or "
            : "");
  }
  if (directory_ && options.save_model && std::filesystem::exists(model_directory()) &&
      !holds_only_a_model(model_directory())) {
    throw OptionError(
        "{} is not a hotrow model, or holds other files too, so --overwrite will not delete it. "
        "Move it, or choose another --output_dir.",
        model_directory().native());
  }
}

File& RunOutput::metrics_file() {
  // Not before there is something to write, so that a run that is refused leaves all as it was.
  if (!metrics_) start_log();
  return *metrics_;
}

void RunOutput::start_log() {
  namespace fs = std::filesystem;
  const Path log = path_of(kMetricsFile);
  // An earlier model stays until this run's is whole, so its results do too.
  if (fs::exists(path_of(kSummaryFile))) {
    if (!resumed_bytes_ && fs::exists(log))
      write_file_atomically(log.native() + kPrevious, MappedFile(File::open(log)).text());
    for (const std::string name : {kSummaryFile, kDetailsFile}) {
      if (fs::exists(path_of(name))) fs::rename(path_of(name), path_of(name + kPrevious));
    }
  }
  fs::remove(path_of(kDetailsFile));
  // Last, and as a new file, by which a report can tell that the other two are another run's.
  write_file_atomically(log, resumed_log());
  metrics_.emplace(File::extend(log, std::numeric_limits<int64_t>::max()));
  // An earlier run's events would pass for this one's.
  if (writes_events_ || fs::is_directory(path_of(kEventFolder))) open_events();
}

/// The whole lines that the log has of the steps before the checkpoint.
std::string RunOutput::resumed_log() const {
  std::string kept;
  std::ifstream log(path_of(kMetricsFile));
  int64_t bytes = 0;
  for (std::string text; std::getline(log, text);) {
    bytes += std::ssize(text) + 1;
    if (bytes > resumed_bytes_.value_or(0)) break;
    const Record line = Record::parse(text, nullptr, false);
    if (line.contains("step") && line["step"] <= steps_before_) kept += text + "\n";
  }
  return kept;
}

void RunOutput::open_events() {
  events_.emplace(path_of(kEventFolder), resumed_bytes_ ? steps_before_ : 0);
  // TensorBoard drops whole steps, and a checkpoint may lie between two lines of one.
  std::ifstream kept(path_of(kMetricsFile));
  for (std::string text; std::getline(kept, text);) {
    const Record line = Record::parse(text, nullptr, false);
    if (line.contains("step") && line["step"] == steps_before_)
      events_->add(steps_before_, scalars_of(line));
  }
}

void RunOutput::append(const Record& line) {
  metrics_file().append(line.dump() + "\n");
  if (events_) events_->add(line["step"], scalars_of(line));
}

void RunOutput::write_details(const std::string& text) {
  metrics_file();
  write_file_atomically(path_of(kDetailsFile), text);
}

void RunOutput::log(const Position& position, const TrainingRecord& record) {
  if (writes_) append(training_line(position, record));
}

void RunOutput::log(const Position& position, const std::string& split, const Metrics& metrics,
                    const Worth& worth) {
  if (writes_) append(evaluation_line(position, split, metrics, worth));
}

int64_t RunOutput::settle_metrics() {
  if (!writes_) return 0;
  metrics_file().sync();
  return metrics_file().size();
}

void RunOutput::write_summary(const TrainSummary& summary, const Labels& labels) {
  if (!writes_) return;
  metrics_file().sync();
  write_file_atomically(path_of(kSummaryFile), summary_to_text(summary, labels));
  for (const std::string name : {kMetricsFile, kSummaryFile, kDetailsFile}) {
    std::filesystem::remove(path_of(name + kPrevious));
  }
  if (summary.steps > 0) remove_whole_directory(path_of(Checkpoints::kEarlierName));
}

}  // namespace hotrow
