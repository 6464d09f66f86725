#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/pci_cards.h"
#include "dist/job.h"
#include "options/options.h"

namespace hotrow {

struct Device {
  std::unique_ptr<Backend> backend;
  Precision precision = Precision::kFp32;
  /// Why these were chosen, wherever that is not simply because they were asked for.
  std::vector<std::string> notes;
};

/// This rank's cores. Threads beyond a container's CPU quota only get the whole team throttled.
int default_threads(Job& job);

/// Also sets the number of threads that this thread's parsing and counting will use. All ranks call
/// it. `pci_devices` is where to look for cards that the runtime does not show.
Device open_device(const DeviceOptions& options, Job& job, const Path& pci_devices = kPciDevices);

/// Throws unless this build is for that maker's cards.
void require_build_for(PciCard::Maker maker);

/// The device for a back end that is already open.
Device choose_precision(std::unique_ptr<Backend> backend, const DeviceOptions& options);

}  // namespace hotrow
