#include "prepare/output_writers.h"

#include <algorithm>
#include <utility>

namespace hotrow {

void OutputWriters::write(int64_t first, std::span<const RawRecord> rows) {
  written_ = first + std::ssize(rows);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    const int64_t from = std::max(first, output.first);
    const int64_t to = std::min(written_, output.end);
    if (from >= to) continue;
    if (from == output.first) {
      make_directory((context_.directory / output.name).parent_path());
      writers_[i] = output.open(context_);
    }
    writers_[i]->write(rows.subspan(from - first, to - from));
    if (to < output.end) continue;
    std::deque<File> files = std::exchange(writers_[i], nullptr)->finish();
    wait();
    first_syncing_row_ = output.first;
    syncing_ = std::async(std::launch::async, [this, &output, files = std::move(files)]() mutable {
      for (File& file : files) file.sync();
      directory_.step_of(output.name).finish();
    });
  }
}

void OutputWriters::wait() {
  if (syncing_.valid()) syncing_.get();
}

int64_t OutputWriters::first_unfinished_row() const {
  int64_t row = syncing_.valid() ? first_syncing_row_ : written_;
  for (const Output& output : outputs_) {
    if (output.end > written_) row = std::min(row, output.first);
  }
  return row;
}

}  // namespace hotrow
