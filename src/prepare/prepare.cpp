#include "prepare/prepare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/partial_path.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "data/criteo/id_values.h"
#include "prepare/bag_maps.h"
#include "prepare/blocks.h"
#include "prepare/output_writers.h"
#include "prepare/parsed_logs.h"
#include "prepare/row_windows.h"

namespace hotrow {
namespace {

constexpr int64_t kRowBytes = sizeof(RawRecord);
/// From here on, work takes minutes and is worth keeping through a crash of the machine.
constexpr int64_t kFewestDurableRows = 100'000'000;
/// Rows go to the writers in stretches of this many, and no window needs to be smaller.
constexpr int64_t kStretchRows = 1 << 19;
/// So many sweeps over all rows cost less than dealing them. They beat a single one too: the disk
/// takes one window while the next is filled, and less memory has to be touched.
constexpr int64_t kShuffleSweeps = 3;

int64_t estimated_rows_of(const std::vector<RawLog>& logs) {
  int64_t rows = 0;
  for (const RawLog& log : logs) rows += log.estimated_rows;
  return rows;
}

Path work_path(const PrepareOptions& options) {
  if (!options.temp_dir) return *options.output_dir / kWorkName;
  return *options.temp_dir / ("hotrow-work-" + digest_of({canonical(*options.output_dir)}));
}

/// One run: parse, number, deal into buckets if need be, and write.
class Preparation {
 public:
  Preparation(const PrepareOptions& options, const std::vector<RawLog>& logs, const Recipe& recipe,
              const Resources& resources, WorkDirectory& work, const OutputDirectory& output,
              PrepareObserver& observer)
      : options_(options),
        logs_(logs),
        recipe_(recipe),
        resources_(resources),
        output_(output),
        observer_(observer),
        parsed_(options, logs, recipe, work, resources, observer),
        dealt_(work.step("shuffled", recipe.shuffled)),
        drawn_(work.step("bags", recipe.written)) {
    work.drop_other_steps();
    observer.say(fmt::format(
        "Disk: {}.", check_disks(work.path(), *options.output_dir, disk_needs(work.bytes()))));
  }

  PreparedRecord run() {
    const std::vector<NamedRows> days = parsed_.days();
    const auto labelled =
        std::span(days).first(std::ranges::count(logs_, true, &RawLog::has_labels));
    const std::vector<NamedRows> splits = split_days(labelled, recipe_.holdout);
    rows_ = days.back().end;
    id_limits_ = parsed_.id_limits();

    std::vector<Output> outputs = plan_outputs(options_.layout, days, splits);
    const size_t kept = std::erase_if(
        outputs, [&](const Output& output) { return output_.step_of(output.name).result(); });
    if (kept > 0) {
      observer_.say(
          fmt::format("An earlier run wrote {} of {} parts.", kept, kept + outputs.size()));
    }
    std::ranges::stable_sort(outputs, {}, &Output::first);
    if (!outputs.empty()) {
      write(outputs, {options_.shuffle ? splits[0].end : 0,
                      static_cast<uint64_t>(options_.seed.value_or(0))});
    }
    if (options_.contiguous_ids) {
      remove_leftovers(output_.staging(), IdValues::kFileName);
      IdValues::write(output_.staging() / IdValues::kFileName, parsed_.listed_values(),
                      table_rows(), id_numbering());
    }

    PreparedRecord record{.layout = options_.layout_name(),
                          .train_rows = splits[0].rows(),
                          .val_rows = splits[1].rows(),
                          .test_rows = splits[2].rows(),
                          .table_rows = table_rows(),
                          .multi_hot_sizes = options_.multi_hot_sizes.value_or(Sizes{}),
                          .id_numbering = id_numbering()};
    for (const NamedRows& day : labelled) {
      record.stems.push_back(day.name);
      record.stem_rows.push_back(day.rows());
    }
    return record;
  }

 private:
  using Sizes = std::vector<int64_t>;

  Sizes table_rows() const {
    return options_.table_rows.value_or(options_.contiguous_ids ? id_limits_ : Sizes{});
  }

  std::string id_numbering() const {
    if (!options_.contiguous_ids) return kRawNumbering;
    std::vector<std::string> lines = parsed_.numberings();
    const Sizes sizes = table_rows();
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      lines.push_back(fmt::format("modulo {}", std::min(sizes[feature], id_limits_[feature])));
    }
    return digest_of(lines);
  }

