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

/// An environment variable that says which GPUs a process sees.
struct VisibleDevices {
  std::string variable;
  std::string value;

  bool hides_all() const { return value.empty() || value == "-1"; }
};

/// Those that are set, and that the maker's runtime obeys.
std::vector<VisibleDevices> selection_of(PciCard::Maker maker);
std::string describe(const std::vector<VisibleDevices>& selection);

}  // namespace hotrow
