#include "features/roles.h"

#include <algorithm>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "data/table/text_list.h"
#include "features/label_columns.h"
#include "features/survey.h"

namespace hotrow {
namespace {

/// Fewer values than this may all differ by chance.
constexpr int64_t kFewestOfAnIdentifier = 32;

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool is_named_as_id(const std::string& name) {
  static const std::regex form(
      R"((_(u|uu|gu)?id|(user|item|movie|product|session)id|_code|_key|_sku|_hash|zip|zipcode|postcode|_category)(_?\d+)?_$|^_(id_|(cat_?|c)\d+_$))");
  return std::regex_search(name_parts(name), form);
}

/// The ticks in a second, if it holds seconds, or thousandths, millionths or billionths of them,
/// between 1990 and 2065.
std::optional<double> epoch_unit(const ColumnSurvey& column) {
  for (const double unit : {1.0, 1e3, 1e6, 1e9}) {
    if (column.least >= kFirstUsualSecond * unit && column.most <= kLastUsualSecond * unit)
      return unit;
  }
  return std::nullopt;
}

bool holds_epoch_times(const ColumnSurvey& column) {
  return epoch_unit(column) && is_named_as_time(column.name);
}

/// Whether the words beside `regular` values are too few to be meant as categories. `read` of its
/// words are among those values.
bool are_stray(const ColumnSurvey& column, int64_t regular, int64_t read) {
  const int64_t words = column.words - read;
  return words < regular && words <= std::max<int64_t>(2, regular / 50) &&
         column.word_counts.size() < ColumnSurvey::kMostWords;
}

bool is_mostly_times(const ColumnSurvey& column) {
  return column.times + column.dates > column.numbers();
}

bool has_lists_in_brackets(const ColumnSurvey& column) {
  return column.sure_lists > 0 && 10 * column.in_brackets >= 9 * (column.words - column.lists);
}

/// A comma, a semicolon or a space, if the column's phrases are few words in many combinations.
std::optional<char> likely_separator(const ColumnSurvey& column) {
  for (const char separator : {',', ';', ' '}) {
    std::set<std::string_view> items;
    TextList list;
    size_t phrases = 0;
    for (const std::string& phrase : column.phrases) {
      list.split(phrase, {&separator, 1});
      if (list.items().size() < 2) continue;
      ++phrases;
      for (const TextList::Item& item : list.items()) items.insert(trimmed(item.text));
    }
    if (phrases >= 20 && 2 * items.size() <= phrases) return separator;
  }
  return std::nullopt;
}

ColumnSpelling time_spelling_of(const ColumnSurvey& column) {
  ColumnSpelling spelling;
  if (column.times_as_given > 0 || column.time_format.names_column)
    spelling.time_format = column.time_format.value;
  if (column.has_ordered_dates && column.date_reader->is_settled())
    spelling.date_order = column.date_reader->orders();
  if (column.numbers() > 0 && column.times == 0)
    spelling.ticks_per_second = epoch_unit(column).value_or(1);
  return spelling;
}

ColumnSpelling spelling_of(const ColumnSurvey& column, Role role) {
  if (role == Role::kTime) return time_spelling_of(column);
  ColumnSpelling spelling;
  if (role != Role::kCategory && role != Role::kList) return spelling;
  const bool has_typed_strings =
      column.is_typed && (column.is_string || column.is_categorical || role == Role::kList);
  // Beside numbers and times, "NA" can only mean a missing one.
  const bool has_typed_words = has_typed_strings && (column.words > 0 || column.values() == 0);
  if (has_typed_words || has_lists_in_brackets(column)) {
    spelling.has_typed_words = true;
    spelling.kept_words.assign(column.missing_words.begin(), column.missing_words.end());
  }
  if (role == Role::kList && !column.list_separator.value.empty() &&
      (column.lists > 0 || column.list_separator.names_column))
    spelling.list_separator = column.list_separator.value;
  const auto is_truth = [](const auto& entry) { return truth_of(entry.first).has_value(); };
  spelling.is_boolean = role == Role::kCategory && column.words == column.values() &&
                        !column.word_counts.empty() &&
                        std::ranges::all_of(column.word_counts, is_truth);
  return spelling;
}

bool differs_in_every_row(const ColumnSurvey& column) {
  return column.values() >= kFewestOfAnIdentifier && column.distinct_share() >= 0.99;
}

class RoleChooser {
 public:
  RoleChooser(const Survey& survey, const ColumnOptions& options, bool skips_bad_rows)
      : survey_(survey), options_(options), skips_bad_rows_(skips_bad_rows) {}

