#include "serve/recommender.h"

#include <numeric>

#include "base/text.h"
#include "features/events/event_files.h"
#include "inputs/host_parsing.h"

namespace hotrow {
namespace {

Features next_item_features(const Scorer& scorer) {
  if (scorer.manifest().model.predicts_next_item())
    return Features(*scorer.manifest().columns, scorer.events());
  throw OptionError(
      "This model is a ranker, and cannot search for items. Train one with --task next_item, and "
      "give this one as its --ranker.");
}

/// Such items go by their features alone, and so need no row in the table.
IdMap with_new_items(const Scorer& scorer) {
  std::vector<CountedId> added;
  if (const auto& table = scorer.events().items) {
    for (const int64_t id : table->ids) {
      if (scorer.ids().row_of(0, id) == IdMap::kRareRow) added.push_back({id});
    }
  }
  IdMap ids = scorer.ids().extended(added);
  ids.texts().resize(ids.vocabularies().size());
  ids.texts().front().resize(ids.vocabularies().front().size());
  if (!added.empty()) scorer.events().name_ids(ids);
  return ids;
}

std::vector<int64_t> saved_counts(const Scorer& scorer) {
  const std::vector<int64_t>& counts = *scorer.events().item_counts;
  if (std::ssize(counts) == scorer.ids().table_rows().front() &&
      std::ssize(counts) > Catalogue::kFirstItem)
    return counts;
  throw DataError("{}: its item_counts do not fit its items. Copy the model again.",
                  scorer.saved().path().native());
}

}  // namespace

Recommender::Items::Items(const Scorer& scorer)
    : features(next_item_features(scorer)),
      ids(with_new_items(scorer)),
      catalogue(make_catalogue(features, ids, saved_counts(scorer))) {
  const std::vector<int64_t>& counts = catalogue.counts();
  const double events = std::accumulate(counts.begin(), counts.end(), 0.0);
  for (const int64_t row : catalogue.by_popularity())
    popular.push_back({static_cast<float>(counts[row] / events),
                       static_cast<uint32_t>(row - Catalogue::kFirstItem)});
}

Recommender::Recommender(ScoringSession& session, std::shared_ptr<Items> shared)
    : session_(session),
      shared_(shared ? std::move(shared) : std::make_shared<Items>(scorer())),
      dim_(scorer().manifest().model.embedding.dim) {
  if (vectors_.empty()) shared_->vectors = of_all_items(scorer().graph().next_item()->item_vectors);
}

IdColumn Recommender::item_column() const {
  return {items(), [this](int64_t item) -> std::string_view { return ids_.texts().front()[item]; },
          columns().item.spelling.has_typed_words};
}

std::vector<float> Recommender::of_all_items(Value value) {
  const int64_t count = scorer().manifest().model.candidates;
  Batch batch;
  Windows(features_, {Window()}).read(std::array<int64_t, 1>{}, batch);
  ids_.apply(batch);
  std::vector<float> all;
  for (int64_t block = 0; block < catalogue_.blocks(count); ++block) {
    catalogue_.offer_block(block, count, batch);
    std::ranges::copy(session_.values(batch, value), std::back_inserter(all));
  }
  return all;
}

std::vector<float> Recommender::user_inputs(std::span<const int64_t> users) {
  std::vector<Window> windows(users.size());
  std::ranges::transform(users, windows.begin(), [](int64_t user) { return Window{user}; });
  const Windows rows(features_, std::move(windows));
  std::vector<float> all;
  Batch batch;
  for (int64_t row = 0; row < rows.rows(); ++row) {
    rows.read({&row, 1}, batch);
    ids_.apply(batch);
    catalogue_.prepare_to_score(batch);
    std::ranges::copy(session_.values(batch, *scorer().graph().next_item()->user),
                      std::back_inserter(all));
  }
  return all;
}

void Recommender::encode(const Windows& windows,
                         absl::FunctionRef<void(int64_t, std::span<const float>)> visit) {
  Batch batch;
  for (int64_t done = 0; done < windows.rows();) {
    std::vector<int64_t> rows(std::min(Scorer::kBatchRows, windows.rows() - done));
    std::iota(rows.begin(), rows.end(), done);
    windows.read(rows, batch);
    ids_.apply(batch);
    catalogue_.prepare_to_score(batch);
    const std::vector<float> users = session_.logits(batch, done);
    for (const int64_t row : rows)
      visit(row, std::span(users).subspan((row - rows.front()) * dim_, dim_));
  }
}

void Recommender::allow(std::optional<std::vector<int64_t>> items) {
  if (items) std::ranges::sort(*items);
  if (items == allowed_) return;
  allowed_ = std::move(items);
  search_.reset();
}

std::vector<uint32_t> Recommender::among_allowed(std::vector<uint32_t> items) const {
  if (!allowed_) return items;
  std::vector<uint32_t> places;
  for (const uint32_t item : items) {
    const auto found = std::ranges::lower_bound(*allowed_, item);
    if (found != allowed_->end() && *found == item) places.push_back(found - allowed_->begin());
  }
  return places;
}

std::vector<std::vector<ScoredItem>> Recommender::search(ItemSearch::Queries& queries,
                                                         int64_t top) {
  Backend& backend = *scorer().device().backend;
  if (!search_ && allowed_) {
    std::vector<float> some;
    for (const int64_t item : *allowed_)
      some.insert(some.end(), vectors_.begin() + item * dim_, vectors_.begin() + (item + 1) * dim_);
    search_.emplace(backend, some, dim_);
  } else if (!search_) {
    const std::lock_guard lock(shared_->uploading);
    if (!shared_->search) shared_->search.emplace(backend, vectors_, dim_);
    search_.emplace(backend, *shared_->search);
  }
  std::vector<std::vector<ScoredItem>> results =
      search_->find(std::exchange(queries, {}), top).best;
  for (std::vector<ScoredItem>& best : results) {
    for (ScoredItem& one : best) one.item = allowed_ ? (*allowed_)[one.item] : one.item;
  }
  return results;
}

std::vector<ScoredItem> Recommender::most_popular(int64_t top) const {
  std::vector<ScoredItem> best;
  for (auto one = shared_->popular.begin(); one != shared_->popular.end() && std::ssize(best) < top;
       ++one) {
    if (!allowed_ || std::ranges::binary_search(*allowed_, one->item)) best.push_back(*one);
  }
  return best;
}

void Recommender::recommend(std::vector<Window> users, int64_t top, bool excludes_seen, Sink sink) {
  const Windows windows(features_, std::move(users));
  const Recommendation popular{most_popular(top), true};
  const auto has_history = [&](int64_t user) {
    return std::ranges::any_of(windows.steps(user),
                               [&](const Event& event) { return item_of(event.item) >= 0; });
  };
  ItemSearch::Queries queries;
  int64_t answered = 0;
  encode(windows, [&](int64_t user, std::span<const float> vector) {
    if (has_history(user))
      queries.add(vector, excludes_seen ? among_allowed(seen_items(windows[user], ids_))
                                        : std::vector<uint32_t>());
    if (!queries.is_full(top) && user + 1 < windows.rows()) return;
    std::vector<std::vector<ScoredItem>> results = search(queries, top);
    for (auto result = results.begin(); answered <= user; ++answered)
      sink(answered, has_history(answered) ? Recommendation{std::move(*result++)} : popular);
  });
}

void Recommender::find_similar(std::span<const int64_t> items, int64_t top, Sink sink) {
  ItemSearch::Queries queries;
  for (int64_t asked = 0, answered = 0; const int64_t item : items) {
    queries.add(std::span(vectors_).subspan(item * dim_, dim_),
                among_allowed({static_cast<uint32_t>(item)}));
    if (++asked < std::ssize(items) && !queries.is_full(top)) continue;
    for (std::vector<ScoredItem>& best : search(queries, top)) sink(answered++, {std::move(best)});
  }
}

Metrics Recommender::evaluate(const std::vector<TableSource>& files, int64_t cutoff,
                              bool skips_bad_rows, Console& console) {
  BadRows bad_rows{skips_bad_rows};
  const TableParsing parsing{
      .cache_dir = cache_directory({}), .bad_rows = bad_rows, .note = [&](const std::string& note) {
        console.say("Note: {}", note);
      }};
  IdTexts unused;
  const EventLog own = read_events(files, columns(), parsing, unused);
  report_skipped(bad_rows, "the data", console);
  const EventLog all(features_.joined.events.merged(own, parsing.cache_dir));
  std::vector<Window> last_events;
  int64_t users = 0;
  own.for_each_user([&](std::span<const Event> events) {
    ++users;
    if (const Window window = window_before(all, events.back()); !window.events.empty())
      last_events.push_back(window);
  });
  if (last_events.empty())
    throw DataError(
        "{}: no user has an earlier event to predict from, here or in the model. Check that it is "
        "the right file.",
        describe_files(files));
  if (const int64_t left_out = users - std::ssize(last_events); left_out > 0)
    console.say("Note: {} users have no earlier event to predict from, and are left out.",
                format_count(left_out));
  return evaluate(std::move(last_events), cutoff, console);
}

Metrics Recommender::evaluate(std::vector<Window> users, int64_t cutoff, Console& console) {
  const Windows windows(features_, std::move(users));
  NextItemJudge judge(*scorer().device().backend, vectors_, catalogue_, ids_, cutoff,
                      scorer().manifest().excludes_seen());
  encode(windows, [&](int64_t user, std::span<const float> vector) {
    console.stop_if_interrupted();
    judge.add(windows[user], vector);
  });
  Job alone;
  return judge.metrics(alone);
}

}  // namespace hotrow