  BagShapes bag_shapes(const Sizes& id_limits) const {
    BagShapes shapes{*options_.multi_hot_sizes, options_.table_rows.value_or(id_limits), id_limits,
                     options_.multi_hot_distribution.value_or(MultiHotDistribution::kUniform)};
    std::ranges::transform(id_limits, shapes.table_rows, shapes.used_rows.begin(),
                           std::ranges::min);
    return shapes;
  }

  /// The multi-hot maps get half of the memory at most.
  int64_t bag_memory(double map_bytes) const {
    return static_cast<int64_t>(std::min(map_bytes, static_cast<double>(resources_.memory) / 2));
  }

  /// The rows that fit beside the writers and the multi-hot maps.
  int64_t window_capacity(int64_t bag_bytes) const {
    const bool has_parquet =
        options_.layout == PreparedLayout::kParquet || options_.layout == PreparedLayout::kNvt;
    return (resources_.memory - bag_bytes - (has_parquet ? kParquetWriterBytes : 0)) / kRowBytes;
  }

  DiskNeeds disk_needs(int64_t work_present) const {
    const int64_t rows = estimated_rows_of(logs_);
    double bag_bytes = 0;
    if (options_.multi_hot_sizes) {
      Sizes id_limits(kCriteoSparse, int64_t{1} << 32);
      for (size_t i = 0; i < id_limits.size() && options_.contiguous_ids; ++i) {
        id_limits[i] = least(rows, kCriteo1TbTableRows[i]);
      }
      bag_bytes = bag_shapes(id_limits).bytes();
    }
    const bool deals =
        options_.shuffle && rows > kShuffleSweeps * window_capacity(bag_memory(bag_bytes));
    // A feature that is being numbered has its ids, its spill and its final ids besides.
    const int64_t numbering = 12 * least(resources_.threads, kCriteoSparse);
    const auto count = static_cast<double>(rows);
    return {count * (kRowBytes + std::max(numbering, deals ? kRowBytes : 0)) + bag_bytes,
            count * kRowBytes + bag_bytes, count * output_bytes_per_row(options_),
            static_cast<double>(work_present), static_cast<double>(output_.staged_bytes())};
  }

  /// Takes ids modulo the table sizes that were asked for.
  void reduce(std::span<RawRecord> rows) const {
    std::vector<std::pair<int64_t, uint32_t>> moduli;
    for (int64_t feature = 0; feature < kCriteoSparse && options_.table_rows; ++feature) {
      const int64_t size = (*options_.table_rows)[feature];
      if (id_limits_[feature] > size) moduli.emplace_back(feature, size);
    }
    if (moduli.empty()) return;
    Blocks blocks(0, std::ssize(rows));
    blocks.share_among(resources_.threads, [&] {
      while (const auto block = blocks.next()) {
        for (RawRecord& row : rows.subspan(block->first, block->count)) {
          for (const auto& [feature, size] : moduli) row.ids[feature] %= size;
        }
      }
    });
  }

  /// Leaves either columns_ or buckets_ with every row from `first` on.
  void find_rows(const Permutation& order, int64_t first, int64_t capacity) {
    buckets_ = Buckets::find(dealt_, rows_, first);
    if (buckets_) return;
    columns_ = parsed_.columns();
    if (order.count() <= kShuffleSweeps * capacity) return;
    StageProgress progress(observer_, "Shuffling on disk", StageProgress::kRows, rows_);
    buckets_ = Buckets::deal(*columns_, order, rows_, least(capacity, kMostBucketRows),
                             resources_.memory, resources_.threads, dealt_, progress);
    columns_.reset();
    parsed_.drop_columns();
    progress.finish();
  }