  ChosenRoles choose() {
    Columns& columns = chosen_.columns;
    columns = {{},
               options_.weight,
               options_.group,
               options_.time,
               options_.missing_values,
               options_.has_default_missing_values};
    for (const std::string& name : survey_.ignored)
      leave_out(name, name.empty()                  ? "has no name"
                      : options_.predicts_next_item ? "not used by --task next_item"
                                                    : "--ignore");
    for (const ColumnSurvey& column : survey_.columns) {
      if (column.name == options_.time) columns.time_spelling = time_spelling_of(column);
      if (column.name == options_.user) columns.user = key_of(column);
      if (column.name == options_.item) columns.item = key_of(column);
      if (column.is_label || !column.is_feature || column.name == options_.weight) continue;
      const auto role = role_of(column);
      if (!role) continue;
      columns.used.push_back(
          {.name = column.name, .role = *role, .spelling = spelling_of(column, *role)});
      if (role == Role::kVector) columns.used.back().vector_size = column.vector_size;
      remark_on_spelling(column, columns.used.back());
    }
    if (!skips_bad_rows_) refuse_strays();
    require_spellings_in_use();
    if (survey_.beyond_features > 0) {
      left_out_ += fmt::format("{}{} column{} (not in --features)", left_out_.empty() ? "" : ", ",
                               survey_.beyond_features, survey_.beyond_features == 1 ? "" : "s");
    }
    for (const std::string& name : survey_.in_later_files) leave_out(name, "not in the first file");
    if (!left_out_.empty())
      chosen_.remarks.insert(chosen_.remarks.begin(),
                             fmt::format("  {:<16}{}", "left out", left_out_));
    if (columns.used.empty()) {
      throw DataError("{}: no column is left to learn from{}. Name some with --dense or --sparse.",
                      survey_.file, left_out_.empty() ? "" : ": " + left_out_);
    }
    if (options_.has_labels()) add_label_columns(survey_, options_, columns, chosen_.remarks);
    return chosen_;
  }

 private:
  std::nullopt_t leave_out(const std::string& name, const char* reason) {
    left_out_ +=
        fmt::format("{}{} ({})", left_out_.empty() ? "" : ", ", list_names({name}), reason);
    return std::nullopt;
  }

  Column key_of(const ColumnSurvey& column) const {
    if (column.is_typed && column.lists > 0 && !column.is_string) {
      throw DataError(
          "{}: column {} has lists, and an event has one user and one item. Give each event its "
          "own row.",
          survey_.file, quote(column.name));
    }
    Column key{.name = column.name, .spelling = spelling_of(column, Role::kCategory)};
    // So that strings of digits come back from `recommend` as strings.
    if (options_.predicts_next_item && column.is_typed && column.is_string)
      key.spelling.has_typed_words = true;
    return key;
  }

  std::optional<Role> category_unless_identifier(const ColumnSurvey& column) {
    return differs_in_every_row(column) ? leave_out(column.name, "differs in every row")
                                        : std::optional(Role::kCategory);
  }

