#include "features/label_columns.h"

#include <set>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

template <class T>
std::optional<T> value_for(const std::vector<T>& given, const char* option, size_t label,
                           size_t labels) {
  if (given.empty()) return std::nullopt;
  if (given.size() == 1 || given.size() == labels) return given[label % given.size()];
  throw OptionError(
      "--{} has {} values, and there {}. Give one for all, or one for each in the order of "
      "--label.",
      option, given.size(), labels == 1 ? "is 1 label" : fmt::format("are {} labels", labels));
}

LabelWords positive_words(const ColumnOptions& options) {
  LabelWords words;
  for (const std::string& given : options.positive_labels)
    words.push_back(label_word(read_cell(given, {})));
  return words;
}

std::span<Column> last_columns(Columns& columns, size_t count) {
  return std::span(columns.used).last(count);
}

void require_sound_labels(std::span<const Column> labels, const ColumnOptions& options) {
  for (size_t i = 0; const std::string& word : positive_words(options)) {
    const std::string& given = options.positive_labels[i++];
    const auto has_it = [&](const Column& column) { return is_positive_word(column.label, word); };
    if (std::ranges::any_of(labels, has_it)) continue;
    throw OptionError(
        "--positive_label has {}, which is not the positive value of any label. Correct it, or "
        "leave it out.",
        quote(given));
  }
  if (std::ranges::all_of(labels, [](const Column& column) { return column.label.weight == 0; }))
    throw OptionError("--label_weights are all 0, so nothing would be learned. Raise one.");
}

/// A typed file has nulls for missing values, so among its words "NA" is a class like any other.
void add_typed_words(const ColumnSurvey& column, LabelWords& classes) {
  if (!column.is_typed || column.words == 0) return;
  for (const std::string& word : column.missing_words) {
    if (std::ssize(classes) < Label::kMostClasses &&
        std::ranges::count(classes, lower_case(word), lower_case) == 0)
      classes.push_back(word);
  }
}

void make_conversion(std::span<Column> labels) {
  const auto is_hard = [](const Column& column) {
    return column.label.kind == TaskKind::kBinary && !column.label.is_soft;
  };
  if (labels.size() < 2 || !is_hard(labels[0]) || !is_hard(labels[1])) {
    throw OptionError(
        "--multi_task esmm needs two binary labels first: the click, and then the conversion. Give "
        "them to --label in that order.");
  }
  labels[1].label.is_conversion = true;
}

}  // namespace

void add_label_columns(const Survey& survey, const ColumnOptions& options, Columns& columns,
                       std::vector<std::string>& remarks) {
  const size_t count = options.labels.size();
  for (size_t i = 0; i < count; ++i) {
    const std::string& name = options.labels[i];
    const ColumnSurvey& column = *std::ranges::find(survey.columns, name, &ColumnSurvey::name);
    const LabelSurvey values{fmt::format("{}: the label {}", survey.file, quote(name)),
                             column.values(),
                             column.numbers(),
                             column.reals - column.padded_numbers,
                             column.least,
                             column.most,
                             column.label.words,
                             column.label.last_word_place};
    auto [label, note] = choose_label(values, value_for(options.tasks, "task", i, count),
                                      positive_words(options), options.label_hint);
    label.weight = value_for(options.label_weights, "label_weights", i, count).value_or(1);
    if (label.kind == TaskKind::kMulticlass) add_typed_words(column, label.words);
    if (!note.empty()) remarks.push_back(fmt::format("Note: the label {} {}", quote(name), note));
    columns.used.push_back({.name = name, .role = Role::kLabel, .label = std::move(label)});
  }
  require_sound_labels(last_columns(columns, count), options);
  if (options.has_conversion) make_conversion(last_columns(columns, count));
  for (std::set<std::string> seen; const std::string& name : columns.labels().prediction_names()) {
    if (seen.insert(name).second) continue;
    throw DataError("{}: two labels would be predicted as {}. Rename one of their columns.",
                    survey.file, quote(name));
  }
}

void keep_label_columns(Columns& saved, const ColumnOptions& options) {
  const std::span<Column> labels = last_columns(saved, saved.schema().labels.size());
  for (size_t place = 0; Column & column : labels) {
    // --label may name them in another order.
    const auto named = std::ranges::find(options.labels, lower_case(column.name), lower_case);
    const size_t i = named == options.labels.end() ? place : named - options.labels.begin();
    ++place;
    Label& label = column.label;
    label.weight =
        value_for(options.label_weights, "label_weights", i, labels.size()).value_or(label.weight);
    if (value_for(options.tasks, "task", i, labels.size()).value_or(label.kind) == label.kind)
      continue;
    throw OptionError(
        "--task differs from the saved model's, where {} is {}. Leave the option out, or train a "
        "new model.",
        quote(column.name), names_of(label.kind).at(static_cast<size_t>(label.kind)));
  }
  require_sound_labels(labels, options);
}

}  // namespace hotrow
