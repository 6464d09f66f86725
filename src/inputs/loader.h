#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "data/row_order.h"
#include "dist/job.h"
#include "features/id_map.h"
#include "model/model.h"

namespace hotrow {

/// The global batches of one pass over a data set.
struct Pass {
  using AddInputs = std::function<void(std::span<const int64_t> rows, Batch&)>;

  const Dataset* data = nullptr;
  int64_t batch_size = 1;
  int64_t rows = 0;         ///< After the limits. The last batch may be short.
  int64_t first_batch = 0;  ///< An earlier run did those before it.
  /// Appends the id statistics of these rows to their dense features, if the model has any.
  AddInputs add_inputs;
  /// Gives a batch of a next-item model its ItemChoice, once its ids are table rows. `step` is
  /// `steps_before` plus its number in the pass.
  std::function<void(int64_t step, Batch&)> add_choice;
  int64_t steps_before = 0;

  int64_t batches() const { return ceil_div(rows, batch_size); }
};

struct LoadedBatch {
  LoadedBatch(MemoryPool& pool, const Model& model) : device(pool, model, model.capacity()) {}

  Batch host;  ///< This rank's slice. Its ids are table rows.
  DeviceBatch device;
  /// A signal that some rank has had. It comes with the same batch on all, so they stop together.
  int stop_signal = 0;
};

/// What one loader at a time works in: a batch in use, and a batch ahead.
struct LoaderBuffers {
  /// While one batch is in use, the next one's ids are sent, and those of the one after announced.
  static constexpr int kParcels = 3;

  LoaderBuffers(MemoryPool& pool, const Model& model);

  std::array<LoadedBatch, 2> slots;
  std::unique_ptr<Stream> stream;  ///< Of role kLoader.
  /// Threads that each read a whole batch. One cannot keep a GPU fed, least of all with a shuffle.
  int readers = 1;
  /// Whether those compete with the step for the same cores.
  bool shares_cores;
  std::deque<BatchParcel> parcels;  ///< For a shared model.
  bool spills;
  std::vector<int64_t> histories;  ///< The features that are such.
};

/// Reads, maps, uploads and indexes the batches of a pass on threads of its own, in order.
///
/// In a shared model, those threads also pack each batch's ids, and next() queues the collectives
/// that carry them. All collectives of a rank therefore come from one thread, in one order.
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
  /// Tells a slice of the `samples` from `position` on how long the other ranks' histories are.
  void add_shares(const RowOrder& order, int64_t position, int64_t samples, Batch& batch) const;
  /// False if the pass has ended instead.
  bool wait_until(absl::FunctionRef<bool()> condition);
  /// Until the batches before `number` are loaded and its slot is free.
  bool wait_for_turn(int64_t number);
  void stop();
  /// Once its parcel is free.
  bool pack(int64_t number, const Batch& batch, int64_t global_samples);
  /// Queues the ids of the batches before `end`, and announces one more.
  void send_ids(int64_t end);
  bool is_shared() const { return !buffers_.parcels.empty(); }
  BatchParcel& parcel_of(int64_t number) const {
    return buffers_.parcels[number % LoaderBuffers::kParcels];
  }
  void load(int64_t number, Batch& batch, bool for_training);
  int64_t batches() const { return pass_.batches() - pass_.first_batch; }

  Job& job_;
  LoaderBuffers& buffers_;
  Stream& compute_;
  Pass pass_;
  std::array<std::unique_ptr<Fence>, 2> used_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int readers_;
  /// The batch after the one that each parcel has.
  std::array<int64_t, LoaderBuffers::kParcels> packed_{};
  int64_t announced_ = 0;
  int64_t sent_ = 0;
  int stop_signal_ = 0;
  int64_t loaded_ = 0;
  int64_t taken_ = 0;
  int64_t released_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace hotrow
