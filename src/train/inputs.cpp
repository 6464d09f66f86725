#include "train/inputs.h"

#include <algorithm>

#include "base/text.h"
#include "data/criteo_text.h"
#include "data/paths.h"
#include "data/random_data.h"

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

std::unique_ptr<Dataset> parse_text(const std::vector<Path>& files, const DataOptions& options,
                                    const std::string& split, Console& console) {
  if (files.empty()) return nullptr;
  ProgressBar bar(console, fmt::format("Parsing {} set", split), "MiB");
  return open_criteo_text(files, cache_directory(options), [&](int64_t done, int64_t total) {
    if (bar.is_due()) bar.show(done >> 20, total >> 20);
  });
}

Splits open_splits(const TrainOptions& options, const Settings& settings, Console& console) {
  const DataOptions& data = options.data;
  if (data.npy_directory) {
    return open_criteo_npy(*data.npy_directory, data.npy_layout.value_or(CriteoLayout::kTerabyte));
  }
  if (data.is_text()) {
    // A mistyped validation path is reported before the long parse of the training data.
    const auto train = expand_paths(data.train);
    const auto val = expand_paths(data.val);
    const auto test = expand_paths(data.test);
    return {parse_text(train, data, "train", console), parse_text(val, data, "val", console),
            parse_text(test, data, "test", console)};
  }

  console.say("No data was given, so this run trains on RANDOM data. Its AUC means nothing.");
  const LoopOptions& loop = options.loop;
  const auto random = [&](int split, std::optional<int64_t> batches, int64_t batch_size) {
    return make_random_data(settings.table_rows(), batches.value_or(kRandomBatches) * batch_size,
                            RandomKey{static_cast<uint64_t>(loop.seed)}.at(split).value);
  };
  const int64_t test_batch_size = loop.test_batch_size.value_or(loop.batch_size);
  return {random(0, loop.limit_train_batches, loop.batch_size),
          random(1, loop.limit_val_batches, test_batch_size),
          random(2, loop.limit_test_batches, test_batch_size)};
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

BatchCapacity Inputs::capacity() const {
  BatchCapacity capacity{.samples = 1};
  for (const Pass* pass : {&train, &val, &test}) {
    if (pass->data == nullptr) continue;
    capacity.samples = std::max(capacity.samples, std::min(pass->batch_size, pass->rows));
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

Inputs open_inputs(const TrainOptions& options, const Settings& settings, Console& console) {
  const LoopOptions& loop = options.loop;
  const int64_t test_batch_size = loop.test_batch_size.value_or(loop.batch_size);
  Inputs inputs{open_splits(options, settings, console)};
  inputs.train = limited_pass(inputs.splits.train.get(), loop.batch_size, loop.limit_train_batches);
  inputs.val = limited_pass(inputs.splits.val.get(), test_batch_size, loop.limit_val_batches);
  inputs.test = limited_pass(inputs.splits.test.get(), test_batch_size, loop.limit_test_batches);
  if (loop.drop_last_training_batch) {
    if (inputs.train.rows > 0 && inputs.train.rows < loop.batch_size) {
      throw OptionError(
          "--drop_last_training_batch would drop all {} training rows, as --batch_size is {}. Use "
          "a smaller batch.",
          inputs.train.rows, loop.batch_size);
    }
    inputs.train.rows -= inputs.train.rows % loop.batch_size;
  }
  announce("Train", inputs.train, console);
  announce("Val", inputs.val, console);
  announce("Test", inputs.test, console);
  if (inputs.val.data == nullptr) console.say("Note: there is no --val_data, so no validation.");
  return inputs;
}

IdMap fit_vocabularies(const TrainOptions& options, const Inputs& inputs, Settings& settings,
                       Console& console) {
  const int64_t min_count = options.data.min_count.value_or(kDefaultMinCount);
  console.say("Counting ids: those seen {} times or more get rows of their own (--min_count).",
              min_count);
  IdMap ids = IdMap::fit(*inputs.splits.train, min_count);
  for (size_t table = 0; table < ids.table_rows().size(); ++table) {
    settings.model.embedding.tables[table].rows = ids.table_rows()[table];
  }
  return ids;
}

}  // namespace hotrow
