#include "train/loader.h"

#include <algorithm>
#include <vector>

namespace hotrow {

Loader::Loader(LoaderBuffers& buffers, Stream& compute, const IdMap& ids, const Pass& pass,
               const RowOrder& order, bool for_training)
    : buffers_(buffers), pass_(pass), used_{compute.make_fence(), compute.make_fence()} {
  // Steps of an earlier pass may still be reading the buffers.
  for (const auto& fence : used_) fence->mark();
  try {
    for (int reader = 0; reader < buffers.readers; ++reader) {
      threads_.emplace_back(&Loader::load_share, this, reader, std::cref(ids), order, for_training);
    }
  } catch (...) {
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
  changed_.wait(lock, [&] { return stopping_ || (number == loaded_ && number < released_ + 2); });
  return !stopping_;
}

void Loader::load_share(int64_t first, const IdMap& ids, const RowOrder& order, bool for_training) {
  std::vector<int64_t> rows;
  Batch batch;
  for (int64_t number = first; number < pass_.batches(); number += buffers_.readers) {
    try {
      const int64_t position = number * pass_.batch_size;
      rows.resize(std::min(pass_.batch_size, pass_.rows - position));
      order.fill(position, rows);
      pass_.data->read(rows, batch);
      ids.apply(batch);
      if (!wait_for_turn(number)) return;

      LoadedBatch& slot = buffers_.slots[number % 2];
      std::swap(slot.host, batch);
      used_[number % 2]->wait();
      slot.device.load(*buffers_.stream, slot.host, for_training);
      buffers_.stream->wait();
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
  released_ = taken_;
  changed_.notify_all();
  if (taken_ == pass_.batches()) return nullptr;
  changed_.wait(lock, [&] { return loaded_ > taken_ || failure_; });
  if (loaded_ == taken_) std::rethrow_exception(failure_);
  return &buffers_.slots[taken_++ % 2];
}

}  // namespace hotrow
