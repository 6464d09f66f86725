#include "embedding/spill_store.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "base/forks.h"
#include "base/host_memory.h"
#include "base/parallel_tasks.h"
#include "base/text.h"
#include "embedding/thread_team.h"

namespace hotrow {
namespace {

constexpr int64_t kLargestChunk = 65536;

void require_place(int64_t places) {
  if (places < SpillStore::kNowhere) return;
  throw Error("One rank has spilled more rows than it can number. Use more ranks.");
}

/// For a GPU. A row keeps its place in pinned memory, which grows as rows arrive.
class HostStore final : public SpillStore {
 public:
  HostStore(MemoryPool& pool, const SpillPlan& plan, int64_t record_bytes, ThreadTeam& team)
      : backend_(pool.backend()),
        team_(team),
        record_bytes_(record_bytes),
        block_records_(std::min(plan.most_rows, ceil_div(int64_t{64} << 20, record_bytes))) {
    // Room is made for a chunk before it is known how many of its rows have a place.
    pool.count_host(round_up(plan.most_rows + chunk(), block_records_) * record_bytes);
  }

  void reset() override { records_ = 0; }
  int64_t chunk() const override { return std::min<int64_t>(kLargestChunk, block_records_); }
  void fetch(std::span<const uint32_t> places, RowRecord* rows) override {
    team_.share(std::ssize(places), ThreadTeam::kScanPiece, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        rows[i].record = places[i] == kNowhere ? nullptr : at(places[i]);
    });
  }
  int64_t make_room(int64_t wanted, absl::FunctionRef<void()> /*fill*/) override {
    if (records_ + wanted > std::ssize(blocks_) * block_records_) grow();
    return wanted;
  }
  void replace(std::span<uint32_t> places, RowRecord* rows) override {
    uint32_t next = records_.fetch_add(std::ranges::count(places, kNowhere));
    for (uint32_t& place : places) {
      const bool is_new = place == kNowhere;
      place = is_new ? next : place;
      next += is_new ? 1 : 0;
      rows++->record = at(place);
    }
  }
  int64_t bytes() const override { return std::ssize(blocks_) * block_records_ * record_bytes_; }

 private:
  std::byte* at(uint32_t place) const {
    return static_cast<std::byte*>(blocks_[place / block_records_].get()) +
           place % block_records_ * record_bytes_;
  }

  void grow() {
    require_place((std::ssize(blocks_) + 1) * block_records_);
    // Pinned memory cannot give way, so the system would kill some process instead.
    if (available_host_memory() < int64_t{2} * block_records_ * record_bytes_) {
      throw Error(
          "The host's memory is full, with {} of spilled rows in it. Give --spill_dir to keep them "
          "in a file.",
          format_bytes(bytes()));
    }
    blocks_.push_back(backend_.allocate_staging(block_records_ * record_bytes_));
  }

  Backend& backend_;
  ThreadTeam& team_;
  int64_t record_bytes_;
  uint32_t block_records_;
  std::vector<Buffer> blocks_;
  alignas(64) std::atomic<int64_t> records_ = 0;  ///< Away from what threads only read.
};

/// A file of segments, each written whole.
///
/// Overwriting a row where it lies would cost a disk a read and a write at random. Rows instead
/// fill the holes of one segment in memory, and leave holes where they were. The next segment to be
/// filled is the emptiest, or a new one if all are over half full.
///
/// After a fork both processes read the file that they share, and neither writes to it again.
class FileStore final : public SpillStore {
 public:
  FileStore(MemoryPool& pool, const SpillPlan& plan, int64_t record_bytes)
      : directory_(plan.directory),
        record_bytes_(record_bytes),
        segment_records_(std::min({std::max<int64_t>(plan.slots / 16, 256),
                                   ceil_div(int64_t{4} << 20, record_bytes), kLargestChunk})),
        open_records_(static_cast<std::byte*>(pool.staging(segment_bytes()))),
        fetched_(static_cast<std::byte*>(pool.staging(segment_bytes()))),
        fetched_before_(static_cast<std::byte*>(pool.staging(segment_bytes()))) {
    pool.count_host(kFileSlack * plan.most_rows / 8);
  }

  void reset() override {
    file_of_segment_.clear();
    start_file();
    is_live_.clear();
    live_in_segment_.clear();
    holes_.clear();
    open_ = -1;
  }
  int64_t chunk() const override { return segment_records_; }

  void fetch(std::span<const uint32_t> places, RowRecord* rows) override {
    // All reads that need the disk are asked for before any is waited for, which keeps it busy.
    constexpr int64_t kRowsPerTask = 128;
    const int64_t count = std::ssize(places);
    std::swap(fetched_, fetched_before_);
    is_on_disk_.assign(count, 0);
    const auto read_cached = [&](int64_t task) {
      for (int64_t i = task * kRowsPerTask; i < std::min(count, (task + 1) * kRowsPerTask); ++i) {
        rows[i].record = places[i] == kNowhere ? nullptr : fetched(i).data();
        if (places[i] == kNowhere) continue;
        if (places[i] / segment_records_ == open_) {
          // Another segment may be opened before the device has read the record.
          std::memcpy(rows[i].record, in_open_segment(places[i]), record_bytes_);
        } else if (!file_of(places[i]).read_if_cached(places[i] * record_bytes_, fetched(i))) {
          is_on_disk_[i] = 1;
        }
      }
    };
    run_parallel_tasks(ceil_div(count, kRowsPerTask), read_cached, threads_);
    for (int64_t i = 0; i < count; ++i) {
      if (is_on_disk_[i] != 0) file_of(places[i]).read_at(places[i] * record_bytes_, fetched(i));
    }
  }

