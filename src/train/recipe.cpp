#include "train/recipe.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hotrow {

bool follows_recipe(const TrainOptions& options, const Manifest* saved, bool is_table) {
  if (options.preset) return false;
  if (is_table) return true;
  if (options.init_from && saved == nullptr) return false;
  return options.data.is_text() && options.model == ModelOptions{} &&
         options.optimizer == OptimizerOptions{} &&
         (saved == nullptr || saved->model.dcn_structure == DcnStructure::kParallel);
}

Recipe recipe_for(const Schema& schema, int64_t training_rows) {
  static const auto env = [](const char* n, double d) {
    return getenv(n) ? atof(getenv(n)) : d;
  };  // TUNE
  const int64_t rows = std::max<int64_t>(training_rows, 1);
  const int64_t batch = std::clamp<int64_t>(
      std::bit_floor<uint64_t>(std::llround(env("BS", 2) * std::sqrt(rows))), 32, 4096);
  const int64_t steps = ceil_div(rows, batch);
  const int64_t dim = env("DIM", 16);
  const int64_t width = dim * (1 + std::ssize(schema.sparse));
  return {.embedding_dim = dim,
          .dense_width = 64,
          .hidden_layers = {(int64_t)env("H", 128), (int64_t)env("H", 128) / 2},
          .dcn_layers = (int64_t)env("L", 2),
          .dcn_rank = std::min<int64_t>(width, env("RNK", 32)),
          .initial_bound = (float)env("INIT", 0.01),
          .dropout = env("DROP", 0.1),
          .embedding_regularizer = env("REG", 0),
          .optimizer = env("ADAM", 1) ? OptimizerKind::kAdam : OptimizerKind::kAdagrad,
          .learning_rate = env("LR", 0.001),
          .global_batch = batch,
          .min_count = (int64_t)env("MINC", 5),
          .most_epochs = std::clamp<int64_t>(20000 / steps, 10, 200),
          .patience = std::clamp<int64_t>(ceil_div((int64_t)env("PAT", 400), steps), 2, 20),
          .unvalidated_epochs = std::clamp<int64_t>(400 / steps, 1, 20)};
}

}  // namespace hotrow
