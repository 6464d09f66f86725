#include "task/inference.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "data/table/table_file.h"

namespace hotrow {
namespace {

class LabelChooser {
 public:
  LabelChooser(const LabelSurvey& survey, const LabelWords& positive, LabelHint hint)
      : survey_(survey), hint_(hint) {
    for (const auto& [word, entry] : survey.words) words_.push_back(word);
    std::ranges::stable_sort(words_, std::greater(),
                             [&](const std::string& word) { return count_of(word); });
    for (const std::string& word : positive) {
      if (words_.size() > 1 && (word == words_[0] || word == words_[1])) positive_ = word;
    }
  }

  LabelChoice choose(std::optional<TaskKind> given) const {
    if (words_.empty()) throw refusal("Training needs rows that have it.");
    const TaskKind kind = given ? *given : infer();
    if (kind == TaskKind::kBinary) return {binary(given.has_value())};
    if (kind == TaskKind::kMulticlass) return multiclass();
    return {{.kind = kind}, given ? "" : note_on_regression()};
  }

 private:
  int64_t count_of(const std::string& word) const { return survey_.words.at(word).count; }
  /// The rows beyond the two commonest values.
  int64_t others() const { return survey_.values - count_of(words_[0]) - count_of(words_[1]); }
  bool are_numbers() const { return survey_.numbers >= survey_.values - survey_.values / 10; }
  bool is_within_zero_and_one() const {
    return survey_.fractions > 0 && survey_.least >= 0 && survey_.most <= 1;
  }
  bool has_truths() const {
    const auto is_truth = [](const std::string& word) { return truth_of(word).has_value(); };
    return is_truth(words_[0]) && std::ranges::count_if(words_, is_truth) > 1;
  }

  DataError refusal(const std::string& cause) const {
    return DataError("{} has {}{}. {}", survey_.place, words_.empty() ? "no values" : "the values ",
                     list_names(words_, 5), cause);
  }

  /// Whether any values beyond the two commonest look like mistakes.
  bool has_two_values() const {
    if (words_.size() == 2 || !positive_.empty()) return true;
    const bool is_yes_or_no = has_truths() || words_[0] == "yes" || words_[0] == "no";
    // A word such as "unknown" among zeros and ones is no class, however common it is.
    if (has_truths() && !are_numbers() && truth_of(words_[1])) return true;
    const bool is_for_classes = hint_ == LabelHint::kClasses;
    const int64_t most = std::max<int64_t>(
        is_for_classes ? 0 : 2, survey_.values / (is_yes_or_no && !is_for_classes ? 10 : 50));
    // Amounts that are mostly 0 have no second value that stands out.
    return others() <= most &&
           (others() <= 2 || words_.size() == 3 || others() < count_of(words_[1]));
  }

  /// The rows whose value passes `test`, as a share of those whose value was kept.
  double share_of(const auto& test) const {
    int64_t all = 0, passed = 0;
    for (const auto& [word, entry] : survey_.words) {
      all += entry.count;
      passed += test(word) ? entry.count : 0;
    }
    return 1.0 * passed / all;
  }

  /// "$1,047.00", "12%" or "5,5" are hardly classes, and nor are numbers with "-" for 0.
  void refuse_formatted_numbers() const {
    constexpr int kFewestValues = 8;
    const auto is_amount = [](const std::string& word) {
      const size_t digit = word.find_first_of("0123456789");
      const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
      // Ranges such as 18-24, dates and times can be classes.
      return digit != std::string::npos && word.size() - digit < 24 && digit <= 4 &&
             std::ranges::none_of(word, is_letter) &&
             word.find_first_of("-/:", digit) == std::string::npos;
    };
    const auto is_plain = [](const std::string& word) { return read_cell(word, {}).is_number(); };
    const auto odd = std::ranges::find_if_not(words_, is_plain);
    if (std::ranges::count_if(words_, is_amount) < kFewestValues || odd == words_.end() ||
        share_of([&](const std::string& word) { return word == *odd || is_amount(word); }) < 0.9)
      return;
    throw refusal(fmt::format(
        "Those look like quantities, but {} is not a plain number. Write them as 1234.5, without "
        "units or signs such as $ and %. If they are classes, add --task multiclass.",
        quote(*odd)));
  }

