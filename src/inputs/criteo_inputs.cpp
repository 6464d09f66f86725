#include "inputs/criteo_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "data/criteo/criteo.h"
#include "data/criteo/criteo_layouts.h"
#include "data/criteo/criteo_text.h"
#include "data/criteo/id_values.h"
#include "data/criteo/prepared_record.h"
#include "inputs/criteo_form.h"
#include "inputs/host_parsing.h"

namespace hotrow {
namespace {

std::unique_ptr<Dataset> parse_text(const std::vector<Path>& files, const DataOptions& options,
                                    const std::string& split, Job& job, Console& console) {
  if (files.empty()) return nullptr;
  Parsed parsed = parse_once_on_host(job, [&] {
    ProgressBar bar(console, fmt::format("Parsing {} set", split), "MiB");
    const auto show = [&](int64_t done, int64_t total) {
      console.stop_if_interrupted();
      if (bar.is_due()) bar.show(done >> 20, total >> 20);
    };
    BadRows bad_rows{options.skip_bad_rows};
    ParsedText text = parse_criteo_text(files, cache_directory(options), show, {&bad_rows});
    report_skipped(bad_rows, fmt::format("the {} set", split), console);
    Parsed result{.facts = {text.description}};
    result.files.push_back(std::move(text.cache));
    return result;
  });
  return open_parsed_text({std::move(parsed.files[0]), parsed.facts[0]});
}

std::optional<Path> first_named_path(const DataOptions& data) {
  if (!data.frames.empty()) return std::nullopt;
  for (const auto* patterns : {&data.train, &data.val, &data.test}) {
    if (!patterns->empty()) return expand_criteo_paths(*patterns).front();
  }
  return std::nullopt;
}

Splits open_prepared_splits(const Settings& settings, Job& job, Console& console) {
  const DataOptions& data = settings.data;
  const CriteoLayout days = data.npy_layout.value_or(CriteoLayout::kTerabyte);
  if (data.npy_directory) return open_criteo_npy(*data.npy_directory, days);
  if (data.npz_directory) return open_criteo_npz(*data.npz_directory, days);

  LayoutOptions layout{.multi_hot_sizes = settings.given_bag_sizes.value_or(LayerSizes{})};
  layout.provide_cache = [&](const CacheMaker& make) {
    Parsed parsed = parse_once_on_host(job, [&] {
      ProgressBar bar(console, "Decoding Parquet", "rows");
      Parsed result;
      result.files.push_back(make(cache_directory(data), [&](int64_t done, int64_t total) {
        console.stop_if_interrupted();
        if (bar.is_due()) bar.show(done, total);
      }));
      return result;
    });
    return std::move(parsed.files[0]);
  };
  if (data.binary_path) return open_binary_path(*data.binary_path, layout);
  const auto open = [&](const std::vector<std::string>& patterns) {
    return patterns.empty() ? nullptr : open_criteo_binary(expand_criteo_paths(patterns), layout);
  };
  return {open(data.train), open(data.val), open(data.test)};
}

/// Every split must have the bags of `first`, and they must be expanded once at most.
void check_bags(const Splits& splits, const Dataset& first, const Settings& settings,
                Console& console) {
  const LayerSizes sizes = bag_sizes_of(first);
  for (const Dataset* other : {splits.val.get(), splits.test.get()}) {
    if (other == nullptr || bag_sizes_of(*other) == sizes) continue;
    throw DataError("{} has bags of {} ids, but {} has bags of {}. Expand all splits alike.",
                    other->describe(), fmt::join(bag_sizes_of(*other), ","), first.describe(),
                    fmt::join(sizes, ","));
  }
  if (!has_expanded_bags(settings.data, settings.given_bag_sizes)) return;
  if (settings.given_bag_sizes.value_or(sizes) != sizes) {
    throw OptionError("--multi_hot_sizes differs from the bags of {}: {}. Leave it out.",
                      first.describe(), fmt::join(sizes, ","));
  }
  if (settings.model.embedding.expands_ids()) {
    throw OptionError(
        "The saved model expands each id to a bag itself, but the bags of {} are expanded already. "
        "Give it the one-hot data.",
        first.describe());
  }
  console.say("The data's bags are expanded already, to {} ids a row, and are used as they are.",
              std::reduce(sizes.begin(), sizes.end()));
}

void check_splits_alike(const Splits& splits, const Dataset& first, Console& console) {
  for (const Dataset* other : {splits.val.get(), splits.test.get()}) {
    if (other == nullptr) continue;
    if (!first.id_numbering().empty() && !other->id_numbering().empty() &&
        first.id_numbering() != other->id_numbering()) {
      throw DataError(
          "The ids of {} are numbered in another way than those of {}. Give all the logs to one "
          "`hotrow prepare`.",
          other->describe(), first.describe());
    }
    if (other->dense_transform() == first.dense_transform()) continue;
    console.say("Note: only one of {} and {} holds counts, so their dense values may differ.",
                first.describe(), other->describe());
  }
}

/// Nothing if it has a bad row. That stops a run only if it is used, and only once the weights can
/// be saved.
std::optional<Batch> sample_of(const Dataset& data) {
  constexpr int64_t kRuns = 16;
  constexpr int64_t kRunRows = 256;
  std::vector<int64_t> rows;
  for (int64_t run = 0; run < kRuns; ++run) {
    const int64_t first = data.rows() * run / kRuns;
    const int64_t end = std::min(first + kRunRows, data.rows() * (run + 1) / kRuns);
    for (int64_t row = first; row < end; ++row) rows.push_back(row);
  }
  Batch batch;
  try {
    data.read(rows, batch);
  } catch (const DataError&) {
    return std::nullopt;
  }
  return batch;
}

/// Prepared ids look like table rows, so the user may not expect a modulo.
void announce_modulo(const Dataset& data, const std::vector<int64_t>& table_rows,
                     Console& console) {
  std::optional<Batch> sample = sample_of(data);
  if (!sample) return console.say("Ids beyond an embedding table are taken modulo its size.");
  Batch& batch = *sample;
  std::vector<std::string> beyond;
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    const auto [smallest, largest] = std::ranges::minmax(batch.ids_of(feature));
    if (smallest >= 0 && largest < table_rows[feature]) continue;
    beyond.push_back(fmt::format("{} has id {} and {} rows", data.schema().sparse[feature],
                                 format_count(smallest < 0 ? smallest : largest),
                                 format_count(table_rows[feature])));
  }
  console.say(
      "Ids beyond an embedding table are taken modulo its size. In a sample of {} rows, {}.",
      format_count(batch.rows),
      beyond.empty() ? "none is"
                     : fmt::format("{} of {} features have such ids: {}", beyond.size(),
                                   kCriteoSparse, beyond.front()));
}

}  // namespace

