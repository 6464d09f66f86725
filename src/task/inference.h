#pragma once

#include <map>
#include <optional>

#include "task/label.h"

// Which task a label's column calls for. docs/guides/labels.md has the rules.

namespace hotrow {

/// What a sample of a label's column holds. Empty cells count nowhere.
struct LabelSurvey {
  struct Word {
    int64_t count = 0;
    std::string spelling;  ///< As it first came.
    bool has_other_spellings = false;
  };

  std::string place;  ///< For messages: "clicks.csv: the label 'bought'".
  int64_t values = 0, numbers = 0, fractions = 0;
  double least = 0, most = 0;
  /// By label_word(), up to one more than Label::kMostClasses.
  std::map<std::string, Word> words;
  std::string last_word_place;  ///< Where that last one came, if it did.
};

/// Python's estimators know what kind of label they are for.
enum class LabelHint { kNone, kClasses, kNumbers };

struct LabelChoice {
  Label label;
  std::string note;  ///< Where another task may have been meant.
};

/// `positive` has the words of --positive_label. Throws a DataError if the column fits no task, or
/// not the one that was `given`.
LabelChoice choose_label(const LabelSurvey& survey, std::optional<TaskKind> given,
                         const LabelWords& positive, LabelHint hint);

/// Whether --positive_label could mean this word.
bool is_positive_word(const Label& label, const std::string& word);

}  // namespace hotrow
