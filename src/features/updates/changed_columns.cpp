#include "features/updates/changed_columns.h"

#include <absl/strings/match.h>
#include <fmt/ranges.h>
#include <algorithm>
#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

using Names = std::vector<std::string>;

bool is_among(const Names& names, const std::string& name) {
  return std::ranges::count(names, lower_case(name), lower_case) > 0;
}

bool is_left_out(const Column& column, const Columns& saved, const ColumnOptions& options) {
  if (is_among(options.ignored, column.name)) return true;
  if (!column.is_sparse()) return !options.labels.empty() && !is_among(options.labels, column.name);
  // A run adds these by itself: a built history, and the column that a side table is joined on.
  const bool is_added = column.source == Source::kEvents || column.name == saved.user.name ||
                        column.name == saved.item.name;
  return !options.features.empty() && !is_added && !is_among(options.features, column.name);
}

void require_droppable(const Column& column, const Columns& saved) {
  const Names labels = saved.schema().labels;
  const bool is_first_label = !labels.empty() && column.name == labels.front();
  const auto is_conversion = [](const Column& any) { return any.label.is_conversion; };
  const char* cause = nullptr;
  if (column.source != Source::kRow) {
    cause = "it is part of the model's histories, user features or item features";
  } else if (std::ranges::count(saved.used, column.name, &Column::history_of) > 0) {
    cause = "a history has its values";
  } else if (is_first_label && saved.keeps_events()) {
    cause = "it decides which rows are in the histories";
  } else if (column.label.is_conversion ||
             (is_first_label && std::ranges::any_of(saved.used, is_conversion))) {
    cause = "--multi_task esmm ties it to another label";
  }
  if (cause == nullptr) return;
  throw OptionError("An update cannot drop {}, since {}. Keep it, or train a new model.",
                    quote(column.name), cause);
}

/// What the options say of the columns that `kept` lacks.
ColumnOptions options_for_new(const Columns& kept, const ColumnOptions& options) {
  const Schema schema = kept.schema();
  ColumnOptions own{.missing_values = kept.missing_values,
                    .has_default_missing_values = kept.has_default_missing_values,
                    .label_hint = options.label_hint};
  std::ranges::copy(options.missing_values, std::back_inserter(own.missing_values));
  for (const auto names :
       {&ColumnOptions::features, &ColumnOptions::dense, &ColumnOptions::sparse}) {
    for (const std::string& name : options.*names) {
      if (is_among(schema.sparse, name) || is_among(schema.labels, name)) continue;
      if (names != &ColumnOptions::features) (own.*names).push_back(name);
      if (!is_among(own.features, name)) own.features.push_back(name);
    }
  }
  for (size_t i = 0; i < options.labels.size(); ++i) {
    if (is_among(schema.labels, options.labels[i]) || is_among(schema.sparse, options.labels[i]))
      continue;
    own.labels.push_back(options.labels[i]);
    if (!options.tasks.empty()) own.tasks.push_back(options.tasks[i % options.tasks.size()]);
  }
  for (const std::string& word : options.positive_labels) {
    const auto has_it = [&](const Column& column) {
      return !column.is_sparse() && is_positive_word(column.label, label_word(read_cell(word, {})));
    };
    if (!own.labels.empty() && std::ranges::none_of(kept.used, has_it))
      own.positive_labels.push_back(word);
  }
  for (const auto entries : {&SpellingOptions::time_formats, &SpellingOptions::list_separators}) {
    for (const std::string& entry : options.spellings.*entries) {
      if (is_among(own.features, entry.substr(0, entry.find('='))))
        (own.spellings.*entries).push_back(entry);
    }
  }
  own.is_for_features = own.labels.empty();
  return own;
}

void add_new_columns(ChosenRoles& changed, ColumnOptions own,
                     absl::FunctionRef<ChosenRoles(const ColumnOptions&)> choose) {
  std::vector<Column>& used = changed.columns.used;
  const Names wanted = own.features;
  // A survey needs some feature.
  if (wanted.empty())
    own.features = own.sparse = {std::ranges::find(used, Source::kRow, &Column::source)->name};
  const ChosenRoles chosen = choose(own);
  for (const std::string& name : wanted) {
    if (is_among(chosen.columns.schema().sparse, name)) continue;
    throw DataError("The new feature {} has no role:\n{}\nGive it to --dense or --sparse.",
                    quote(name), fmt::join(chosen.remarks, "\n"));
  }
  for (const Column& column : chosen.columns.used) {
    if (column.is_sparse() && wanted.empty()) continue;
    used.insert(
        column.is_sparse() ? std::ranges::find(used, Role::kLabel, &Column::role) : used.end(),
        column);
    changed.remarks.push_back(fmt::format("The update adds the {} {}.",
                                          column.is_sparse() ? "feature" : "label",
                                          quote(column.name)));
  }
  std::ranges::copy_if(chosen.remarks, std::back_inserter(changed.remarks),
                       [](const std::string& remark) { return remark.starts_with("Note:"); });
}

}  // namespace

ChosenRoles change_columns(Columns saved, const ColumnOptions& options,
                           absl::FunctionRef<ChosenRoles(const ColumnOptions&)> choose) {
  const Schema before = saved.schema();
  const auto is_named = [&](const std::string& label) { return is_among(options.labels, label); };
  // keep_roles() refuses both of these.
  if (saved.predicts_next_item() ||
      (!options.labels.empty() && std::ranges::none_of(before.labels, is_named)))
    return {std::move(saved)};
  ChosenRoles changed{saved};
  std::erase_if(changed.columns.used, [&](const Column& column) {
    if (!is_left_out(column, saved, options)) return false;
    require_droppable(column, saved);
    changed.remarks.push_back(fmt::format("The update drops the {} {}.",
                                          column.is_sparse() ? "feature" : "label",
                                          quote(column.name)));
    return true;
  });
  for (const std::string& name : options.ignored) {
    if (is_among(before.sparse, name) || is_among(before.labels, name) ||
        is_among({saved.weight, saved.time, saved.group}, name))
      continue;
    changed.remarks.push_back(fmt::format(
        "Note: --ignore has {}, which the saved model does not use. Its features are: {}.",
        quote(name), list_names(before.sparse)));
  }
  if (const Schema kept = changed.columns.schema(); kept.sparse.empty() || kept.labels.empty()) {
    throw OptionError(
        "The options leave none of the saved model's {}. Keep one, or train a new model.",
        kept.sparse.empty() ? "features" : "labels");
  }
  if (ColumnOptions own = options_for_new(changed.columns, options);
      !own.features.empty() || !own.labels.empty())
    add_new_columns(changed, std::move(own), choose);
  return changed;
}

}  // namespace hotrow
