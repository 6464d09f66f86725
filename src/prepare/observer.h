#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

namespace hotrow {

/// Hears how a preparation goes, from one thread at a time.
class PrepareObserver {
 public:
  virtual ~PrepareObserver() = default;

  virtual void say(const std::string& line) = 0;
  virtual void begin_stage(const std::string& title, const std::string& unit) = 0;
  virtual void show(int64_t done, int64_t total) = 0;
  virtual void end_stage(int64_t total) = 0;
};

/// One stage's progress, which any thread may advance.
class StageProgress {
 public:
  struct Unit {
    const char* name;
    int64_t size;
  };
  static constexpr Unit kRows{"rows", 1};
  static constexpr Unit kBytes{"MiB", 1 << 20};
  static constexpr Unit kIds{"M ids", 1'000'000};

  StageProgress(PrepareObserver& observer, const std::string& title, Unit unit, int64_t total)
      : observer_(observer), unit_size_(unit.size), total_((total + unit.size - 1) / unit.size) {
    observer_.begin_stage(title, unit.name);
  }

  void advance(int64_t amount) {
    const std::lock_guard lock(mutex_);
    observer_.show((done_ += amount) / unit_size_, total_);
  }
  void finish() { observer_.end_stage(total_); }

 private:
  PrepareObserver& observer_;
  int64_t unit_size_;
  int64_t total_;
  int64_t done_ = 0;
  std::mutex mutex_;
};

}  // namespace hotrow
