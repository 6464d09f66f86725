#include "backend/pci_cards.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iomanip>

#include "base/text.h"

namespace hotrow {
namespace {

/// 0 if the file is not there.
int64_t read_number(const Path& file) {
  int64_t number = 0;
  std::ifstream(file) >> std::setbase(0) >> number;
  return number;
}

}  // namespace

std::vector<PciCard> list_pci_cards(const Path& devices) {
  constexpr int64_t kNvidia = 0x10DE;
  constexpr int64_t kAmd = 0x1002;
  constexpr int64_t kDisplayClass = 0x03;
  constexpr int64_t kAcceleratorClass = 0x12;
  constexpr int64_t kVgaSubclass = 0x0300;
  constexpr int64_t kLeastAmdMemory = int64_t{6} << 30;

  std::vector<PciCard> cards;
  std::error_code no_bus;
  for (const auto& entry : std::filesystem::directory_iterator(devices, no_bus)) {
    const Path& device = entry.path();
    const int64_t vendor = read_number(device / "vendor");
    const int64_t kind = read_number(device / "class");
    if (kind >> 16 != kDisplayClass && kind >> 16 != kAcceleratorClass) continue;
    if (vendor == kNvidia) cards.push_back({PciCard::kNvidia, device.filename()});
    if (vendor != kAmd) continue;
    // Integrated graphics have little memory of their own. Without a driver to say how much, only
    // a compute card is sure not to be one.
    const int64_t memory = read_number(device / "mem_info_vram_total");
    if (memory >= kLeastAmdMemory || (memory == 0 && kind >> 8 != kVgaSubclass)) {
      cards.push_back({PciCard::kAmd, device.filename()});
    }
  }
  std::ranges::sort(cards, {}, &PciCard::address);
  return cards;
}

std::vector<VisibleDevices> selection_of(PciCard::Maker maker) {
  std::vector<VisibleDevices> selection;
  const auto add = [&](const char* variable) {
    const char* value = std::getenv(variable);
    if (value != nullptr) selection.push_back({variable, value});
    return value != nullptr;
  };
  // HIP picks among the cards that ROCr leaves it, by CUDA's variable if its own is not set.
  if (maker == PciCard::kAmd) add("ROCR_VISIBLE_DEVICES");
  if (maker == PciCard::kNvidia || !add("HIP_VISIBLE_DEVICES")) add("CUDA_VISIBLE_DEVICES");
  return selection;
}

std::string describe(const std::vector<VisibleDevices>& selection) {
  std::string text;
  for (const auto& [variable, value] : selection)
    text += (text.empty() ? "" : " with ") + variable + "=" + quote(value);
  return text;
}

}  // namespace hotrow
