#include "inputs/inputs.h"

#include <algorithm>

#include "base/text.h"
#include "data/criteo/random_data.h"
#include "inputs/criteo_inputs.h"
#include "inputs/row_choice.h"
#include "options/agreement.h"

namespace hotrow {
namespace {

constexpr int64_t kRandomBatches = 10;

Splits open_whole_splits(const Settings& settings, Job& job, Console& console) {
  if (!settings.data.is_random()) return open_criteo_splits(settings, job, console);
  console.say("No data was given, so this run trains on RANDOM data. Its AUC means nothing.");
  const LoopSettings& loop = settings.loop;
  const auto random = [&](int split, std::optional<int64_t> batches, int64_t batch_size) {
    return make_random_data(settings.table_rows(), batches.value_or(kRandomBatches) * batch_size,
                            RandomKey{static_cast<uint64_t>(loop.seed)}.at(split).value);
  };
  return {random(0, loop.limit_train_batches, settings.global_batch),
          random(1, loop.limit_val_batches, settings.global_test_batch),
          random(2, loop.limit_test_batches, settings.global_test_batch)};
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
  for (const Pass* pass : {&train, &val, &test, &held_out}) {
    if (pass->data == nullptr) continue;
    capacity.samples =
        std::max(capacity.samples, ceil_div(std::min(pass->batch_size, pass->rows), ranks));
    capacity.bags.resize(pass->data->schema().sparse.size());
    for (int64_t feature = 0; BagLengths & lengths : capacity.bags)
      lengths.cover(pass->data->bag_lengths(feature++));
  }
  return capacity;
}

std::string Inputs::id_form() const {
  for (const Pass* pass : {&train, &val, &test}) {
    if (pass->data != nullptr) return pass->data->id_form();
  }
  return "";
}

Splits open_splits(const Settings& settings, TableInputs* table, Job& job, Console& console) {
  job.now_doing("opening the data");
  Splits splits = table != nullptr ? table->open(settings, job, console)
                                   : open_whole_splits(settings, job, console);
  const auto rows = [](const auto& data) { return format_count(data ? data->rows() : 0); };
  require_agreement(job,
                    {{"the number of training rows", rows(splits.train)},
                     {"the number of validation rows", rows(splits.val)},
                     {"the number of test rows", rows(splits.test)}},
                    "Give every rank all of the data: each picks its own rows from it.");
  if (settings.holds_out && table == nullptr) {
    const std::shared_ptr<const Dataset> all = std::move(splits.train);
    Splits parts =
        split_rows(all, choose_held_out(*all, settings, "", [](int64_t) { return 0.0; }, console));
    splits = {std::move(parts.train), std::move(parts.val), std::move(splits.test)};
  }
  if (const double rate = settings.data.undersampling_rate;
      rate < 1 && splits.train && settings.epochs > 0)
    splits.train = undersample(std::move(splits.train), rate, settings.loop.seed, job, console);
  return splits;
}

Inputs plan_passes(Splits splits, const Settings& settings, Console& console) {
  const LoopSettings& loop = settings.loop;
  Inputs inputs{std::move(splits)};
  inputs.train =
      limited_pass(inputs.splits.train.get(), settings.global_batch, loop.limit_train_batches);
  inputs.val =
      limited_pass(inputs.splits.val.get(), settings.global_test_batch, loop.limit_val_batches);
  inputs.test =
      limited_pass(inputs.splits.test.get(), settings.global_test_batch, loop.limit_test_batches);
  if (settings.trains_on_held_out)
    inputs.held_out = limited_pass(inputs.splits.val.get(), settings.global_batch, std::nullopt);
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

const Dataset* held_out_rows(const Inputs& inputs, const Settings& settings) {
  // Undersampled rows and whole ones do not add up.
  const bool are_counted = settings.holds_out && !settings.data.val_fraction &&
                           settings.epochs > 0 && settings.data.undersampling_rate == 1 &&
                           !settings.model.predicts_next_item();
  return are_counted ? inputs.val.data : nullptr;
}

}  // namespace hotrow
