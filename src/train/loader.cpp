#include "train/loader.h"

#include <algorithm>
#include <vector>

namespace hotrow {

Loader::Loader(LoaderBuffers& buffers, Stream& compute, const IdMap& ids, const Pass& pass,
               const RowOrder& order, bool for_training)
    : buffers_(buffers), pass_(pass), used_{compute.make_fence(), compute.make_fence()} {
  // Steps of an earlier pass may still be reading the buffers.
  for (const auto& fence : used_) fence->mark();
  thread_ = std::thread([this, &ids, order, for_training] {
    try {
      load_all(ids, order, for_training);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
      changed_.notify_all();
    }
  });
}

Loader::~Loader() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  thread_.join();
}

void Loader::load_all(const IdMap& ids, const RowOrder& order, bool for_training) {
  std::vector<int64_t> rows;
  for (int64_t number = 0; number < pass_.batches(); ++number) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || number < released_ + 2; });
    if (stopping_) return;
    lock.unlock();

    LoadedBatch& slot = buffers_.slots[number % 2];
    const int64_t first = number * pass_.batch_size;
    rows.resize(std::min(pass_.batch_size, pass_.rows - first));
    order.fill(first, rows);
    pass_.data->read(rows, slot.host);
    ids.apply(slot.host);
    used_[number % 2]->wait();
    slot.device.load(*buffers_.stream, slot.host, for_training);
    buffers_.stream->wait();

    lock.lock();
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
