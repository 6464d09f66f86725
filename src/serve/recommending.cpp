#include "serve/recommending.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include <numeric>

#include "base/text.h"
#include "data/arrow_status.h"
#include "data/folders/remote_copy.h"
#include "features/given_spellings.h"
#include "inputs/host_parsing.h"
#include "inputs/table_inputs.h"
#include "options/option_table.h"
#include "serve/id_column.h"
#include "serve/reranker.h"

namespace hotrow {
namespace {

using RowSink = absl::FunctionRef<void(const ScoreFile::Keys&)>;

constexpr int64_t kUsualCandidates = 100;

/// Turns recommendations into columns, a piece at a time.
class RecommendationRows {
 public:
  RecommendationRows(const Recommender& recommender, IdColumn askers, bool has_source, RowSink sink)
      : askers_(std::move(askers)),
        items_(recommender.item_column()),
        has_source_(has_source),
        sink_(sink) {}

  void add(int64_t asker, const std::vector<ScoredItem>& items, std::string_view source) {
    for (int64_t rank = 1; const ScoredItem& one : items) {
      asker_places_.push_back(asker);
      item_places_.push_back(one.item);
      check_built(ranks_.Append(rank++) & scores_.Append(one.score) & sources_.Append(source));
    }
    if (item_places_.size() >= 1 << 16) flush();
  }

  void flush() {
    ScoreFile::Keys columns = {askers_.at(std::exchange(asker_places_, {})), finish_array(ranks_),
                               items_.at(std::exchange(item_places_, {})), finish_array(scores_),
                               finish_array(sources_)};
    if (!has_source_) columns.pop_back();
    sink_(columns);
  }

 private:
  IdColumn askers_, items_;
  bool has_source_;
  RowSink sink_;
  std::vector<int64_t> asker_places_, item_places_;
  arrow::Int64Builder ranks_;
  arrow::FloatBuilder scores_;
  arrow::StringBuilder sources_;
};

/// One call's files, from reading them to its results.
class Request {
 public:
  Request(Recommender& recommender, const RecommendOptions& options, Console& console)
      : recommender_(recommender),
        options_(options),
        console_(console),
        columns_(with_spellings(recommender.columns(), options.scoring.spellings)),
        data_(table_sources(options.scoring.data, options.scoring.scorer.frames)) {}

  void answer(RowSink sink) {
    const auto allowed = table_sources(options_.allowed_items, options_.scoring.scorer.frames);
    recommender_.allow(allowed.empty() ? std::nullopt : std::optional(known_items(allowed)));
    options_.similar_items ? answer_items(sink) : answer_users(sink);
    report_skipped(bad_rows_, "the data", console_);
  }

 private:
  std::vector<int64_t> known_items(const std::vector<TableSource>& files) {
    IdTexts texts;
    std::vector<int64_t> items;
    std::vector<std::string> unknown;
    for (const int64_t id : read_ids(files, columns_, columns_.item, parsing_, texts)) {
      if (const int64_t item = recommender_.item_of(id); item >= 0) {
        items.push_back(item);
      } else {
        unknown.push_back(texts.contains(id) ? quote(texts.at(id)) : fmt::to_string(id));
      }
    }
    if (items.empty() && unknown.empty())
      throw DataError("{}: no row has an item. Check that it is the right file.",
                      describe_files(files));
    if (items.empty()) {
      throw DataError("{}: the model knows none of its {} items. Write {} as in the training data.",
                      describe_files(files), format_count(std::ssize(unknown)),
                      quote(columns_.item.name));
    }
    if (!unknown.empty())
      console_.say("Note: {}: the model does not know the items {}, so they are left out.",
                   describe_files(files), list_some(unknown, 3));
    return items;
  }

  void show(ProgressBar& bar, int64_t done, int64_t total) const {
    if (done % 256 != 0) return;
    console_.stop_if_interrupted();
    if (bar.is_due()) bar.show(done, total);
  }

  void answer_items(RowSink sink) {
    std::vector<int64_t> items(recommender_.items().size());
    std::iota(items.begin(), items.end(), 0);
    if (!data_.empty()) items = known_items(data_);
    RecommendationRows rows(recommender_, recommender_.item_column(), false, sink);
    ProgressBar bar(console_, "Searching", "item");
    recommender_.find_similar(items, options_.top,
                              [&](int64_t number, const Recommendation& found) {
                                rows.add(items[number], found.items, "");
                                show(bar, number, std::ssize(items));
                              });
    rows.flush();
  }

