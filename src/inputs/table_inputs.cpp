#include "inputs/table_inputs.h"

#include <absl/strings/match.h>

#include "base/text.h"
#include "data/criteo/criteo_text.h"
#include "data/folders/remote_copy.h"
#include "data/folders/table_log.h"
#include "features/roles.h"
#include "features/updates/changed_columns.h"
#include "inputs/criteo_inputs.h"
#include "inputs/host_parsing.h"
#include "inputs/row_choice.h"

namespace hotrow {
namespace {

bool is_pipe(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored);
}

/// Without options that name columns, a pipe is taken for Criteo's: looking would use its start up.
bool holds_a_table(const DataOptions& options, const Manifest* saved) {
  if (options.parsed) return true;
  if (!options.frames.empty()) {
    if (saved != nullptr) require_named_columns(*saved, options.frames.begin()->first);
    return true;
  }
  if (!options.is_text() || is_prepared_criteo(options)) return false;
  if (saved != nullptr) return saved->columns.has_value();
  if (options.train.empty()) return false;
  if (options.columns.is_given() || !options.users.empty() || !options.items.empty()) return true;
  const Path first = table_sources(options.train).front().path;
  if (is_pipe(first)) return false;
  if (is_parquet(first)) return true;
  std::string head(1 << 16, '\0');
  head.resize(InputStream(first).read(head));
  return !head.empty() && !is_criteo_text(head);
}

/// A column that a table gained after this file was written is null in all of its rows.
void add_later_columns(const TableLog& log, TableSource& source) {
  if (log.columns.empty()) return;
  const auto file = TableFile::open(source, {});
  for (const std::string& column : log.columns) {
    if (file->find(column) == Selection::kAbsent) source.partitions.push_back({column});
  }
}

bool is_named_by(const ColumnOptions& options, const std::string& column) {
  const auto is_it = [&](const std::string& name) { return absl::EqualsIgnoreCase(name, column); };
  return std::ranges::any_of(
      std::array{
          options.labels, options.dense, options.sparse, options.ignored, options.features,
          std::vector{options.weight, options.time, options.group, options.user, options.item}},
      [&](const auto& names) { return std::ranges::any_of(names, is_it); });
}

/// A folder that holds all the training rows, such as split=train, tells the model nothing, and as
/// a feature it would be asked of all data to score.
ChosenRoles choose_roles_of_varying(std::vector<TableSource> sources, const ColumnOptions& options,
                                    bool skips_bad_rows) {
  std::vector<Partition> constant = sources.front().partitions;
  std::erase_if(constant, [&](const Partition& partition) {
    return !partition.value || is_named_by(options, partition.column) ||
           std::ranges::any_of(sources, [&](const TableSource& source) {
             return std::ranges::count(source.partitions, partition) == 0;
           });
  });
  for (TableSource& source : sources) {
    for (const Partition& partition : constant) std::erase(source.partitions, partition);
  }
  ChosenRoles chosen = choose_roles(sources, options, skips_bad_rows);
  for (const Partition& partition : constant) {
    if (TableFile::open(sources.front(), options.labels)->find(partition.column) !=
        Selection::kAbsent)
      continue;
    chosen.remarks.push_back(
        fmt::format("The partition column {} is left out, since it is {} in all the training data.",
                    quote(partition.column), quote(*partition.value)));
  }
  return chosen;
}

}  // namespace

std::vector<TableSource> table_sources(const std::vector<std::string>& patterns,
                                       const Frames& frames) {
  if (patterns.size() == 1 && frames.contains(patterns[0]))
    return {{.name = patterns[0], .frame = frames.at(patterns[0])}};
  std::vector<TableSource> sources;
  // Training has made its copies already, once for each host.
  std::vector<std::string> local = patterns;
  std::shared_ptr<RemoteCopy> copy;
  for (std::string& pattern : local) {
    if (!is_remote(pattern)) continue;
    if (!copy) copy = std::make_shared<RemoteCopy>(cache_directory({}));
    pattern = copy->fetch(pattern);
  }
  FoundFiles found = find_data(local);
  if (copy) found.notes.insert(found.notes.begin(), copy->describe());
  found.drop_empty();
  for (FoundFile& file : found.files) {
    sources.push_back({.path = file.path,
                       .name = file.path,
                       .partitions = std::move(file.partitions),
                       .notes = std::exchange(found.notes, {}),
                       .copy = copy});
    if (file.log) add_later_columns(*file.log, sources.back());
  }
  return sources;
}

