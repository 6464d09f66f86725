#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace hotrow {

/// A GPU on the machine's bus, whether or not it has a driver.
struct PciCard {
  enum Maker { kNvidia, kAmd } maker;
  std::string address;
};

constexpr const char* kPciDevices = "/sys/bus/pci/devices";

/// By address. Leaves out AMD's integrated graphics, which nobody trains on.
std::vector<PciCard> list_pci_cards(const Path& devices = kPciDevices);

}  // namespace hotrow
