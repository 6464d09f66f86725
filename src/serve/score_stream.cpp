#include "serve/score_stream.h"

#include <atomic>
#include <numeric>

#include "base/text.h"
#include "data/criteo/criteo_layouts.h"
#include "data/criteo/criteo_text_reader.h"
#include "data/criteo/prepared_record.h"
#include "data/table/table_scan.h"
#include "features/features.h"
#include "inputs/criteo_form.h"
#include "inputs/criteo_inputs.h"
#include "inputs/table_inputs.h"

namespace hotrow {
namespace {

/// Takes a block, and how far it reaches in its file.
using BlockSink = absl::FunctionRef<void(const ScoringBlock&, int64_t)>;

void stream_table(const TableSource& source, ScoreStream& stream, ScoringWatch& watch,
                  BlockSink sink) {
  const Purpose purpose = stream.needs_labels ? Purpose::kEvaluation : Purpose::kPrediction;
  const auto file = TableFile::open(source, used_names(*stream.columns));
  if (!file->note().empty()) stream.console.say("Note: {}", file->note());
  Selection selection = select_columns(*file, *stream.columns, purpose);
  for (const std::string& key : stream.keys)
    selection.keys.push_back(file->require(key, "--keys names"));
  for (const std::string& name : stream.required) file->require(name, "an option names");
  for (const Column& column : stream.columns->used) {
    if (column.source < Source::kItemData || file->find(column.name) == Selection::kAbsent)
      continue;
    stream.console.say_once(
        fmt::format("Note: the data's column {} is not read, since the model takes it from its "
                    "saved user or item features. Give new values with --{}.",
                    quote(column.name), name_of(column.source)));
  }
  file->select(selection);
  Features features(*stream.columns, stream.scorer.events());
  features.has_weights = selection.has(features.layout.weight);
  features.has_groups = selection.has(features.layout.group);

  struct Converted {
    ScoringBlock block;
    std::map<int64_t, std::string> bad_rows;
    int64_t empty_rows;
  };
  int64_t empty_rows = 0;
  scan_blocks(
      *file,
      [&](const RowBlock& rows) {
        RawRows raw = encode_rows(rows, features.columns, purpose);
        ScoringBlock block{.batches = batches_of(raw, rows, features, watch), .keys = rows.keys};
        return Converted{std::move(block), std::move(raw.bad_rows), rows.empty_rows};
      },
      [&](Converted& converted) {
        for (const auto& [row, message] : converted.bad_rows) {
          stream.bad_rows.add(message);
          converted.block.skipped.insert(row);
        }
        empty_rows += converted.empty_rows;
        sink(converted.block, file->stored_bytes_read());
        return true;
      });
  if (empty_rows == 0) return;
  stream.console.say(
      "Note: {}: {} rows have nothing but separators, and were scored as all missing. Remove them "
      "if they are blank.",
      source.name, format_count(empty_rows));
}

std::string evaluation_by_train(const Scorer& scorer, const std::string& data_options) {
  return fmt::format("`hotrow train --init_from {} --epochs 0 {}`", scorer.saved().path().native(),
                     data_options);
}

void check_criteo_form(const TableSource& source, const CriteoForm& form, ScoreStream& stream) {
  const Manifest& saved = stream.scorer.manifest();
  std::string misfit = criteo_misfit(saved, form);
  if (misfit.empty()) return note_other_criteo_form(saved, form, stream.console);
  // Older models do not record their bags.
  if (!form.bag_sizes.empty() && saved.bag_sizes.empty() && !saved.model.embedding.expands_ids()) {
    misfit += fmt::format(" If it was trained on this data, evaluate it with {}.",
                          evaluation_by_train(stream.scorer, "--val_data " + source.name));
  }
  throw DataError("{}: {}", source.name, misfit);
}

/// Returns how many of them are unseen.
int64_t number_raw_ids(const IdValues& values, Batch& batch) {
  int64_t unseen = 0;
  for (int64_t i = 0; int64_t& id : batch.ids) id = values.id_of(i++ / batch.rows, id, unseen);
  return unseen;
}

void stream_criteo_text(const TableSource& source, ScoreStream& stream, ScoringWatch& watch,
                        BlockSink sink) {
  check_criteo_form(source, CriteoForm::of_text_for(stream.scorer.manifest()), stream);
  const IdValues* values = stream.scorer.id_values();
  std::atomic<int64_t> unseen = 0;
  CriteoTextReader reader(source.path, {&stream.bad_rows, stream.needs_labels});
  ScoringBlock block;
  int64_t rows_before = 0;
  for (CriteoBlock text; reader.read(text);) {
    const int64_t rows = std::ssize(text.rows);
    block.batches.resize(ceil_div(rows, Scorer::kBatchRows));
    run_parallel_tasks(std::ssize(block.batches), [&](int64_t i) {
      const int64_t first = i * Scorer::kBatchRows;
      fill_batch(std::span(text.rows).subspan(first, std::min(Scorer::kBatchRows, rows - first)),
                 block.batches[i]);
      if (values != nullptr) unseen += number_raw_ids(*values, block.batches[i]);
      watch.map_ids(block.batches[i], rows_before + first);
    });
    rows_before += rows;
    block.skipped.clear();
    for (const auto& bad : text.skipped)
      block.skipped.insert(bad.rows_before + std::ssize(block.skipped));
    sink(block, reader.stored_bytes_read());
  }
  for (const std::string& remark : reader.remarks())
    stream.console.say("Note: {}: {}.", source.name, remark);
  if (unseen == 0) return;
  stream.console.say(
      "Note: {}: {:.3g}% of its ids got no number of their own when the model's data was prepared, "
      "and count as rare ones.",
      source.name, 100.0 * unseen / (rows_before * kCriteoSparse));
}

/// Null for text.
std::unique_ptr<Dataset> open_prepared(const TableSource& source, ScoreStream& stream) {
  const Manifest& saved = stream.scorer.manifest();
  LayoutOptions layout{.multi_hot_sizes = saved.bag_sizes};
  layout.sizes_remedy =
      "If it has bags, evaluate it with " +
      evaluation_by_train(stream.scorer, "--multi_hot_sizes SIZES --val_data " + source.name);
  const Path directory = source.path.filename() == kPreparedRecordName
                             ? absolute(source.path).parent_path()
                             : source.path;
  if (!stream.split && !(is_directory(directory) && read_prepared_record(directory)))
    return open_prepared_file(source.path, layout);
  const Split split = stream.split.value_or(Split::kTest);
  auto data = open_split_of(directory, split, layout);
  stream.console.say("Scoring the {} split{}: {}", name_of(split),
                     stream.split ? "" : " (--split chooses another)", data->describe());
  return data;
}

/// Rows that the model has learned would flatter it.
void note_training_rows(const Path& path, bool is_one_of_several, Console& console) {
  const auto is_named_train = [](const Path& name) {
    return name == "train" || name == "train_data.bin";
  };
  if (numpy_stem_of(path)) {
    console.say_once(
        "Note: a day's NumPy files may hold training rows, in a shuffled order. For held-out rows "
        "alone, give their directory with --split.");
  } else if (is_one_of_several && (is_criteo_binary(path) || path.extension() == ".parquet") &&
             (is_named_train(path.filename()) || is_named_train(path.parent_path().filename()))) {
    console.say_once(
        "Note: the data includes the training split. For held-out rows alone, give the directory "
        "of the splits with --split.");
  }
}

void stream_criteo(const TableSource& source, ScoreStream& stream, ScoringWatch& watch,
                   BlockSink sink) {
  const auto data = open_prepared(source, stream);
  if (!data) return stream_criteo_text(source, stream, watch, sink);
  check_criteo_form(source, CriteoForm::of(*data), stream);
  note_untransformed(*data, stream.console);
  const int64_t stored_bytes = source.stored_bytes();
  ScoringBlock block{{Batch()}};
  for (int64_t first = 0; first < data->rows(); first += Scorer::kBatchRows) {
    std::vector<int64_t> rows(std::min(Scorer::kBatchRows, data->rows() - first));
    std::iota(rows.begin(), rows.end(), first);
    data->read(rows, block.batches[0]);
    watch.map_ids(block.batches[0], first);
    sink(block, std::llround(1.0 * stored_bytes * first / data->rows()));
  }
}

/// As Batch::repeats. What comes with a user or an item repeats if that does.
std::vector<bool> repeated_features(const RowBlock& cells, const Features& features) {
  const auto repeats = [&](int slot) { return cells.columns[slot].is_repeated; };
  const RawLayout& layout = features.layout;
  std::vector<bool> all;
  for (int slot = 0; const Column& column : features.columns.used) {
    if (column.source == Source::kEvents) {
      all.push_back(repeats(layout.user) &&
                    (repeats(layout.time) || cells.columns[layout.time].cells.empty()));
    } else if (column.source == Source::kRow) {
      all.push_back(repeats(slot));
    } else {
      all.push_back(repeats(column.source == Source::kUserData ? layout.user : layout.item));
    }
    ++slot;
  }
  return all;
}

}  // namespace

std::vector<Batch> batches_of(RawRows& raw, const RowBlock& cells, const Features& features,
                              ScoringWatch& watch) {
  const std::vector<Column>& used = features.columns.used;
  const std::vector<FeatureConfig>& tables = watch.model().model.embedding.features;
  features.joined.join(features.columns, raw.words);
  std::vector<size_t> lists;
  for (size_t slot = 0; slot < used.size(); ++slot) {
    if (used[slot].role == Role::kList) lists.push_back(slot);
  }
  const std::vector<bool> repeats = repeated_features(cells, features);
  std::vector<Batch> batches;
  std::vector<const int64_t*> rows;
  int64_t list_ids = 0;
  const auto end_batch = [&] {
    features.fill(rows, raw.list_ids.data(), batches.emplace_back(Batch{.repeats = repeats}));
    rows.clear();
    list_ids = 0;
  };
  for (int64_t row = 0; row < raw.rows; ++row) {
    const int64_t* words = raw.words.data() + row * features.layout.width;
    rows.push_back(words);
    for (const size_t slot : lists)
      list_ids += ListWord::count(words[slot]) * tables[slot].multi_hot_size;
    if (std::ssize(rows) == Scorer::kBatchRows || list_ids >= Scorer::kBatchListIds) end_batch();
  }
  if (!rows.empty()) end_batch();
  watch.map_ids(batches, raw, cells);
  return batches;
}

void ScoreStream::read(const std::vector<TableSource>& files,
                       absl::FunctionRef<void(const ScoringBlock&)> consume) {
  require_ranker(scorer);
  if (!columns && !keys.empty())
    throw OptionError(
        "--keys needs named columns, and this model reads Criteo's rows. Join the scores by "
        "position.");
  if (columns && split)
    throw OptionError(
        "--split is for prepared Criteo data, and this model reads named columns. Leave it out.");
  int64_t total = 0;
  for (const TableSource& source : files) {
    if (source.frame) require_named_columns(scorer.manifest(), source.name);
    if (columns && !source.frame && is_directory(source.path)) {
      throw DataError(
          "{} is prepared Criteo data, and this model reads named columns. Give it a CSV, TSV or "
          "Parquet file with those columns.",
          source.name);
    }
    for (const std::string& note : source.notes) console.say("{}", note);
    total += source.stored_bytes();
  }
  ProgressBar bar(console, "Scoring", "MiB");
  ScoringWatch watch(scorer);
  std::set<Path> days;
  for (int64_t done = 0; const TableSource& source : files) {
    // Any of a day's three NumPy files stands for the day.
    const auto day = numpy_stem_of(source.path);
    if (!columns && day && !days.insert(*day).second) continue;
    // A glob over a prepared directory finds what describes it too.
    const Path name = source.path.filename();
    if (files.size() > 1 && (name == kPreparedRecordName || name == IdValues::kFileName)) continue;
    if (!columns) note_training_rows(source.path, files.size() > 1, console);
    (columns ? stream_table : stream_criteo)(source, *this, watch,
                                             [&](const ScoringBlock& block, int64_t bytes) {
                                               console.stop_if_interrupted();
                                               consume(block);
                                               if (bar.is_due())
                                                 bar.show((done + bytes) >> 20, total >> 20);
                                             });
    done += source.stored_bytes();
    watch.next_source();
  }
  for (const std::string& warning : watch.warnings()) console.warn(warning);
}

}  // namespace hotrow
