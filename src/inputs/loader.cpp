#include "inputs/loader.h"

#include <algorithm>
#include <vector>

#include "base/stopwatch.h"

namespace hotrow {
namespace {

constexpr std::chrono::duration<double> kHeadStart(30e-6);

int pending_signal() {
  return Job::takes_signals ? Job::stop_signal.load() : 0;
}

}  // namespace

LoaderBuffers::LoaderBuffers(MemoryPool& pool, const Model& model)
    : slots{{{pool, model}, {pool, model}}},
      shares_cores(pool.backend().kind() == "cpu"),
      spills(model.placement().cached_rows() > 0),
      histories(model.config().embedding.histories()) {
  for (int i = 0; i < kParcels && model.placement().is_shared; ++i)
    parcels.emplace_back(pool, model);
}

Loader::Loader(Job& job, LoaderBuffers& buffers, Stream& compute, const IdMap& ids,
               const Pass& pass, const RowOrder& order, bool for_training)
    : job_(job),
      buffers_(buffers),
      compute_(compute),
      pass_(pass),
      used_{compute.make_fence(), compute.make_fence()},
      // A thread stays with its batch until that is loaded, so each parcel needs one.
      readers_(std::max<int>(buffers.readers, std::ssize(buffers.parcels))) {
  // Steps of an earlier pass may still be reading the buffers.
  for (const auto& fence : used_) fence->mark();
  try {
    for (int reader = 0; reader < readers_; ++reader) {
      threads_.emplace_back(&Loader::load_share, this, reader, std::cref(ids), order, for_training);
    }
  } catch (...) {
    {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    stop();
    throw;
  }
}

Loader::~Loader() {
  stop();
  job_.guard([&] { std::ranges::for_each(buffers_.parcels, &BatchParcel::abandon); });
}

void Loader::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  for (std::thread& thread : threads_) thread.join();
}

bool Loader::wait_until(absl::FunctionRef<bool()> condition) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || stopping_ || condition(); });
  return !failure_ && !stopping_;
}

bool Loader::wait_for_turn(int64_t number) {
  return wait_until([&] {
    return number == loaded_ && number < released_ + 2 && (!is_shared() || number < sent_);
  });
}

bool Loader::pack(int64_t number, const Batch& batch, int64_t global_samples) {
  if (!wait_until([&] { return number < loaded_ + LoaderBuffers::kParcels; })) return false;
  job_.guard([&] { parcel_of(number).pack(batch, global_samples); });
  const std::lock_guard lock(mutex_);
  packed_[number % LoaderBuffers::kParcels] = number + 1;
  changed_.notify_all();
  return true;
}

void Loader::send_ids(int64_t end) {
  while (sent_ < end) {
    // A step ahead of the ids, so that the sizes are there when the host needs them.
    for (; announced_ < std::min(sent_ + 2, batches()); ++announced_) {
      if (!wait_until([&] { return packed_[announced_ % LoaderBuffers::kParcels] > announced_; }))
        std::rethrow_exception(failure_);
      parcel_of(announced_).announce(pending_signal());
    }
    stop_signal_ = std::max(stop_signal_, parcel_of(sent_).send());
    const std::lock_guard lock(mutex_);
    ++sent_;
    changed_.notify_all();
  }
}

void Loader::load(int64_t number, Batch& batch, bool for_training) {
  LoadedBatch& slot = buffers_.slots[number % 2];
  std::swap(slot.host, batch);
  used_[number % 2]->wait();
  job_.note_finished_step();
  slot.device.load(*buffers_.stream, slot.host, for_training,
                   is_shared() ? &parcel_of(number) : nullptr);
  buffers_.stream->wait();
}

void Loader::add_shares(const RowOrder& order, int64_t position, int64_t samples,
                        Batch& batch) const {
  batch.shares.clear();
  std::vector<int64_t> rows;
  for (int rank = 0; rank < job_.ranks(); ++rank) {
    const auto add = [&](RankShare& share, int64_t count) {
      share = {share.before + (rank < job_.rank() ? count : 0), std::max(share.most, count),
               share.all + count};
    };
    const Slice slice = Slice::of(samples, rank, job_.ranks());
    rows.resize(slice.count);
    order.fill(position + slice.first, rows);
    add(batch.shares[-1], slice.count);
    for (const int64_t feature : buffers_.histories)
      add(batch.shares[feature], pass_.data->count_ids(rows, feature));
  }
}

void Loader::load_share(int64_t first, const IdMap& ids, const RowOrder& order, bool for_training) {
  std::vector<int64_t> rows;
  Batch batch;
  double seconds_loading = 0;
  for (int64_t number = first; number < batches(); number += readers_) {
    try {
      const int64_t position = (pass_.first_batch + number) * pass_.batch_size;
      const int64_t samples = std::min(pass_.batch_size, pass_.rows - position);
      const Slice slice = Slice::of(samples, job_.rank(), job_.ranks());
      job_.guard([&] {
        rows.resize(slice.count);
        order.fill(position + slice.first, rows);
        batch.choice = {};
        pass_.data->read(rows, batch);
        if (pass_.add_inputs) pass_.add_inputs(rows, batch);
        ids.apply(batch);
        if (is_shared() && !buffers_.histories.empty()) add_shares(order, position, samples, batch);
        if (pass_.add_choice)
          pass_.add_choice(pass_.steps_before + pass_.first_batch + number, batch);
      });
      if ((is_shared() && !pack(number, batch, samples)) || !wait_for_turn(number)) return;
      // This thread wakes as a step begins. If it took a core at once, the step's other threads
      // would idle. A moment later they have their work, and take over that core's share.
      if (buffers_.shares_cores && seconds_loading > 2 * kHeadStart.count())
        std::this_thread::sleep_for(kHeadStart);
      const Stopwatch loading;
      job_.guard([&] { load(number, batch, for_training); });
      seconds_loading = loading.seconds();
    } catch (...) {
      // In its turn, so that the error is the first bad batch's whichever thread is fastest.
      if (!is_shared() && !wait_for_turn(number)) return;
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
      changed_.notify_all();
      return;
    }
    const std::lock_guard lock(mutex_);
    ++loaded_;
    changed_.notify_all();
  }
}

const LoadedBatch* Loader::next() {
  if (taken_ > released_) used_[released_ % 2]->mark();
  if (is_shared()) send_ids(std::min(taken_ + 2, batches()));
  std::unique_lock lock(mutex_);
  const auto wait_for_batch = [&] {
    changed_.wait(lock, [&] { return loaded_ > taken_ || failure_; });
    if (loaded_ == taken_) std::rethrow_exception(failure_);
  };
  // Before the batch after it is let in, which would take the slots that this one still needs.
  if (buffers_.spills && taken_ < batches()) {
    wait_for_batch();
    buffers_.slots[taken_ % 2].device.settle(compute_);
  }
  released_ = taken_;
  changed_.notify_all();
  if (taken_ == batches()) return nullptr;
  wait_for_batch();
  LoadedBatch& batch = buffers_.slots[taken_++ % 2];
  batch.stop_signal = is_shared() ? stop_signal_ : pending_signal();
  return &batch;
}

}  // namespace hotrow