  std::optional<Role> role_of(const ColumnSurvey& column) {
    if (column.name == "__metadata__")
      return leave_out(column.name, "safetensors reserves the name");
    if (column.name == options_.user || column.name == options_.item) return Role::kCategory;
    const bool may_be_vector = column.vector_size > 0 && !has_name(options_.sparse, column.name);
    if (may_be_vector &&
        (has_name(options_.dense, column.name) || 2 * column.vectors > column.words ||
         (column.vectors > 0 && column.lists > 0)))
      return Role::kVector;
    if (has_name(options_.dense, column.name))
      return is_mostly_times(column) ? Role::kTime : with_strays(column, Role::kNumber);
    if (column.list_separator.names_column) return Role::kList;
    if (has_name(options_.sparse, column.name))
      return column.lists > 0 || has_lists_in_brackets(column) ? Role::kList : Role::kCategory;
    if (column.time_format.names_column) return Role::kTime;
    if (column.name.starts_with("__index_level_") || column.name == "Unnamed: 0")
      return leave_out(column.name, "a data frame's index");
    if (column.values() == 0) {
      const bool keeps_words = column.is_typed || !options_.has_default_missing_values;
      if (keeps_words && !column.missing_words.empty()) return Role::kCategory;
      return leave_out(column.name, "empty");
    }
    if (column.is_categorical) return category_unless_identifier(column);
    if (is_mostly_times(column) && !column.is_date_order_open() &&
        are_stray(column, column.times + column.dates, column.dates))
      return Role::kTime;
    if (are_stray(column, column.numbers() + column.durations, column.durations))
      return with_strays(column, column.durations > 0 ? Role::kNumber : role_of_numbers(column));
    if (has_lists_in_brackets(column)) return Role::kList;
    if (column.lists > 0 && (100 * column.lists >= column.words || !differs_in_every_row(column)))
      return Role::kList;
    const auto role = category_unless_identifier(column);
    remark_on_words(column, role ? "a category" : "left out");
    return role;
  }

  std::optional<Role> role_of_numbers(const ColumnSurvey& column) {
    if (column.reals > column.padded_numbers)
      return holds_epoch_times(column) ? Role::kTime : Role::kNumber;
    if (holds_epoch_times(column)) return Role::kTime;
    if (column.padded_numbers > 0 || column.name == options_.group || is_named_as_id(column.name) ||
        std::max(-column.least, column.most) > 0x1p53) {
      return category_unless_identifier(column);
    }
    // Digits that were stored as strings, and not only to make room for a word such as NA.
    if (column.is_string && column.words == 0 && column.missing_words.empty() &&
        column.name != options_.time && !differs_in_every_row(column))
      return column.distinct_share() <= 0.25 ? Role::kCategory : Role::kNumberAndId;
    if (differs_in_every_row(column) && column.most - column.least < 2.0 * column.values() &&
        column.name != options_.time)
      return leave_out(column.name, "numbers the rows");
    // Codes come in ranges with wide gaps. With few values each has a bucket of its own, and with
    // few repeats none could be learned.
    const int64_t distinct = std::ssize(column.distinct);
    const bool has_gaps = distinct > 32 && column.most - column.least > 8.0 * distinct;
    return (distinct > NumberTransform::kMostBuckets || has_gaps) && column.distinct_share() <= 0.5
               ? Role::kNumberAndId
               : Role::kNumber;
  }

  std::optional<Role> with_strays(const ColumnSurvey& column, std::optional<Role> role) {
    const bool is_number = role == Role::kNumber || role == Role::kNumberAndId;
    const auto is_stray = [](const auto& entry) {
      return !truth_of(entry.first) && !duration_seconds(entry.first, false);
    };
    if (is_number && !column.word_counts.empty() &&
        std::ranges::all_of(column.word_counts, is_stray))
      with_strays_.push_back(&column);
    return role;
  }

  /// All at once, where a parse would stop at the first.
  void refuse_strays() const {
    std::vector<std::string> words, columns;
    for (const ColumnSurvey* column : with_strays_) {
      columns.push_back(column->name);
      for (const auto& [word, count] : column->word_counts) {
        if (!has_name(words, quote(word))) words.push_back(quote(word));
      }
    }
    if (words.size() < 2) return;
    const ColumnSurvey& first = *with_strays_.front();
    throw DataError(
        "{}: column {}: {} is not a number. The words among the numbers of {} are {}. Correct "
        "them, or give them to --missing_values; if a column holds categories, train with "
        "--sparse. --skip_bad_rows leaves such rows out.",
        first.first_stray_place, list_names({first.name}), quote(first.first_stray),
        list_names(columns), list_some(words, 40));
  }

