#include "serve/scoring.h"

#include <algorithm>
#include <cmath>

#include "data/folders/remote_copy.h"
#include "features/given_spellings.h"
#include "features/raw_rows.h"
#include "inputs/host_parsing.h"
#include "inputs/table_inputs.h"
#include "options/option_table.h"
#include "serve/recommender.h"
#include "serve/score_stream.h"

namespace hotrow {
namespace {

void add_scoring_options(OptionTable& table, ScoringOptions& options, const char* output_help) {
  table.path("model", options.model, "The directory of a run, a model or a checkpoint [required]");
  table.paths("data", options.data,
              "The data to score, in the same form as the training data: files, pipes, directories "
              "or globs [required]");
  table.choice<Split>(
      "split", options.split,
      "Which split to score, if --data is a directory of prepared Criteo data [test]");
  table.path("output", options.output, output_help);
  add_reading_options(table, options);
}

/// Checks what can be checked before the model is loaded.
std::vector<TableSource> files_to_score(const ScoringOptions& options) {
  if (!options.model) throw OptionError("There is no --model. Give the --output_dir of a run.");
  if (options.data.empty()) throw OptionError("There is no --data. Give the files to score.");
  std::vector<TableSource> files;
  if (options.split) {
    for (const std::string& directory : options.data) {
      TableSource& source = files.emplace_back(TableSource{directory, directory});
      if (!is_remote(directory)) continue;
      const auto copy = std::make_shared<RemoteCopy>(cache_directory({}));
      source.path = copy->fetch(directory, RemoteCopy::kWholeFolder);
      source.copy = copy;
    }
  } else {
    files = table_sources(options.data);
  }
  if (options.output) check_output(*options.output, files, options.overwrite);
  return files;
}

std::optional<Columns> columns_to_read(const Scorer& scorer, const ScoringOptions& options) {
  const std::optional<Columns>& saved = scorer.manifest().columns;
  const Columns columns = with_spellings(saved.value_or(Columns{}), options.spellings);
  return saved ? std::optional(columns) : std::nullopt;
}

}  // namespace

void announce_scorer(const Scorer& scorer, const ScoringOptions& options, Console& console) {
  console.shows_progress = options.print_progress;
  const Device& device = scorer.device();
  console.say("hotrow {}, {} on {}: {}", HOTROW_VERSION, name_of(device.precision),
              device.backend->kind(), device.backend->describe());
  for (const std::string& note : scorer.notes()) console.say("Note: {}", note);
}

void add_reading_options(OptionTable& table, ScoringOptions& options) {
  table.flag("overwrite", options.overwrite, "Replace the output file if it exists");
  table.flag("skip_bad_rows", options.skip_bad_rows,
             "Count rows that cannot be read and continue, instead of stopping with an error");
  add_spelling_options(table, options.spellings);
  table.flag("print_progress", options.print_progress, "Show progress bars [on]");
}

void add_escape_option(OptionTable& table, ScoringOptions& options) {
  table.flag("escape_formulas", options.escape_formulas,
             "In CSV and TSV output, put an apostrophe before text that a spreadsheet would run as "
             "a formula [on]");
}

void add_predict_options(OptionTable& table, ScoringOptions& options) {
  add_scoring_options(table, options,
                      "The .csv, .tsv or .parquet file to write the predictions to [required]");
  table.words("keys", options.keys,
              "Columns to copy from the data into the output, such as ids to join on [none]");
  add_escape_option(table, options);
  add_scorer_options(table, options.scorer);
}

void add_eval_options(OptionTable& table, ScoringOptions& options) {
  add_scoring_options(table, options, "A file to write the metrics to, as JSON [none]");
  table.word("weight_column", options.weight_column,
             "The column of sample weights, for the weighted metrics [as in training]");
  table.word("group_column", options.group_column,
             "The column that groups rows, such as a user or a query, for ranking metrics [as in "
             "training]");
  add_ranking_option(table, options.ranking_cutoff);
  add_scorer_options(table, options.scorer);
}

int64_t predict_rows(ScoringSession& session, const std::vector<TableSource>& files,
                     const ScoringOptions& options, Console& console, ScoreSink sink) {
  const Scorer& scorer = session.scorer();
  const Labels& labels = scorer.labels();
  ScoreStream stream{scorer,       columns_to_read(scorer, options), false,
                     options.keys, {options.skip_bad_rows},          console};
  stream.split = options.split;
  int64_t rows = 0;
  stream.read(files, [&](const ScoringBlock& block) {
    std::vector<double> predictions;
    const auto pass_skipped = [&] {
      while (block.skipped.contains(std::ssize(predictions) / labels.outputs()))
        predictions.insert(predictions.end(), labels.outputs(), NAN);
    };
    pass_skipped();
    for (const Batch& batch : block.batches) {
      const std::vector<float> outputs = session.logits(batch, rows);
      for (size_t at = 0; at < outputs.size(); at += labels.outputs()) {
        labels.predict(&outputs[at], predictions);
        pass_skipped();
      }
    }
    sink(block.keys, predictions);
  });
  report_skipped(stream.bad_rows, "the data, whose scores are left empty", console);
  return rows;
}

void predict_files(const ScoringOptions& options, Console& console) {
  const std::vector<TableSource> files = files_to_score(options);
  if (!options.output) throw OptionError("There is no --output. Give a name such as scores.csv.");
  const Scorer scorer(*options.model, options.scorer);
  ScoringSession session(scorer);
  announce_scorer(scorer, options, console);
  require_ranker(scorer);
  const Labels& labels = scorer.labels();
  const auto output =
      ScoreFile::create(*options.output, options.keys, labels, options.escape_formulas);
  const int64_t rows =
      predict_rows(session, files, options, console,
                   [&](const auto& keys, auto predictions) { output->append(keys, predictions); });
  output->commit();
  output->note_escapes(console);
  console.say("Wrote the scores of {} rows to {}", format_count(rows), options.output->native());
}

Metrics evaluate_rows(ScoringSession& session, const std::vector<TableSource>& files,
                      const ScoringOptions& options, Console& console) {
  const Scorer& scorer = session.scorer();
  ScoreStream stream{scorer, columns_to_read(scorer, options), true,
                     {},     {options.skip_bad_rows},          console};
  for (const auto& [given, name] : {std::pair{options.weight_column, &Columns::weight},
                                    {options.group_column, &Columns::group}}) {
    if (given.empty()) continue;
    if (!stream.columns)
      throw OptionError(
          "There is no column {}: this model reads Criteo's rows. Leave the option out.",
          quote(given));
    (*stream.columns).*name = given;
    stream.required.push_back(given);
  }
  LabelTallies scores(scorer.labels(), options.ranking_cutoff);
  stream.split = options.split;
  int64_t rows = 0;
  stream.read(files, [&](const ScoringBlock& block) {
    for (const Batch& batch : block.batches) scores.add(session.logits(batch, rows), batch);
  });
  report_skipped(stream.bad_rows, "the data", console);
  if (rows == 0)
    throw DataError("{}: there is no row to evaluate. Check that it is the right file.",
                    describe_files(files));
  Job alone;
  return scores.metrics(alone);
}

void evaluate_files(const ScoringOptions& options, Console& console) {
  const std::vector<TableSource> files = files_to_score(options);
  const Scorer scorer(*options.model, options.scorer);
  ScoringSession session(scorer);
  announce_scorer(scorer, options, console);
  const Metrics metrics = scorer.manifest().model.predicts_next_item()
                              ? Recommender(session).evaluate(files, options.ranking_cutoff,
                                                              options.skip_bad_rows, console)
                              : evaluate_rows(session, files, options, console);
  scorer.labels().print(metrics, "val", console);
  if (options.output) write_file_atomically(*options.output, metrics.to_text());
}

}  // namespace hotrow