  /// `outputs` are in the order of their first rows.
  void write(const std::vector<Output>& outputs, const Permutation& order) {
    const auto shapes =
        options_.multi_hot_sizes ? std::optional(bag_shapes(id_limits_)) : std::nullopt;
    const int64_t bag_bytes = shapes ? bag_memory(shapes->bytes()) : 0;
    const int64_t capacity = window_capacity(bag_bytes);
    find_rows(order, outputs.front().first, capacity);
    if (shapes && !drawn_.result()) draw_bag_maps(*shapes, drawn_, observer_);
    std::optional<BagMaps> bags;
    if (shapes) bags.emplace(*shapes, drawn_, bag_bytes);

    const int64_t wanted =
        buckets_ ? rows_ : std::max(ceil_div(order.count(), kShuffleSweeps), kStretchRows);
    const Pages<RawRecord> window(std::min({rows_, capacity, wanted}));
    int64_t first = outputs.front().first;
    OutputWriters writers(
        outputs, output_,
        {output_.staging(), resources_.threads, table_rows().empty(), bags ? &*bags : nullptr});
    StageProgress progress(observer_, "Writing", StageProgress::kRows, rows_ - first);
    while (first < rows_) {
      const int64_t end = least(first + window.size(), buckets_ ? buckets_->end_of(first) : rows_);
      const auto rows = window.span(0, end - first);
      if (buckets_) {
        buckets_->load(first, rows, resources_.threads);
      } else {
        load_rows(*columns_, order, first, rows, resources_.threads);
      }
      for (int64_t done = 0; done < std::ssize(rows); done += kStretchRows) {
        const auto part = rows.subspan(done, least(kStretchRows, std::ssize(rows) - done));
        reduce(part);
        writers.write(first + done, part);
        progress.advance(std::ssize(part));
      }
      if (buckets_) buckets_->drop_before(writers.first_unfinished_row());
      first = end;
    }
    writers.wait();
    progress.finish();
  }

  const PrepareOptions& options_;
  const std::vector<RawLog>& logs_;
  const Recipe& recipe_;
  const Resources& resources_;
  const OutputDirectory& output_;
  PrepareObserver& observer_;
  ParsedLogs parsed_;
  Step dealt_;
  Step drawn_;
  int64_t rows_ = 0;
  Sizes id_limits_;
  std::optional<ColumnFiles> columns_;
  std::optional<Buckets> buckets_;
};

void announce_inputs(const std::vector<RawLog>& logs, const PrepareOptions& options,
                     const Resources& resources, PrepareObserver& observer) {
  std::string files = logs.front().path;
  if (logs.size() > 1) {
    files += fmt::format(" to {} ({} files)", logs.back().path.filename().native(), logs.size());
  }
  observer.say(fmt::format("Preparing {}, about {} rows, as {} in {}.", files,
                           format_count(estimated_rows_of(logs)), options.layout_name(),
                           options.output_dir->native()));
  observer.say(fmt::format("Threads: {}{}. Memory: up to {} (--memory_budget).", resources.threads,
                           resources.limits_threads ? ", as the budget has no room for more" : "",
                           format_bytes(resources.budget)));
}

void announce_result(const PreparedRecord& record, const PrepareOptions& options,
                     PrepareObserver& observer) {
  observer.say(fmt::format(
      "Rows: {} for training, {}; the last rows of {} give {} for validation and {} for the test.",
      format_count(record.train_rows), options.shuffle ? "shuffled" : "in order",
      record.stems.back(), format_count(record.val_rows), format_count(record.test_rows)));
  observer.say(fmt::format("Train on it with: hotrow train {}{}{}",
                           train_option_for(*options.output_dir),
                           record.table_rows.empty() ? "" : " --num_embeddings_per_feature ",
                           fmt::join(record.table_rows, ",")));
}

}  // namespace

void prepare(const PrepareOptions& options, PrepareObserver& observer) {
  const Stopwatch watch;
  check_prepare_options(options);
  const Resources resources = Resources::claim(options);
  const std::vector<RawLog> logs = find_raw_logs(options, observer);
  const Recipe recipe(options, logs);
  const OutputDirectory output(options, recipe.written);
  WorkDirectory work(work_path(options), estimated_rows_of(logs) >= kFewestDurableRows);

  if (!output.is_sealed()) {
    if (const auto record = output.finished_record()) {
      observer.say(fmt::format("{} is already prepared from these inputs and options.",
                               options.output_dir->native()));
      return announce_result(*record, options, observer);
    }
    std::vector<std::string> stems(logs.size());
    std::ranges::transform(logs, stems.begin(), &RawLog::stem);
    output.check_is_free(
        [&](const Path& file) { return may_be_written(options.layout, stems, file); });
    announce_inputs(logs, options, resources, observer);
    Preparation preparation(options, logs, recipe, resources, work, output, observer);
    try {
      output.seal(preparation.run());
    } catch (const DataError& error) {
      throw DataError("{} A rerun keeps the work that is finished.", error.what());
    }
  }
  work.clear();
  output.publish();

  const PreparedRecord record = *read_prepared_record(*options.output_dir);
  observer.say(fmt::format("Done in {:.1f} s, with at most {} of memory.", watch.seconds(),
                           format_bytes(peak_host_memory())));
  if (peak_host_memory() > resources.budget) observer.say("Note: that is over --memory_budget.");
  announce_result(record, options, observer);
}

}  // namespace hotrow