FoundFiles find_data(const std::vector<std::string>& patterns) {
  try {
    return find_files(patterns, [](const Path& path) {
      std::error_code absent;
      return is_criteo_binary(path) || exists(path / kPreparedRecordName, absent);
    });
  } catch (const DataError&) {
    for (const std::string& pattern : patterns) refuse_unfinished(pattern);
    throw;
  }
}

std::vector<Path> expand_criteo_paths(const std::vector<std::string>& patterns) {
  return find_data(patterns).paths();
}

void note_untransformed(const Dataset& data, Console& console) {
  // The logarithm of any int64 is below 44.
  constexpr float kFarAboveAnyLogarithm = 100;
  const std::optional<Batch> sample = sample_of(data);
  if (!sample) return;
  const auto largest = std::ranges::max_element(sample->dense);
  if (*largest < kFarAboveAnyLogarithm) return;
  console.say(
      "Note: {}: column {} has the value {}, but the logarithm of a count is below 44. These look "
      "like counts that were never transformed, on which training diverges. Take ln(max(x + 3, 1)) "
      "of them, as `hotrow prepare` does, or give Parquet to --train_data, which transforms it.",
      data.describe(), data.schema().dense[(largest - sample->dense.begin()) % kCriteoDense],
      *largest);
}

bool is_prepared_criteo(const DataOptions& data) {
  if (data.npy_directory || data.npz_directory || data.binary_path) return true;
  for (const auto* patterns : {&data.train, &data.val, &data.test}) {
    for (const Path& path : expand_criteo_paths(*patterns)) {
      const Path directory =
          path.filename() == kPreparedRecordName ? absolute(path).parent_path() : path;
      if (!read_prepared_record(directory)) continue;
      throw OptionError(
          "{} holds all the splits that `hotrow prepare` made. Give {} in place of --train_data, "
          "--val_data and --test_data.",
          directory.native(), train_option_for(directory));
    }
  }
  const std::optional<Path> first = first_named_path(data);
  return first && is_criteo_binary(*first);
}

std::optional<Path> find_id_values(const DataOptions& data) {
  std::optional<Path> root = data.npy_directory ? data.npy_directory : data.npz_directory;
  const auto split =
      data.binary_path ? training_split_of(*data.binary_path) : first_named_path(data);
  if (const auto prepared = split ? PreparedSplit::find(*split) : std::nullopt)
    root = prepared->record_path.parent_path();
  if (!root || !exists(*root / IdValues::kFileName)) return std::nullopt;
  return *root / IdValues::kFileName;
}

bool has_expanded_bags(const DataOptions& data, const std::optional<LayerSizes>& bag_sizes) {
  if (data.npz_directory) return true;
  const auto split =
      data.binary_path ? training_split_of(*data.binary_path) : first_named_path(data);
  return split &&
         holds_expanded_bags(*split, {.multi_hot_sizes = bag_sizes.value_or(LayerSizes{})});
}

Splits open_criteo_splits(const Settings& settings, Job& job, Console& console) {
  const DataOptions& data = settings.data;
  if (is_prepared_criteo(data)) {
    Splits splits = open_prepared_splits(settings, job, console);
    const Dataset& first = splits.first();
    check_bags(splits, first, settings, console);
    check_splits_alike(splits, first, console);
    note_untransformed(first, console);
    // Shrinking may count ids in place of the modulo.
    if (settings.has_table_sizes && settings.ranks.fit != Fit::kShrink) {
      announce_modulo(first, settings.table_rows(), console);
    }
    if (data.binary_path && !splits.test) {
      console.say("Note: there is no test split beside {}.",
                  training_split_of(*data.binary_path).native());
    }
    return splits;
  }
  const auto text_files = [&](const std::vector<std::string>& patterns) {
    FoundFiles found = find_files(patterns);
    found.drop_empty();
    for (const std::string& note : found.notes) console.say("{}", note);
    return found.paths();
  };
  // A mistyped validation path is reported before the long parse of the training data.
  const auto train = text_files(data.train);
  const auto val = text_files(data.val);
  const auto test = text_files(data.test);
  return {parse_text(train, data, "train", job, console),
          parse_text(val, data, "val", job, console), parse_text(test, data, "test", job, console)};
}

}  // namespace hotrow