  /// The data's own events, or else the model's.
  void read_users() {
    const EventData& saved = recommender_.scorer().events();
    events_ = saved.events;
    if (data_.empty()) {
      texts_ = *saved.user_texts;
      return events_.for_each_user([&](auto events) { users_.push_back(events.front().user); });
    }
    users_ = read_ids(data_, columns_, columns_.user, parsing_, texts_);
    if (users_.empty())
      throw DataError("{}: no row has a {}. Check that it is the right file.",
                      describe_files(data_), quote(columns_.user.name));
    has_histories_ =
        TableFile::open(data_.front(), used_names(columns_))->find(columns_.item.name) !=
        Selection::kAbsent;
    if (!has_histories_ && options_.scoring.scorer.frames.empty())
      console_.say("The data has no column {}, so its users get their saved histories.",
                   quote(columns_.item.name));
    if (!has_histories_) return;
    if (!options_.scoring.scorer.events.empty()) {
      throw OptionError(
          "--events adds to the saved histories, and --data replaces those with its own. Give all "
          "events as --data, or only the users.");
    }
    bad_rows_.count = 0;  // They are met again.
    events_ = read_events(data_, columns_, parsing_, texts_);
  }

  void answer_users(RowSink sink) {
    read_users();
    std::optional<Reranker> reranker;
    if (options_.ranker) {
      reranker.emplace(*options_.ranker, options_.scoring.scorer,
                       has_histories_ ? options_.scoring.data : std::vector<std::string>(),
                       recommender_, console_);
    }
    std::vector<Window> windows(users_.size());
    std::ranges::transform(users_, windows.begin(),
                           [&](int64_t user) { return Window{user, events_.of(user)}; });
    note_unknown_items(windows);
    RecommendationRows rows(recommender_, {users_, texts_, columns_.user.spelling.has_typed_words},
                            true, sink);
    const int64_t top = options_.top;
    int64_t without_history = 0, short_lists = 0;
    ProgressBar bar(console_, "Recommending", "user");
    const auto add = [&](int64_t number, Recommendation found) {
      if (reranker) reranker->rerank(users_[number], top, found.items);
      without_history += found.is_popular ? 1 : 0;
      short_lists += std::ssize(found.items) < top ? 1 : 0;
      rows.add(number, found.items, found.is_popular ? "popular" : "history");
      show(bar, number, std::ssize(users_));
    };
    recommender_.recommend(
        std::move(windows),
        reranker ? options_.candidates.value_or(std::max(kUsualCandidates, top)) : top,
        options_.exclude_seen.value_or(recommender_.scorer().manifest().excludes_seen()), add);
    rows.flush();
    if (reranker) reranker->note_unknown_items(console_);
    if (without_history > 0) {
      console_.say(
          "Note: {} of the {} users have no history of known items, so they get the most popular "
          "ones, whose source is \"popular\".",
          format_count(without_history), format_count(std::ssize(users_)));
    }
    if (short_lists > 0)
      console_.say("Note: {} users get fewer than {} items, since no more are left for them.",
                   format_count(short_lists), top);
  }

  void note_unknown_items(const std::vector<Window>& windows) const {
    int64_t all = 0, unknown = 0;
    for (const Window& window : windows) {
      all += std::ssize(window.events);
      unknown += std::ranges::count_if(
          window.events, [&](const Event& event) { return recommender_.item_of(event.item) < 0; });
    }
    if (unknown == 0) return;
    console_.say(
        "Note: {} of the {} events are of items that the model does not know, and are passed over.",
        format_count(unknown), format_count(all));
  }

