#include "serve/export/vocabulary_csv.h"

#include "features/features.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace hotrow {
namespace {

std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == text.npos) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

class VocabularyWriter {
 public:
  VocabularyWriter(const Path& path, const ExportedModel& model) : model_(model), output_(path) {}

  void write() {
    for (const FeatureConfig& table : model_.tables()) {
      feature_ = csv_field(table.feature);
      line("missing", "", "", IdMap::kMissingRow);
      line("other", "", "", IdMap::kRareRow);
      if (const auto& columns = model_.manifest.columns) {
        write_derived_ids(*std::ranges::find(columns->used, table.feature, &Column::name));
      }
      write_cells();
      ++table_;
    }
    output_.file().append(text_);
    output_.commit();
  }

 private:
  /// All that a number can have, also those that training did not see.
  void write_derived_ids(const Column& column) {
    const NumberTransform& transform = column.transform;
    const int64_t buckets = std::ssize(transform.edges) + 1;
    for (size_t level = 0; level < transform.shifts.size(); ++level) {
      const int64_t width = int64_t{1} << transform.shifts[level];
      for (int64_t first = 0; first < buckets; first += width) {
        line("range", first == 0 ? "-inf" : fmt::to_string(transform.edges[first - 1]),
             first + width >= buckets ? "inf" : fmt::to_string(transform.edges[first + width - 1]),
             model_.row_of(table_, transform.bucket_id(first, level)));
      }
    }
    if (column.role == Role::kVector) line("present", "", "", model_.row_of(table_, kVectorId));
    if (column.role != Role::kTime) return;
    for (int hour = 0; hour < 24; ++hour) {
      line("hour", hour, "", model_.row_of(table_, calendar_ids(3600.0 * hour)[0]));
    }
    for (int weekday = 1; weekday <= 7; ++weekday) {
      const double seconds = 86400.0 * (3 + weekday);  // 5 January 1970 was a Monday.
      line("weekday", weekday, "", model_.row_of(table_, calendar_ids(seconds)[1]));
    }
  }

  void write_cells() {
    const std::vector<int64_t>& ids = model_.ids->vocabularies()[table_];
    const IdMap::Texts& texts = model_.ids->texts();
    for (int64_t i = 0; i < std::ssize(ids); ++i) {
      if (!texts.empty() && !texts[table_][i].empty()) {
        line("text", csv_field(texts[table_][i]), "", IdMap::kFirstIdRow + i);
      } else if (!model_.manifest.columns || ids[i] >= kFirstCellId) {
        line("id", ids[i], "", IdMap::kFirstIdRow + i);
      }
    }
  }

  template <class Value>
  void line(std::string_view kind, const Value& value, std::string_view below, int64_t row) {
    fmt::format_to(std::back_inserter(text_), "{},{},{},{},{}\n", feature_, kind, value, below,
                   row);
    if (text_.size() < 1 << 20) return;
    output_.file().append(text_);
    text_.clear();
  }

  const ExportedModel& model_;
  AtomicFile output_;
  std::string text_ = "feature,kind,value,below,row\n";
  int64_t table_ = 0;
  std::string feature_;
};

}  // namespace

void write_vocabulary_csv(const Path& path, const ExportedModel& model) {
  VocabularyWriter(path, model).write();
}

}  // namespace hotrow
