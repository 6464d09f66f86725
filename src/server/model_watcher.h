#pragma once

#include <mutex>
#include <thread>
#include "server/served_model.h"

namespace hotrow {

/// Keeps the newest whole model of a folder in service.
class ModelWatcher {
 public:
  using Load = std::function<std::shared_ptr<ServedModel>()>;
  using Tell = std::function<void(const std::string&)>;

  /// Loads the first model, or throws. Its own thread calls `load` and `tell` from then on.
  ModelWatcher(Path path, Load load, Tell tell, ServerMetrics& metrics);

  /// It stays whole for as long as the caller holds it.
  std::shared_ptr<ServedModel> current() const;

 private:
  void watch(const std::stop_token& stop, std::string tried);
  /// Returns why it could not, or nothing.
  std::optional<std::string> try_to_switch();

  Path path_;
  Load load_;
  Tell tell_;
  ServerMetrics& metrics_;
  mutable std::mutex mutex_;
  std::shared_ptr<ServedModel> current_;
  /// It is freed here, where no request waits for that.
  std::shared_ptr<ServedModel> retired_;
  std::jthread thread_;
};

}  // namespace hotrow
