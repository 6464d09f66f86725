#include "hotrow/predictor.h"

#include <omp.h>

#include <deque>
#include <ostream>

#include "base/forks.h"
#include "inputs/table_inputs.h"
#include "options/arguments.h"
#include "serve/loaded_model.h"

namespace hotrow {
namespace {

/// A library leaves the program's output alone.
struct SilentConsole {
  std::ostream nowhere{nullptr};
  Console console{nowhere, nowhere, 0};
};

/// And its number of OpenMP threads too.
struct KeptThreadCount {
  int threads = omp_get_max_threads();
  ~KeptThreadCount() { omp_set_num_threads(threads); }
};

ScoringOptions options_for(const Path& model, const std::vector<std::string>& arguments) {
  ScoringOptions options{.model = model};
  OptionTable table;
  add_scorer_options(table, options.scorer);
  SilentConsole silent;
  parse_arguments({}, table, arguments, silent.console);
  return options;
}

}  // namespace

struct Predictor::State : LoadedModel {
  using LoadedModel::LoadedModel;

  const std::vector<std::string> outputs = manifest().model.labels.prediction_names();
  ForkSafeMutex warning;
  std::deque<std::string> file_warnings;
};

Predictor::Predictor(const Path& model, const std::vector<std::string>& options) {
  const KeptThreadCount kept;
  end_openmp_teams_at_forks();
  state_ = std::make_unique<State>(options_for(model, options));
}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

const std::vector<std::string>& Predictor::columns() const {
  return state_->columns();
}

const std::vector<std::string>& Predictor::labels() const {
  return state_->manifest().schema.labels;
}

const std::vector<std::string>& Predictor::outputs() const {
  return state_->outputs;
}

std::vector<double> Predictor::predict(std::span<const Value> rows) {
  const KeptThreadCount kept;
  return state_->predict(rows);
}

std::vector<double> Predictor::predict_file(const Path& data) {
  const KeptThreadCount kept;
  SilentConsole silent;
  std::vector<double> scores = state_->predict(table_sources({data.native()}), silent.console);
  constexpr size_t kMostWarnings = 100;
  const std::lock_guard lock(state_->warning);
  for (const std::string& warning : silent.console.warnings()) {
    if (state_->file_warnings.size() == kMostWarnings) state_->file_warnings.pop_front();
    state_->file_warnings.push_back(data.native() + ": " + warning);
  }
  return scores;
}

std::vector<std::string> Predictor::take_warnings() {
  const KeptThreadCount kept;
  std::vector<std::string> warnings = state_->take_warnings();
  const std::lock_guard lock(state_->warning);
  warnings.insert(warnings.end(), state_->file_warnings.begin(), state_->file_warnings.end());
  state_->file_warnings.clear();
  return warnings;
}

}  // namespace hotrow
