#pragma once

#include <deque>
#include <set>
#include <utility>
#include <vector>

#include "backend/cpu/worker.h"

namespace hotrow::cpu {

/// Runs the pass of a model whose weights fit a core's cache. Each thread takes a tile of samples
/// through all of it, so activations never leave that cache, and threads meet twice in a pass
/// rather than after every operation.
///
/// Tiles form groups, each with sums of its own, which are added up in order at the end. A free
/// thread takes the next group, so a slow core holds up nothing and timing changes no bit.
class TiledPass {
 public:
  TiledPass(Backend& backend, int threads, bool native_bf16);

  /// Stream::suits_tiles() and run_in_tiles().
  static bool suits(const SamplePass& pass);
  void run(const SamplePass& pass);

 private:
  struct Group {
    int64_t first = 0;
    int64_t end = 0;
    double loss_sum = 0;
  };
  /// Part of one sum over samples, and where the same part is in a group's own sums.
  struct SumPiece {
    Matrix total;
    int64_t offset = 0;
  };
  class Tile;

  void plan(const SamplePass& pass);
  void run_group(const SamplePass& pass, int64_t group, int thread);
  void add_up(const SumPiece& piece, int thread);
  /// Calls task(i, thread) for each i below `count`.
  void share(int64_t count, absl::FunctionRef<void(int64_t, int)> task) const;

  Backend& backend_;
  int threads_;
  bool native_bf16_;
  std::deque<Worker> workers_;
  std::set<std::pair<int64_t, size_t>> shapes_met_;
  Scratch scratch_;

  int64_t tile_samples_ = 0;
  std::vector<Group> groups_;
  std::vector<int64_t> sum_offsets_;  ///< For each operation.
  std::vector<SumPiece> sum_pieces_;
  int64_t sum_floats_ = 0;
  float* group_sums_ = nullptr;  ///< [groups - 1, sum_floats_]: the first group needs none.
  std::vector<double> seconds_;  ///< [threads, operations]
};

}  // namespace hotrow::cpu