void require_named_columns(const Manifest& model, const std::string& frame) {
  if (model.columns) return;
  throw DataError("{}: this model reads Criteo's rows, and has no named columns. Give it files.",
                  frame);
}

TableInputs::TableInputs(const DataOptions& options, Job& job, Console& console)
    : options_(options),
      train_(table_sources(options.train, options.frames)),
      val_(table_sources(options.val, options.frames)),
      test_(table_sources(options.test, options.frames)),
      events_(options, job, console) {}

std::optional<TableInputs> TableInputs::survey(const DataOptions& options, const Manifest* saved,
                                               bool may_change, Job& job, Console& console) {
  if (!job.leader_says(job.is_leader() && holds_a_table(options, saved), "the kind of data"))
    return std::nullopt;
  TableInputs table(options, job, console);
  for (const auto* sources : {&table.train_, &table.val_, &table.test_}) {
    if (sources->empty()) continue;
    for (const std::string& note : sources->front().notes) console.say("{}", note);
  }
  const auto choose_log = [&](const ColumnOptions& own) {
    table.copy_pipes(table.train_);
    return choose_roles_of_varying(table.train_, own, options.skip_bad_rows);
  };
  ChosenRoles chosen;
  if (saved != nullptr) {
    chosen.columns = table.saved_columns_ = *saved->columns;
    require_saved_event_roles(chosen.columns, options.columns);
    if (may_change && !table.train_.empty()) {
      chosen = table.choose_on_host(
          job, [&] { return change_columns(*saved->columns, options.columns, choose_log); });
    }
    chosen.columns = keep_roles(std::move(chosen.columns), options.columns);
    console.say(
        "Columns, as in the saved model; any others are read only if an option names them:");
  } else {
    chosen = options.parsed ? ChosenRoles{options.parsed->columns} : table.choose_on_host(job, [&] {
      return choose_event_roles(options.columns, table.events_.side_files(), options.skip_bad_rows,
                                choose_log);
    });
    console.say("Columns; --dense, --sparse and --ignore change their roles:");
  }
  table.columns_ = std::move(chosen.columns);
  for (const std::string& line : describe_roles(table.columns_)) console.say("{}", line);
  for (const std::string& line : chosen.remarks) console.say("{}", line);
  // Before the long parse of the training data.
  for (const auto* sources : {&table.val_, &table.test_}) {
    if (sources->empty() || is_pipe(sources->front().path)) continue;
    const auto file = TableFile::open(sources->front(), used_names(table.columns_));
    select_columns(*file, table.columns_, Purpose::kEvaluation);
    if (table.columns_.keeps_events()) file->require(table.columns_.time, "the histories need");
  }
  return table;
}

ChosenRoles TableInputs::choose_on_host(Job& job, absl::FunctionRef<ChosenRoles()> choose) {
  ChosenRoles chosen;
  const Parsed parsed = parse_once_on_host(job, [&] {
    chosen = choose();
    return Parsed{.facts = {columns_to_text(chosen.columns)}};
  });
  chosen.columns = columns_from_text(job.broadcast(parsed.facts[0], "the columns' roles"));
  return chosen;
}

void TableInputs::copy_pipes(std::vector<TableSource>& sources) {
  std::string block(1 << 20, '\0');
  for (TableSource& source : sources) {
    if (!is_pipe(source.path)) continue;
    File pipe = File::open(source.path);
    File& copy = copies_.emplace_back(File::temporary(cache_directory(options_)));
    while (const size_t count = pipe.read(block))
      copy.append(std::string_view(block).substr(0, count));
    source.path = fmt::format("/proc/self/fd/{}", copy.descriptor());
  }
}

