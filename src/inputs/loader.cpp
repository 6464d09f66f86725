#include "inputs/loader.h"

#include <algorithm>
#include <vector>

namespace hotrow {

Loader::Loader(Job& job, LoaderBuffers& buffers, Stream& compute, const IdMap& ids,
               const Pass& pass, const RowOrder& order, bool for_training)
    : job_(job),
      buffers_(buffers),
      compute_(compute),
      pass_(pass),
      used_{compute.make_fence(), compute.make_fence()} {
  // Steps of an earlier pass may still be reading the buffers.
  for (const auto& fence : used_) fence->mark();
  try {
    for (int reader = 0; reader < buffers.readers; ++reader) {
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
}

void Loader::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  for (std::thread& thread : threads_) thread.join();
}

bool Loader::wait_for_turn(int64_t number) {
  std::unique_lock lock(mutex_);
  // On stopping, every rank still loads the batches that have room. Otherwise one that had got
  // further would wait for good in an exchange.
  const auto has_room = [&] { return number < released_ + 2; };
  changed_.wait(lock, [&] { return failure_ || (has_room() ? number == loaded_ : stopping_); });
  return !failure_ && has_room();
}

void Loader::load(int64_t number, Batch& batch, bool for_training) {
  LoadedBatch& slot = buffers_.slots[number % 2];
  std::swap(slot.host, batch);
  slot.stop_signal = Job::takes_signals ? Job::stop_signal.load() : 0;
  if (buffers_.exchange)
    slot.stop_signal = buffers_.exchange->run(slot.host, slot.stop_signal, buffers_.exchanged);
  used_[number % 2]->wait();
  slot.device.load(*buffers_.stream, slot.host, for_training, &buffers_.exchanged);
  buffers_.stream->wait();
}

void Loader::load_share(int64_t first, const IdMap& ids, const RowOrder& order, bool for_training) {
  std::vector<int64_t> rows;
  Batch batch;
  for (int64_t number = first; number < batches(); number += buffers_.readers) {
    try {
      const int64_t position = (pass_.first_batch + number) * pass_.batch_size;
      const Slice slice =
          Slice::of(std::min(pass_.batch_size, pass_.rows - position), job_.rank(), job_.ranks());
      job_.guard([&] {
        rows.resize(slice.count);
        order.fill(position + slice.first, rows);
        pass_.data->read(rows, batch);
        ids.apply(batch);
      });
      if (!wait_for_turn(number)) return;
      job_.guard([&] { load(number, batch, for_training); });
    } catch (...) {
      // In its turn, so that the error is the first bad batch's whichever thread is fastest.
      if (!wait_for_turn(number)) return;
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
  return &buffers_.slots[taken_++ % 2];
}

}  // namespace hotrow
