#include "plan/imagined_devices.h"

#include <fmt/ranges.h>

#include <regex>

#include "base/host_memory.h"
#include "options/option_table.h"

namespace hotrow {
namespace {

/// Set aside on an imagined GPU for the runtime's context, the code of BLAS, and NCCL or RCCL.
constexpr int64_t kGpuLibraryBytes = int64_t{1} << 30;

/// A recent GPU, as far as counting memory goes.
class ImaginedGpu final : public Backend {
 public:
  std::string kind() const override { return "cuda"; }
  std::string describe() const override { return "GPU"; }
  bool is_native(Precision /*precision*/) const override { return true; }
  int64_t stride_multiple() const override { return 8; }
  int64_t free_bytes() const override { return 0; }
  Buffer allocate(int64_t /*bytes*/) override { refuse(); }
  Buffer allocate_staging(int64_t /*bytes*/) override { refuse(); }
  std::unique_ptr<Stream> make_stream(StreamRole /*role*/, Precision /*precision*/) override {
    refuse();
  }

 private:
  [[noreturn]] static void refuse() {
    throw Error("A plan tried to use its imagined GPU. This is a bug in hotrow.");
  }
};

std::string list_sizes(const std::vector<int64_t>& sizes) {
  std::vector<std::string> parts;
  for (auto first = sizes.begin(); first != sizes.end();) {
    const auto end = std::find_if(first, sizes.end(), [&](int64_t size) { return size != *first; });
    parts.push_back(fmt::format("{} x {}", end - first, format_bytes(*first)));
    first = end;
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

}  // namespace

std::vector<int64_t> parse_devices(const std::string& text) {
  static const std::regex several(R"((\d+) ?[x*] ?(.+))", std::regex::icase);
  std::vector<int64_t> sizes;
  for (const std::string& item : split_list(text)) {
    std::smatch parts;
    const bool has_count = item.size() < 100 && std::regex_match(item, parts, several);
    const int64_t count =
        has_count ? parse_number("devices", parts[1].str(), Range<int64_t>{1, kMostPlannedDevices})
                  : 1;
    const int64_t size = parse_size("devices", has_count ? parts[2].str() : item);
    if (size < 1 << 20 || size > int64_t{1} << 48)
      throw OptionError(
          "--devices has {}. Give each device's memory with its unit, such as 8x24GiB or "
          "24GiB,16GiB.",
          quote(item));
    sizes.insert(sizes.end(), count, size);
    if (std::ssize(sizes) > kMostPlannedDevices)
      throw OptionError("--devices has more than {} devices. Plan for fewer.", kMostPlannedDevices);
  }
  return sizes;
}

ImaginedDevices ImaginedDevices::of(const PlanOptions& options, Job& job) {
  const DeviceOptions& wanted = options.train.device;
  const auto ranks = options.train.launch.local_ranks;
  const bool imagines_gpus = !options.devices.empty() && wanted.kind != DeviceKind::kCpu;
  ImaginedDevices devices{imagines_gpus ? choose_precision(std::make_unique<ImaginedGpu>(), wanted)
                                        : open_device(wanted, job)};
  const Backend& backend = *devices.device.backend;
  const bool imagines_hosts = !options.devices.empty() && !imagines_gpus;
  devices.ranks_per_host =
      options.ranks_per_host.value_or(imagines_hosts ? 1 : kMostPlannedDevices);
  if (options.devices.empty()) {
    const int64_t count = ranks.value_or(1);
    devices.share_memory = backend.identity().empty();
    const int64_t free = backend.free_bytes() / (devices.share_memory ? count : 1);
    devices.memory.assign(count, {free, available_host_memory() / count});
    devices.description =
        fmt::format("{} rank{} on this machine's {}", count, count == 1 ? "" : "s", backend.kind());
    return devices;
  }
  if (ranks && *ranks != std::ssize(options.devices))
    throw OptionError(
        "--nproc_per_node is {}, but --devices has {}. Leave it out: --ranks_per_host says how "
        "many share a host.",
        *ranks, options.devices.size());
  // An imagined host has room for whatever spills, and the plan says how much that is.
  for (const int64_t size : options.devices)
    devices.memory.push_back({std::max<int64_t>(size - (imagines_gpus ? kGpuLibraryBytes : 0), 0),
                              std::numeric_limits<int64_t>::max()});
  devices.description =
      list_sizes(options.devices) +
      (imagines_gpus ? " of GPU, less 1 GiB each for its libraries" : " of CPU memory");
  return devices;
}

std::vector<RankMemory> ImaginedDevices::like_the_largest(int count) const {
  return std::vector<RankMemory>(count, std::ranges::max(memory, {}, &RankMemory::device));
}

}  // namespace hotrow
