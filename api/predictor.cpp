#include "hotrow/predictor.h"

#include <deque>
#include <ostream>

#include "base/forks.h"
#include "base/text.h"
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

ScoringOptions options_for(const Path& model, const std::vector<std::string>& arguments) {
  ScoringOptions options{.model = model};
  OptionTable table;
  add_scorer_options(table, options.scorer);
  SilentConsole silent;
  parse_arguments({}, table, arguments, silent.console);
  return options;
}

CellValue cell_value(const Predictor::Value& value) {
  return std::visit([](auto own) { return CellValue(own); }, value);
}

GivenRows given_rows(const std::vector<InputColumn>& inputs, const Predictor::Context& context,
                     std::span<const Predictor::Value> values) {
  GivenRows given{.columns = std::vector<GivenColumn>(inputs.size())};
  for (const auto& [name, value] : context) {
    const size_t place = std::ranges::find(inputs, name, &InputColumn::name) - inputs.begin();
    if (place == inputs.size() || given.columns[place].is_context)
      throw DataError("The context has {}, which is not one of columns(), or has it twice.",
                      quote(name));
    given.columns[place] = {.values = {cell_value(value)}, .is_context = true};
  }
  const size_t width = inputs.size() - context.size();
  if (width == 0 || values.size() % width != 0) {
    throw DataError("There are {} values, and a row has {}. Give one for each column{}.",
                    format_count(std::ssize(values)), width,
                    context.empty() ? "" : " that is not in the context, and leave at least one");
  }
  given.rows = static_cast<int64_t>(values.size() / width);
  for (size_t first = 0; GivenColumn & column : given.columns) {
    if (column.is_context) continue;
    column.values.reserve(given.rows);
    for (size_t at = first++; at < values.size(); at += width)
      column.values.push_back(cell_value(values[at]));
  }
  for (GivenColumn& column : given.columns) {
    if (std::ranges::all_of(column.values,
                            [](const CellValue& value) { return value.index() == 0; }))
      column = {};
  }
  return given;
}

std::vector<std::string> names_of(const std::vector<InputColumn>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &InputColumn::name);
  return names;
}

}  // namespace

struct Predictor::State : LoadedModel {
  using LoadedModel::LoadedModel;

  const std::vector<std::string> column_names = names_of(columns());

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
  return state_->column_names;
}

const std::vector<std::string>& Predictor::labels() const {
  return state_->manifest().schema.labels;
}

const std::vector<std::string>& Predictor::outputs() const {
  return state_->outputs;
}

std::vector<double> Predictor::predict(std::span<const Value> rows) {
  return predict({}, rows);
}

std::vector<double> Predictor::predict(const Context& context, std::span<const Value> rows) {
  const KeptThreadCount kept;
  return state_->predict(given_rows(state_->columns(), context, rows));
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
