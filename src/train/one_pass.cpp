#include "train/one_pass.h"

#include <cmath>
#include "train/training_loop.h"

namespace hotrow {

StepState state_after(int64_t steps) {
  return {.adam_decay1 = std::pow(kAdamBeta1, steps), .adam_decay2 = std::pow(kAdamBeta2, steps)};
}

int train_one_pass(const Run& run, const Pass& pass, double learning_rate, int64_t steps) {
  Settings settings = run.settings;
  settings.epochs = 1;
  settings.schedule = {learning_rate};
  const Inputs inputs{.train = pass, .columns = run.inputs.columns};
  const QuietRun quiet(run, std::move(settings), inputs, run.work);
  run.work.model.set_state(*run.work.stream, state_after(steps));
  TrainSummary summary;
  run_epochs(*quiet, nullptr, summary);
  return summary.stop_signal;
}

}  // namespace hotrow
