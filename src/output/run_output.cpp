#include "output/run_output.h"

#include <sys/file.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "saving/checkpoints.h"

namespace hotrow {
namespace {

using Record = nlohmann::ordered_json;

constexpr const char* kPrevious = ".previous";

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
  const Path mark = path_of(".hotrow-" + job.broadcast(random_token(), "--output_dir"));
  if (job.is_leader()) File::create(mark).sync();
  job.barrier("--output_dir");
  std::vector<int> apart;
  for (int rank = 0; const std::string& sees :
                     job.all_gather(std::filesystem::exists(mark) ? "yes" : "", "--output_dir")) {
    if (sees.empty()) apart.push_back(rank);
    ++rank;
  }
  if (!job.is_leader()) return;
  std::filesystem::remove(mark);
  if (apart.empty()) return;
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
    lock_.emplace(File::open(*directory_));
    if (flock(lock_->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw OptionError(
          "{} is in use by another run. End that one, or choose another --output_dir.",
          directory_->native());
    }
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
        "{} is not a hotrow model alone, so --overwrite will not delete it. Move it, or choose "
        "another --output_dir.",
        model_directory().native());
  }
}

File& RunOutput::metrics_file() {
  // Not before there is something to write, so that a run that is refused leaves all as it was.
  if (!metrics_) {
    // An earlier model stays until this run's is whole, so its results do too.
    if (std::filesystem::exists(path_of(kSummaryFile))) {
      for (const std::string name : {kMetricsFile, kSummaryFile, kDetailsFile}) {
        if (!std::filesystem::exists(path_of(name)) || (resumed_bytes_ && name == kMetricsFile))
          continue;
        std::filesystem::rename(path_of(name), path_of(name + kPrevious));
      }
    }
    metrics_.emplace(File::extend(path_of(kMetricsFile), resumed_bytes_.value_or(0)));
    // An earlier run's events would pass for this one's.
    if (writes_events_ || std::filesystem::is_directory(path_of("tensorboard"))) open_events();
  }
  return *metrics_;
}

void RunOutput::open_events() {
  events_.emplace(path_of("tensorboard"), resumed_bytes_ ? steps_before_ : 0);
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

void RunOutput::write_summary(const TrainSummary& summary) {
  if (!writes_) return;
  metrics_file().sync();
  write_file_atomically(path_of(kSummaryFile), summary_to_text(summary));
  for (const std::string name : {kMetricsFile, kSummaryFile, kDetailsFile}) {
    std::filesystem::remove(path_of(name + kPrevious));
  }
  if (summary.steps > 0) std::filesystem::remove_all(path_of(Checkpoints::kEarlierName));
}

}  // namespace hotrow
