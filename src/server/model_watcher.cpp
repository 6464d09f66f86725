#include "server/model_watcher.h"

#include <fmt/ranges.h>
#include <malloc.h>
#include <sys/stat.h>
#include <set>
#include "base/text.h"

namespace hotrow {
namespace {

constexpr std::chrono::milliseconds kPollInterval{100};
/// A model may have failed for want of memory, or through a disk that has come back.
constexpr double kSecondsToRetry = 30;

/// It changes whenever a file of the model does.
std::string state_of(const Path& path) {
  try {
    std::set<std::string> files;
    for (const Path& file : std::filesystem::directory_iterator(find_model(path))) {
      struct stat status{};
      stat(file.c_str(), &status);
      files.insert(file.filename().native() +
                   bytes_of(status.st_dev, status.st_ino, status.st_size, status.st_ctim));
    }
    return fmt::to_string(fmt::join(files, ""));
  } catch (const std::exception&) {
    return "";
  }
}

}  // namespace

ModelWatcher::ModelWatcher(Path path, Load load, Tell tell, ServerMetrics& metrics)
    : path_(std::move(path)), load_(std::move(load)), tell_(std::move(tell)), metrics_(metrics) {
  std::string state = state_of(path_);
  current_ = load_();
  thread_ = std::jthread(std::bind_front(&ModelWatcher::watch, this), std::move(state));
}

std::shared_ptr<ServedModel> ModelWatcher::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

std::optional<std::string> ModelWatcher::try_to_switch() {
  try {
    retired_ = load_();
  } catch (const std::exception& error) {
    return error.what();
  }
  if (retired_->is_ranker() != current_->is_ranker())
    return "A ranker and a next-item model take different requests. Start the server again to "
           "change between them.";
  const std::lock_guard lock(mutex_);
  current_.swap(retired_);
  return std::nullopt;
}

void ModelWatcher::watch(const std::stop_token& stop, std::string tried) {
  std::string seen = tried;
  std::optional<std::string> failure;
  Stopwatch since_try;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kPollInterval)) {
    if (retired_.use_count() == 1) {
      retired_.reset();
      malloc_trim(0);
    }
    const std::string state = state_of(path_);
    const bool is_new = state != tried;
    // Files that are being copied in keep changing.
    if (std::exchange(seen, state) != state || retired_ ||
        !(is_new || (failure && since_try.seconds() > kSecondsToRetry)))
      continue;
    tried = state;
    failure = try_to_switch();
    since_try = Stopwatch();
    if (failure && (!is_new || state_of(path_) != state)) continue;
    metrics_.count_reload(!failure);
    tell_(failure
              ? fmt::format(
                    "Warning: the model {} stays in service, since the new one cannot be used. {}",
                    current_->checksum(), *failure)
              : fmt::format("Switched to the model {}.", current_->checksum()));
  }
}

}  // namespace hotrow