  int64_t make_room(int64_t wanted, absl::FunctionRef<void()> fill) override {
    if (holes_.empty()) {
      fill();
      open_next_segment();
    }
    return std::min(wanted, std::ssize(holes_));
  }

  void replace(std::span<uint32_t> places, RowRecord* rows) override {
    const std::lock_guard lock(mutex_);
    for (uint32_t& place : places) {
      if (place != kNowhere) set_live(place, false);
      place = holes_.back();
      holes_.pop_back();
      set_live(place, true);
      rows++->record = in_open_segment(place);
    }
  }

  int64_t bytes() const override { return std::ssize(live_in_segment_) * segment_bytes(); }

 private:
  void start_file() {
    const int64_t forks = fork_count();
    file_ = std::make_shared<File>(
        File::temporary(directory_.empty() ? std::filesystem::temp_directory_path() : directory_));
    posix_fadvise(file_->descriptor(), 0, 0, POSIX_FADV_RANDOM);
    forks_before_file_ = forks;
  }

  /// Keeps the old file that has the most segments, and copies the others' into a new one. However
  /// often a program forks, it so has two files.
  void leave_shared_file() {
    start_file();
    std::map<const File*, int64_t> counts;
    for (const auto& file : file_of_segment_) ++counts[file.get()];
    const File* kept =
        std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
    std::vector<std::byte> segment(segment_bytes());
    for (int64_t i = 0; i < std::ssize(file_of_segment_); ++i) {
      if (i == open_ || file_of_segment_[i].get() == kept) continue;
      file_of_segment_[i]->read_at(i * segment_bytes(), segment);
      file_->write_at(i * segment_bytes(), segment);
      file_of_segment_[i] = file_;
    }
  }

  void open_next_segment() {
    const std::span<std::byte> segment(open_records_, segment_bytes());
    if (open_ >= 0) {
      if (fork_count() != forks_before_file_) leave_shared_file();
      file_->write_at(open_ * segment_bytes(), segment);
      file_of_segment_[open_] = file_;
    }
    open_ = std::ranges::min_element(live_in_segment_) - live_in_segment_.begin();
    if (live_in_segment_.empty() || kFileSlack * live_in_segment_[open_] > segment_records_) {
      open_ = std::ssize(live_in_segment_);
      require_place((open_ + 1) * segment_records_);
      live_in_segment_.push_back(0);
      file_of_segment_.push_back(file_);
      is_live_.resize((open_ + 1) * segment_records_);
    }
    if (live_in_segment_[open_] > 0)
      file_of_segment_[open_]->read_at(open_ * segment_bytes(), segment);
    for (int64_t place = (open_ + 1) * segment_records_; place-- > open_ * segment_records_;) {
      if (!is_live_[place]) holes_.push_back(place);
    }
  }

  int64_t segment_bytes() const { return segment_records_ * record_bytes_; }
  const File& file_of(uint32_t place) const { return *file_of_segment_[place / segment_records_]; }
  std::byte* in_open_segment(uint32_t place) const {
    return open_records_ + place % segment_records_ * record_bytes_;
  }
  std::span<std::byte> fetched(int64_t i) const {
    return {fetched_ + i * record_bytes_, static_cast<size_t>(record_bytes_)};
  }
  void set_live(uint32_t place, bool is_live) {
    is_live_[place] = is_live;
    live_in_segment_[place / segment_records_] += is_live ? 1 : -1;
  }

  Path directory_;
  int64_t record_bytes_;
  int64_t segment_records_;
  std::byte* open_records_;
  std::byte* fetched_;
  std::byte* fetched_before_;
  std::shared_ptr<File> file_;  ///< The one that is written to.
  int64_t forks_before_file_ = 0;
  std::vector<std::shared_ptr<File>> file_of_segment_;
  std::mutex mutex_;           ///< For replace().
  std::vector<bool> is_live_;  ///< By place.
  std::vector<int32_t> live_in_segment_;
  int64_t open_ = -1;
  std::vector<uint32_t> holes_;  ///< Of the open segment.
  std::vector<uint8_t> is_on_disk_;
  /// The run's, since a loader's thread would get all of the machine's. With a second team OpenMP's
  /// threads also stop spinning, which would take the time that these reads need.
  int threads_ = omp_get_max_threads();
};

}  // namespace

int64_t SpillPlan::most_bytes(int64_t row_bytes) const {
  return most_rows * row_bytes * (to_host_memory ? 1 : SpillStore::kFileSlack);
}

std::unique_ptr<SpillStore> SpillStore::make(MemoryPool& pool, const SpillPlan& plan,
                                             int64_t record_bytes, ThreadTeam& team) {
  if (plan.to_host_memory) return std::make_unique<HostStore>(pool, plan, record_bytes, team);
  return std::make_unique<FileStore>(pool, plan, record_bytes);
}

}  // namespace hotrow