  TaskKind infer() const {
    if (hint_ == LabelHint::kNumbers) return TaskKind::kRegression;
    if (words_.size() < 2 || has_two_values()) return TaskKind::kBinary;
    if (!are_numbers()) {
      if (hint_ == LabelHint::kNone) refuse_formatted_numbers();
      return TaskKind::kMulticlass;
    }
    if (is_within_zero_and_one() && truth_of(words_[0]) && truth_of(words_[1]) &&
        hint_ == LabelHint::kNone)
      return TaskKind::kBinary;
    if (hint_ == LabelHint::kNone) return TaskKind::kRegression;
    if (survey_.fractions == 0) return TaskKind::kMulticlass;
    throw refusal("Those are not classes. Use a Regressor, or --task binary for soft labels.");
  }

  Label binary(bool is_given) const {
    const auto is_probability = [](const std::string& word) {
      const double number = read_cell(word, {}).number;
      return number >= 0 && number <= 1;
    };
    // A few values that are no probabilities are then refused by their rows.
    const bool has_many_probabilities =
        words_.size() > 2 && !has_two_values() && share_of(is_probability) >= 0.9;
    if (survey_.fractions > 0 && positive_.empty() &&
        (has_many_probabilities || (is_given && is_within_zero_and_one())))
      return {.is_soft = true};
    if (words_.size() < 2) {
      throw refusal(
          "Training needs at least two different values. An empty cell counts as not known, so if "
          "it means no, fill it with 0.");
    }
    // Any beyond the two commonest are bad rows, unless they are many.
    if (others() > std::max<int64_t>(2, survey_.values / 10)) {
      throw refusal(
          "A binary label has two: make it 0 or 1, or leave it empty where it is not known. For "
          "other labels, give --task.");
    }
    if (!positive_.empty()) return {.words = {words_[positive_ == words_[0] ? 1 : 0], positive_}};
    if (has_truths()) return {};
    throw refusal(
        "Say which of them is the positive one with --positive_label, or give another --task.");
  }

  LabelChoice multiclass() const {
    if (words_.size() < 2) throw refusal("Training needs at least two different values.");
    if (std::ssize(words_) > Label::kMostClasses) {
      throw DataError(
          "{} has more than {} classes, which is the limit. Merge the rare ones, or for numbers "
          "use --task regression. The first beyond the limit is at {}.",
          survey_.place, format_count(Label::kMostClasses), survey_.last_word_place);
    }
    LabelChoice choice{{.kind = TaskKind::kMulticlass}};
    for (const auto& [word, entry] : survey_.words) {
      choice.label.words.push_back(entry.spelling);
      if (!entry.has_other_spellings) continue;
      choice.note = fmt::format("has {} in several letter cases, which count as one class.",
                                quote(entry.spelling));
    }
    if (survey_.numbers == survey_.values) {
      std::ranges::sort(choice.label.words, {},
                        [](const std::string& word) { return read_cell(word, {}).number; });
    }
    return choice;
  }

  std::string note_on_regression() const {
    constexpr size_t kFewValues = 20;
    if (hint_ != LabelHint::kNone) return "";
    if (survey_.fractions == 0 && words_.size() <= kFewValues) {
      return fmt::format(
          "has {} whole numbers, which are taken for quantities. If they are classes, add --task "
          "multiclass{}.",
          words_.size(), survey_.least < 0 ? "" : "; for counts there is --task poisson");
    }
    if (is_within_zero_and_one())
      return "lies between 0 and 1. If it holds probabilities, add --task binary.";
    if (survey_.least == 0 && words_[0] == "0" && 2 * count_of("0") > survey_.values)
      return "is mostly 0 and never negative. --task tweedie usually suits such amounts better.";
    return "";
  }

  const LabelSurvey& survey_;
  LabelHint hint_;
  LabelWords words_;  ///< The commonest first.
  std::string positive_;
};

}  // namespace

LabelChoice choose_label(const LabelSurvey& survey, std::optional<TaskKind> given,
                         const LabelWords& positive, LabelHint hint) {
  return LabelChooser(survey, positive, hint).choose(given);
}

bool is_positive_word(const Label& label, const std::string& word) {
  if (label.kind != TaskKind::kBinary) return false;
  return label.words.empty() ? truth_of(word) == 1 : label.words[1] == word;
}

}  // namespace hotrow