  void require_spellings_in_use() const {
    const Columns& columns = chosen_.columns;
    std::set<std::string> in_use = {columns.time_spelling.time_format};
    for (const Column& column : columns.used) {
      in_use.insert(column.spelling.time_format);
      if (column.role == Role::kList) in_use.insert(column.spelling.list_separator);
    }
    for (const auto& [entries, option] :
         {std::pair{&options_.spellings.time_formats, "time_format"},
          {&options_.spellings.list_separators, "list_separator"}}) {
      for (const std::string& entry : *entries) {
        const std::string value = GivenSpelling::of({entry}, "").value;
        if (value.empty() || in_use.contains(value)) continue;
        throw OptionError(
            "--{} has {}, which fits no column of {}. Correct it, or name its column: COLUMN={}.",
            option, quote(entry), survey_.file, list_names({entry}));
      }
    }
  }

  void remark_on_spelling(const ColumnSurvey& survey, const Column& column) {
    const std::vector<std::string> words(survey.missing_words.begin(), survey.missing_words.end());
    if (column.role == Role::kCategory && survey.words > 0 && column.spelling.kept_words.empty() &&
        options_.has_default_missing_values && words.size() + (survey.empty > 0 ? 1 : 0) > 1) {
      chosen_.remarks.push_back(fmt::format(
          "Note: column {} has {}{}, which all mean a missing value. If a word is a category of "
          "its own, add --default_missing_values=false.",
          quote(column.name), survey.empty > 0 ? "empty cells and " : "", list_names(words)));
    }
    if (!column.is_dense() || column.role == Role::kTime) return;
    const auto suggest = [&](const char* what, const char* option, const char* value) {
      chosen_.remarks.push_back(
          fmt::format("Note: column {} is a number. If it holds {}, add --{} {}.",
                      quote(column.name), what, option, quote(column.name + '=' + value)));
    };
    const auto lies_within = [&](double least, double most) {
      return survey.least > least && survey.most < most;
    };
    // From 1982 to 2050.
    if (lies_within(3e4, 5.5e4) && is_named_as_time(column.name))
      suggest("a spreadsheet's dates", "time_format", "spreadsheet");
    if (lies_within(19820100, 20500100) && may_be_compact_date(survey.least) &&
        may_be_compact_date(survey.most))
      suggest("dates", "time_format", "%Y%m%d");
    if (const auto unit = epoch_unit(survey)) {
      constexpr std::array kUnits = {"s", "ms", "us", "ns"};
      suggest("times since 1970", "time_format", kUnits[std::lround(std::log10(*unit)) / 3]);
    }
    if (survey.whole_groups >= 20 && survey.lone_groups > 0 && survey.short_groups == 0)
      suggest("lists of ids", "list_separator", ",");
  }

  /// Where the words may stand for numbers or times.
  void remark_on_words(const ColumnSurvey& column, const char* outcome) {
    static const std::regex date(
        R"(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}.*|[A-Za-z]{3,9} \d{1,2}, \d{4}.*)");
    static const std::regex amount(
        R"([^A-Za-z0-9]{0,4}\d[\d.,' ]*([^A-Za-z0-9]{0,4}| [A-Za-z]{1,5}))");
    const std::string word = column.first_word.substr(0, 64);
    const auto has_unit = [](const auto& entry) {
      static const std::regex form(R"(-?[\d.,]+[A-Za-z]{1,3}|[A-Z]{3} -?[\d.,]+)");
      return std::regex_match(entry.first.substr(0, 64), form);
    };
    const char* remedy = nullptr;
    const auto separator = likely_separator(column);
    const std::string as_list = fmt::format("If it holds lists, add --list_separator {}.",
                                            quote(column.name + '=' + separator.value_or(' ')));
    if (column.is_date_order_open() && is_mostly_times(column)) {
      remedy =
          "No date shows whether its day, its month or its year comes first. Give --time_format, "
          "such as %d/%m/%Y or %m/%d/%Y.";
    } else if (column.times + column.dates > 0 || std::regex_match(word, date)) {
      remedy = "If it holds times, give --time_format, or write them as 2024-03-31 23:59:59.";
    } else if (separator) {
      remedy = as_list.c_str();
    } else if (std::regex_match(word, amount) ||
               std::ranges::all_of(column.word_counts, has_unit)) {
      remedy =
          "Write quantities as plain numbers, such as -1234.5, and lists as a|b|c or with "
          "--list_separator.";
    } else if (3 * column.numbers() >= column.words ||
               (column.numbers() > 0 && column.word_counts.size() < ColumnSurvey::kMostWords)) {
      remedy =
          "It has numbers too. If it holds quantities, give the word to --missing_values, or add "
          "--dense.";
    }
    if (remedy == nullptr) return;
    chosen_.remarks.push_back(fmt::format(
        "Note: column {} is {}, because it has words such as {} ({}). {}", quote(column.name),
        outcome, quote(column.first_word), column.first_word_place, remedy));
  }