  Recommender& recommender_;
  const RecommendOptions& options_;
  Console& console_;
  Columns columns_;
  std::vector<TableSource> data_;
  BadRows bad_rows_{options_.scoring.skip_bad_rows};
  TableParsing parsing_{
      .cache_dir = cache_directory({}),
      .bad_rows = bad_rows_,
      .note = [this](const std::string& note) { console_.say_once("Note: " + note); }};
  std::vector<int64_t> users_;
  IdTexts texts_;
  EventLog events_;
  bool has_histories_ = false;
};

void check_request(const RecommendOptions& options) {
  if (options.similar_items && (options.ranker || options.exclude_seen))
    throw OptionError(
        "--similar_items has no user, so --ranker and --exclude_seen mean nothing. Leave them "
        "out.");
  if (options.candidates && !options.ranker)
    throw OptionError(
        "--candidates is what a --ranker chooses from. Give a ranker, or leave it out.");
  if (options.candidates.value_or(options.top) < options.top)
    throw OptionError(
        "--candidates is {}, which is fewer than the --top {}. Raise it, or lower --top.",
        *options.candidates, options.top);
}

}  // namespace

void add_recommend_options(OptionTable& table, RecommendOptions& options) {
  constexpr Range<int64_t> kCounts{1, 100'000};
  ScoringOptions& scoring = options.scoring;
  table.path("model", scoring.model,
             "The directory of a run or a model that was trained with --task next_item [required]");
  table.paths("data", scoring.data,
              "The users to recommend for: either their complete event histories, or only their "
              "ids, which selects their saved histories [all users, with their saved histories]");
  table.path("output", scoring.output,
             "The .csv, .tsv or .parquet file to write the recommendations to [required]");
  table.integer("top", options.top, kCounts, "The number of items to recommend to each user [10]");
  table.flag("exclude_seen", options.exclude_seen,
             "Do not recommend items that are already in the user's history [as in training, where "
             "the default is on]");
  table.paths("allowed_items", options.allowed_items,
              "A file that has the item column. Only the items in it are recommended [all items]");
  table.flag("similar_items", options.similar_items,
             "Instead of recommending to users, list the items most similar to each item in "
             "--data, or to every item if there is no --data");
  table.path("ranker", options.ranker,
             "A ranking model that scores each user's candidates again, and decides their final "
             "order [none]");
  table.integer("candidates", options.candidates, kCounts,
                "The number of candidates that --ranker scores for each user [100]");
  add_reading_options(table, scoring);
  add_escape_option(table, scoring);
  add_scorer_options(table, scoring.scorer);
}

std::vector<std::string> recommendation_columns(const Recommender& recommender,
                                                const RecommendOptions& options) {
  const Columns& columns = recommender.columns();
  std::vector<std::string> names = {columns.user.name, "rank", columns.item.name, "score",
                                    "source"};
  if (options.similar_items)
    names = {columns.item.name, "rank", "similar_" + columns.item.name, "score"};
  for (std::string& name : names) {
    const bool is_users = &name == names.data() || &name == &names[2];
    if (!is_users && (name == names[0] || name == names[2])) name += "_of_item";
  }
  return names;
}

void recommend_rows(Recommender& recommender, const RecommendOptions& options, Console& console,
                    RowSink sink) {
  check_request(options);
  console.shows_progress = options.scoring.print_progress;
  Request(recommender, options, console).answer(sink);
}

void recommend_to_file(const RecommendOptions& options, Console& console) {
  const ScoringOptions& scoring = options.scoring;
  if (!scoring.model || !scoring.output) {
    throw OptionError(
        "There is no --{}. Try: hotrow recommend --model run --data events.csv --output top.csv",
        scoring.model ? "output" : "model");
  }
  check_request(options);
  std::vector<TableSource> inputs;
  for (const auto* files : {&scoring.data, &options.allowed_items, &scoring.scorer.events,
                            &scoring.scorer.users, &scoring.scorer.items}) {
    // The output cannot be in S3, and looking there would copy the data once more.
    std::vector<std::string> local = *files;
    std::erase_if(local, is_remote);
    std::ranges::move(table_sources(local), std::back_inserter(inputs));
  }
  check_output(*scoring.output, inputs, scoring.overwrite);
  const Scorer scorer(*scoring.model, scoring.scorer);
  ScoringSession session(scorer);
  announce_scorer(scorer, scoring, console);
  Recommender recommender(session);
  const auto output = ScoreFile::create(
      *scoring.output, recommendation_columns(recommender, options), scoring.escape_formulas);
  int64_t rows = 0;
  recommend_rows(recommender, options, console, [&](const ScoreFile::Keys& columns) {
    output->append(columns, {});
    rows += columns.front()->length();
  });
  output->commit();
  output->note_escapes(console);
  console.say("Wrote {} recommendations to {}", format_count(rows), scoring.output->native());
}

}  // namespace hotrow
