#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "data/id_map.h"
#include "data/row_order.h"
#include "dist/job.h"
#include "model/model.h"

namespace hotrow {

/// The global batches of one pass over a data set.
struct Pass {
  const Dataset* data = nullptr;
  int64_t batch_size = 1;
  int64_t rows = 0;         ///< After the limits. The last batch may be short.
  int64_t first_batch = 0;  ///< An earlier run did those before it.

  int64_t batches() const { return ceil_div(rows, batch_size); }
};

struct LoadedBatch {
  LoadedBatch(MemoryPool& pool, const Model& model) : device(pool, model) {}

  Batch host;  ///< This rank's slice. Its ids are table rows.
  DeviceBatch device;
  /// A signal that some rank has had. It comes with the same batch on all, so they stop together.
  int stop_signal = 0;
};

/// What one loader at a time works in: a batch in use, and a batch ahead.
struct LoaderBuffers {
  LoaderBuffers(MemoryPool& pool, const Model& model)
      : slots{{{pool, model}, {pool, model}}}, spills(model.row_cache() != nullptr) {}

  std::array<LoadedBatch, 2> slots;
  std::unique_ptr<Stream> stream;  ///< Of role kLoader.
  /// Threads that each read a whole batch. One cannot keep a GPU fed, least of all with a shuffle.
  int readers = 1;
  std::optional<IdExchange> exchange;  ///< For a shared model.
  RankBags exchanged;
  bool spills;
};

/// Reads, maps, uploads and indexes the batches of a pass on threads of its own, in order.
class Loader {
 public:
  /// The batches will be used on `compute`.
  Loader(Job& job, LoaderBuffers& buffers, Stream& compute, const IdMap& ids, const Pass& pass,
         const RowOrder& order, bool for_training);
  ~Loader();

  /// The next batch, or null after the last. It is good for whatever is queued before the next
  /// call. Throws what reading it threw.
  const LoadedBatch* next();

 private:
  void load_share(int64_t first, const IdMap& ids, const RowOrder& order, bool for_training);
  /// Until the batches before `number` are loaded and its slot is free. False if it never will be.
  bool wait_for_turn(int64_t number);
  void stop();
  void load(int64_t number, Batch& batch, bool for_training);
  int64_t batches() const { return pass_.batches() - pass_.first_batch; }

  Job& job_;
  LoaderBuffers& buffers_;
  Stream& compute_;
  Pass pass_;
  std::array<std::unique_ptr<Fence>, 2> used_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t loaded_ = 0;
  int64_t taken_ = 0;
  int64_t released_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace hotrow