  const Survey& survey_;
  const ColumnOptions& options_;
  bool skips_bad_rows_;
  std::vector<const ColumnSurvey*> with_strays_;
  ChosenRoles chosen_;
  std::string left_out_;
};

void require_one_role_each(const ColumnOptions& options) {
  for (const std::string& name : {options.user, options.item}) {
    if (name.empty() ||
        !(has_name(options.labels, name) || has_name(options.dense, name) || name == options.time ||
          name == options.weight || options.user == options.item))
      continue;
    throw OptionError(
        "Column {} is the --user_column or --item_column, and has another role too. Give it one.",
        quote(name));
  }
  for (const std::string& name : {options.time, options.group}) {
    if (has_name(options.labels, name))
      throw OptionError(
          "The label {} cannot be the --time_column or --group_column too. Name another column.",
          quote(name));
  }
  for (const std::string& name : options.features) {
    if (!has_name(options.labels, name) && !has_name(options.ignored, name) &&
        name != options.weight)
      continue;
    throw OptionError(
        "--features has {}, which is a label, the weight or ignored. Give it one role.",
        quote(name));
  }
  std::map<std::string, const char*> roles;
  for (const auto& [names, option] : {std::pair{options.labels, "label"},
                                      {options.dense, "dense"},
                                      {options.sparse, "sparse"},
                                      {options.ignored, "ignore"},
                                      {{options.weight}, "weight_column"}}) {
    for (const std::string& name : names) {
      const auto [earlier, is_new] = roles.emplace(name, option);
      if (is_new) continue;
      throw OptionError("Column {} is named by --{} and again by --{}. Give it one role.",
                        quote(name), earlier->second, option);
    }
  }
}

}  // namespace

ChosenRoles choose_roles(const std::vector<TableSource>& files, ColumnOptions options,
                         bool skips_bad_rows) {
  require_one_role_each(options);
  const Survey survey = survey_table(files, options, skips_bad_rows);
  // Names that differed only in case are alike now.
  require_one_role_each(options);
  for (const auto* names : {&options.dense, &options.sparse}) {
    for (const std::string& name : *names) {
      if (options.features.empty() || has_name(options.features, name)) continue;
      throw OptionError("--dense or --sparse has {}, and --features does not. Add it there too.",
                        quote(name));
    }
  }
  return RoleChooser(survey, options, skips_bad_rows).choose();
}

Columns keep_roles(Columns saved, const ColumnOptions& options) {
  const auto find = [&](const std::string& name) -> const Column* {
    const auto found = std::ranges::find(
        saved.used, lower_case(name), [](const Column& column) { return lower_case(column.name); });
    return found == saved.used.end() ? nullptr : &*found;
  };
  const auto require = [&](const std::vector<std::string>& names, const char* option,
                           const auto& fits) {
    for (const std::string& name : names) {
      if (fits(find(name))) continue;
      throw OptionError(
          "--{} has {}, which does not match the saved model{}. Leave the option out, or train a "
          "new model.",
          option, quote(name),
          &names == &options.labels ? ", which predicts " + list_names(saved.schema().labels) : "");
    }
  };
  require(options.labels, "label",
          [](const Column* column) { return column && !column->is_sparse(); });
  require(options.dense, "dense",
          [](const Column* column) { return column && column->dense_inputs() > 0; });
  require(options.sparse, "sparse", [](const Column* column) {
    return column && column->is_sparse() && !column->is_dense();
  });
  require(options.features, "features",
          [](const Column* column) { return column && column->is_sparse(); });
  std::vector<std::string> features = saved.schema().sparse;
  // A run adds these by itself: a built history, and the column that a side table is joined on.
  std::erase_if(features, [&](const std::string& name) {
    const bool is_added =
        find(name)->source == Source::kEvents || name == saved.user.name || name == saved.item.name;
    return is_added && std::ranges::count(options.features, lower_case(name), lower_case) == 0;
  });
  if (!options.features.empty() && options.features.size() != features.size())
    throw OptionError(
        "--features must name all of the saved model's features: {}. Or leave it out.",
        list_names(features));
  if (saved.has_default_missing_values && !options.has_default_missing_values) {
    throw OptionError(
        "--default_missing_values=false does not match the saved model. Leave the option out, or "
        "train a new model.");
  }
  require(options.ignored, "ignore", [](const Column* column) { return column == nullptr; });
  require({options.weight}, "weight_column",
          [](const Column* column) { return column == nullptr; });
  require({options.time, options.group}, "time_column or --group_column",
          [](const Column* column) { return column == nullptr || column->is_sparse(); });
  if (const auto labels = saved.schema().labels;
      !options.labels.empty() && options.labels.size() != labels.size())
    throw OptionError("--label must name all of the saved model's labels: {}. Or leave it out.",
                      list_names(labels));
  if (!saved.predicts_next_item()) keep_label_columns(saved, options);
  for (std::string* name : {&saved.weight, &saved.group, &saved.time}) {
    if (std::ranges::count(options.ignored, lower_case(*name), lower_case) > 0) name->clear();
  }
  if (!options.weight.empty()) saved.weight = options.weight;
  if (!options.group.empty()) saved.group = options.group;
  if (!options.time.empty() && options.time != saved.time) {
    saved.time = options.time;
    saved.time_spelling =
        find(saved.time) != nullptr ? find(saved.time)->spelling : ColumnSpelling{};
  }
  for (const std::string& word : options.missing_values) {
    if (!has_name(saved.missing_values, word)) saved.missing_values.push_back(word);
  }
  return with_spellings(std::move(saved), options.spellings);
}

std::vector<std::string> describe_roles(const Columns& columns) {
  std::vector<std::string> lines;
  const auto add = [&](const char* title, const std::string& names) {
    if (!names.empty()) lines.push_back(fmt::format("  {:<16}{}", title, names));
  };
  const Labels labels = columns.labels();
  for (int64_t i = 0; i < labels.size(); ++i) {
    const Label& label = labels[i].label;
    add("label", list_names({labels[i].name}) + labels[i].describe() +
                     (label.is_conversion ? ", a conversion after the first label" : "") +
                     (label.weight != 1 ? fmt::format(", with the weight {}", label.weight) : ""));
  }
  for (const auto& [role, title] : {std::pair{Role::kNumber, "numbers"},
                                    {Role::kNumberAndId, "numbers or ids"},
                                    {Role::kTime, "times"},
                                    {Role::kCategory, "categories"},
                                    {Role::kList, "lists"},
                                    {Role::kVector, "vectors"}}) {
    std::vector<std::string> names;
    for (const Column& column : columns.used) {
      if (column.role == role && column.history_of.empty()) names.push_back(column.name);
    }
    add(title, list_names(names, kMostColumns));
  }
  for (const auto& [source, title] :
       {std::pair{Source::kItemData, "of the item"}, {Source::kUserData, "of the user"}}) {
    std::vector<std::string> names;
    for (const Column& column : columns.used) {
      if (column.source == source) names.push_back(column.name);
    }
    add(title, list_names(names, kMostColumns));
  }
  for (const Column& column : columns.used) {
    if (column.history_of.empty() || column.history_of == column.name) continue;
    add("history", fmt::format("{}: the last {} values of {}", list_names({column.name}),
                               column.history_length, list_names({column.history_of})));
  }
  if (columns.keeps_events()) {
    add("events",
        fmt::format("user {}, item {}, in the order of {}", list_names({columns.user.name}),
                    list_names({columns.item.name}), list_names({columns.time})));
  }
  if (!columns.weight.empty()) add("weight", list_names({columns.weight}));
  if (!columns.group.empty()) add("group", list_names({columns.group}));
  return lines;
}

}  // namespace hotrow
