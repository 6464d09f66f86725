#include "train/inputs.h"

#include <omp.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "data/criteo_text.h"
#include "data/paths.h"
#include "data/random_data.h"
#include "train/agreement.h"

namespace hotrow {
namespace {

constexpr int64_t kRandomBatches = 10;
constexpr int64_t kDefaultMinCount = 5;

Path cache_directory(const DataOptions& options) {
  if (options.cache_dir) return *options.cache_dir;
  std::error_code error;
  Path directory = std::filesystem::temp_directory_path(error);
  if (!error) return directory;
  throw DataError("$TMPDIR or /tmp cannot hold the parsed text: {}. Give --cache_dir.",
                  error.message());
}

/// While it lives, this rank has the threads of those on its host, which are waiting for it.
class BorrowedThreads {
 public:
  explicit BorrowedThreads(const Job& job) {
    omp_set_num_threads(std::max<int>(
        own_, std::min<int64_t>(own_ * std::ssize(job.neighbours()), omp_get_num_procs())));
  }
  BorrowedThreads(const BorrowedThreads&) = delete;
  ~BorrowedThreads() { omp_set_num_threads(own_); }

 private:
  int own_ = omp_get_max_threads();
};

/// The first rank whose open files this one can reach through /proc.
int parsing_rank(Job& job) {
  std::error_code ignored;
  const auto spaces =
      job.all_gather(std::filesystem::read_symlink("/proc/self/ns/pid", ignored), "the data");
  return *std::ranges::find(job.neighbours(), spaces[job.rank()],
                            [&](int rank) { return spaces[rank]; });
}

std::unique_ptr<Dataset> parse_text(const std::vector<Path>& files, const DataOptions& options,
                                    const std::string& split, Job& job, Console& console) {
  if (files.empty()) return nullptr;
  const int parser = parsing_rank(job);
  std::optional<ParsedText> text;
  std::string offer;
  if (job.rank() == parser) {
    job.now_doing("parsing text");
    const BorrowedThreads threads(job);
    ProgressBar bar(console, fmt::format("Parsing {} set", split), "MiB");
    text.emplace(
        parse_criteo_text(files, cache_directory(options), [&](int64_t done, int64_t total) {
          if (bar.is_due()) bar.show(done >> 20, total >> 20);
        }));
    offer = pack_strings(
        {fmt::format("/proc/{}/fd/{}", getpid(), text->cache.descriptor()), text->description});
  }
  const auto parsed = unpack_strings(job.all_gather(offer, "the parsed text")[parser]);
  if (!text) text.emplace(File::open(parsed[0]), parsed[1]);
  job.barrier("the parsed text");
  return open_parsed_text(*text);
}

Splits open_splits(const TrainOptions& options, const Settings& settings, Job& job,
                   Console& console) {
  const DataOptions& data = options.data;
  if (data.npy_directory) {
    return open_criteo_npy(*data.npy_directory, data.npy_layout.value_or(CriteoLayout::kTerabyte));
  }
  if (data.is_text()) {
    // A mistyped validation path is reported before the long parse of the training data.
    const auto train = expand_paths(data.train);
    const auto val = expand_paths(data.val);
    const auto test = expand_paths(data.test);
    return {parse_text(train, data, "train", job, console),
            parse_text(val, data, "val", job, console),
            parse_text(test, data, "test", job, console)};
  }

  console.say("No data was given, so this run trains on RANDOM data. Its AUC means nothing.");
  const LoopOptions& loop = options.loop;
  const auto random = [&](int split, std::optional<int64_t> batches, int64_t batch_size) {
    return make_random_data(settings.table_rows(), batches.value_or(kRandomBatches) * batch_size,
                            RandomKey{static_cast<uint64_t>(loop.seed)}.at(split).value);
  };
  return {random(0, loop.limit_train_batches, settings.global_batch),
          random(1, loop.limit_val_batches, settings.global_test_batch),
          random(2, loop.limit_test_batches, settings.global_test_batch)};
}

IdMap fit_on_leader(const Dataset& train, int64_t min_count, Job& job) {
  std::optional<IdMap> fitted;
  if (job.is_leader()) {
    const BorrowedThreads threads(job);
    fitted = IdMap::fit(train, min_count);
  }
  std::vector<std::vector<int64_t>> vocabularies;
  for (size_t table = 0; table < train.schema().sparse.size() && !job.is_alone(); ++table) {
    const auto own = fitted ? std::as_bytes(std::span(fitted->vocabularies()[table]))
                            : std::span<const std::byte>();
    const std::string bytes =
        job.broadcast({reinterpret_cast<const char*>(own.data()), own.size()}, "the vocabularies");
    if (fitted) continue;
    auto& ids = vocabularies.emplace_back(bytes.size() / sizeof(int64_t));
    std::ranges::copy(bytes, reinterpret_cast<char*>(ids.data()));
  }
  return fitted ? std::move(*fitted) : IdMap::from_vocabularies(std::move(vocabularies));
}

Pass limited_pass(const Dataset* data, int64_t batch_size, std::optional<int64_t> batches) {
  if (data == nullptr) return {};
  return {data, batch_size, batches ? std::min(data->rows(), *batches * batch_size) : data->rows()};
}

void announce(const char* title, const Pass& pass, Console& console) {
  if (pass.data == nullptr || pass.data->rows() == 0) return;
  const std::string used = pass.rows == pass.data->rows() ? "" : format_count(pass.rows) + " of ";
  console.say("{} data: {}{} rows of {}", title, used, format_count(pass.data->rows()),
              pass.data->describe());
}

}  // namespace

BatchCapacity Inputs::capacity(int ranks) const {
  BatchCapacity capacity{.samples = 1};
  for (const Pass* pass : {&train, &val, &test}) {
    if (pass->data == nullptr) continue;
    capacity.samples =
        std::max(capacity.samples, ceil_div(std::min(pass->batch_size, pass->rows), ranks));
    capacity.longest_bags.resize(pass->data->schema().sparse.size());
    for (int64_t feature = 0; int64_t& longest : capacity.longest_bags) {
      longest = std::max(longest, pass->data->longest_bag(feature++));
    }
  }
  return capacity;
}

std::string Inputs::id_form() const {
  for (const Pass* pass : {&train, &val, &test}) {
    if (pass->data != nullptr) return pass->data->id_form();
  }
  return "";
}

Inputs open_inputs(const TrainOptions& options, const Settings& settings, Job& job,
                   Console& console) {
  const LoopOptions& loop = options.loop;
  job.now_doing("opening the data");
  Inputs inputs{open_splits(options, settings, job, console)};
  const auto rows = [](const auto& data) { return format_count(data ? data->rows() : 0); };
  require_agreement(job,
                    {{"the number of training rows", rows(inputs.splits.train)},
                     {"the number of validation rows", rows(inputs.splits.val)},
                     {"the number of test rows", rows(inputs.splits.test)}},
                    "Give every rank all of the data: each picks its own rows from it.");
  inputs.train =
      limited_pass(inputs.splits.train.get(), settings.global_batch, loop.limit_train_batches);
  inputs.val =
      limited_pass(inputs.splits.val.get(), settings.global_test_batch, loop.limit_val_batches);
  inputs.test =
      limited_pass(inputs.splits.test.get(), settings.global_test_batch, loop.limit_test_batches);
  if (loop.drop_last_training_batch) {
    if (inputs.train.rows > 0 && inputs.train.rows < settings.global_batch) {
      throw OptionError(
          "--drop_last_training_batch would drop all {} training rows, as a batch has {}. Use "
          "a smaller batch.",
          inputs.train.rows, settings.global_batch);
    }
    inputs.train.rows -= inputs.train.rows % settings.global_batch;
  }
  announce("Train", inputs.train, console);
  announce("Val", inputs.val, console);
  announce("Test", inputs.test, console);
  if (inputs.val.data == nullptr) console.say("Note: there is no --val_data, so no validation.");
  return inputs;
}

IdMap fit_vocabularies(const TrainOptions& options, const Inputs& inputs, Settings& settings,
                       Job& job, Console& console) {
  const int64_t min_count = options.data.min_count.value_or(kDefaultMinCount);
  console.say("Counting ids: those seen {} times or more get rows of their own (--min_count).",
              min_count);
  job.now_doing("counting ids");
  IdMap ids = fit_on_leader(*inputs.splits.train, min_count, job);
  for (size_t table = 0; table < ids.table_rows().size(); ++table) {
    settings.model.embedding.tables[table].rows = ids.table_rows()[table];
  }
  return ids;
}

}  // namespace hotrow