TableCache TableInputs::parse_files(std::vector<TableSource>& sources, const std::string& split,
                                    Job& job, Console& console) {
  Parsed parsed = parse_once_on_host(job, [&] {
    copy_pipes(sources);
    ProgressBar bar(console, fmt::format("Parsing {} set", split), "MiB");
    BadRows bad_rows{options_.skip_bad_rows};
    TableCache cache = parse_table(
        sources, columns_,
        {split == "train" || columns_.predicts_next_item() ? Purpose::kTraining
                                                           : Purpose::kEvaluation,
         cache_directory(options_), bad_rows,
         [&](int64_t done, int64_t total) {
           console.stop_if_interrupted();
           if (bar.is_due()) bar.show(done >> 20, total >> 20);
         },
         [&](const std::string& note) { console.say("Note: {}", note); }, events_.data()});
    report_skipped(bad_rows, fmt::format("the {} set", split), console);
    copies_.clear();
    return Parsed{std::move(cache.files), std::move(cache.facts)};
  });
  return {std::move(parsed.files), std::move(parsed.facts)};
}

std::unique_ptr<ParsedTable> TableInputs::parse(std::vector<TableSource>& sources,
                                                const std::string& split, Job& job,
                                                Console& console) {
  if (sources.empty()) return nullptr;
  auto rows = std::make_unique<ParsedTable>(
      options_.parsed ? options_.parsed->rows() : parse_files(sources, split, job, console),
      columns_, events_.data());
  events_.check_joins(*rows);
  return rows;
}

Splits TableInputs::open(const Settings& settings, Job& job, Console& console) {
  const bool has_saved = !saved_columns_.used.empty();
  Splits splits;
  if (const std::shared_ptr<ParsedTable> all = training_rows_ =
          parse(train_, "train", job, console)) {
    clock_ = all->clock();
    if (settings.update && options_.forget_after && clock_.is_known())
      events_.forget(*all, clock_, *options_.forget_after);
    RowSubset held({}, all->rows());
    if (settings.holds_out && !columns_.predicts_next_item()) {
      held = choose_held_out(
          *all, settings, columns_.time, [&](int64_t row) { return all->time_of(row); }, console);
    }
    const RowSubset training = held.others();
    if (!has_saved || settings.epochs > 0)
      all->fit_transforms(training, saved_columns_, settings.update && !settings.is_resumed);
    all->scale_weights(training);
    if (!has_saved || settings.epochs > 0) {
      for (const std::string& note : all->fit_labels(training, saved_columns_))
        console.say("{}", note);
    }
    columns_ = all->columns();
    training_sample_ = all->sample_words(training, kSampledRows);
    validation_sample_ = all->sample_words(held, kSampledRows);
    splits = split_rows(all, held);
  }
  std::unique_ptr<ParsedTable> val = parse(val_, "val", job, console);
  std::unique_ptr<ParsedTable> test = parse(test_, "test", job, console);
  const EventInputs::Tables tables{training_rows_.get(), val.get(), test.get()};
  if (columns_.predicts_next_item())
    return events_.cut_windows(tables, settings, has_saved || options_.columns.history, columns_);
  if (columns_.keeps_events()) events_.add_histories(tables);
  if (val) {
    validation_sample_ = val->sample_words(RowSubset::all(val->rows()), kSampledRows);
    splits.val = std::move(val);
  }
  splits.test = std::move(test);
  return splits;
}

bool TableInputs::has_moved_numbers() const {
  return std::ranges::any_of(columns_.used, [&](const Column& column) {
    const Column* saved = saved_columns_.twin_of(column);
    return saved != nullptr && saved->transform.center != column.transform.center;
  });
}

void TableInputs::name_ids(IdMap& ids) const {
  if (training_rows_ && ids.has_vocabularies()) training_rows_->name_ids(ids);
}

}  // namespace hotrow
