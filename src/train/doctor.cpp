#include "train/doctor.h"

#include "backend/memory_pool.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "options/agreement.h"
#include "options/device.h"
#include "plan/sharding.h"

namespace hotrow {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// The median of a few runs, after one that opens the connections.
template <class Op>
double seconds_of(Collectives& collectives, Stream& stream, const Op& op) {
  std::array<double, 6> seconds{};
  for (double& taken : seconds) {
    const Stopwatch watch;
    collectives.run(stream, op);
    stream.wait();
    taken = watch.seconds();
  }
  std::sort(seconds.begin() + 1, seconds.end());
  return seconds[3];
}

void measure_collectives(Job& job, Backend& backend, Collectives& collectives, Console& console) {
  const int64_t each =
      (int64_t{backend.kind() == "cpu" ? 16 : 256} << 20) / kFloatBytes / job.ranks();
  const int64_t floats = each * job.ranks();
  MemoryPool pool(backend, MemoryPool::kAllocate);
  auto* from = pool.array<float>(&MemoryPlan::activations, floats);
  auto* to = pool.array<float>(&MemoryPlan::activations, floats);
  const auto stream = backend.make_stream(StreamRole::kCompute, Precision::kFp32);
  stream->upload(from, std::vector(floats, 1.0F));
  collectives.run(*stream, AllReduce<float>{from, floats});
  if (stream->download(from, floats) != std::vector(floats, static_cast<float>(job.ranks()))) {
    throw Error("{} gave a wrong sum over ranks. Check the devices and the links between them.",
                collectives.library());
  }

  const auto report = [&](const char* name, double seconds) {
    console.say("{} {} of {}: {:.2f} ms, {:.2f} GB/s", collectives.library(), name,
                format_bytes(floats * kFloatBytes), 1e3 * seconds,
                static_cast<double>(floats * kFloatBytes) / seconds / 1e9);
  };
  const std::vector blocks(job.ranks(), each * kFloatBytes);
  report("all-reduce", seconds_of(collectives, *stream, AllReduce<float>{from, floats}));
  report("all-to-all", seconds_of(collectives, *stream, AllToAll{from, blocks, to, blocks}));
  console.say("{} all-reduce of one number: {:.0f} microseconds", collectives.library(),
              1e6 * seconds_of(collectives, *stream, AllReduce<float>{from, 1}));
}

}  // namespace

void diagnose(const DeviceOptions& options, Job& job, Console& console) {
  console.is_muted = !job.is_leader();
  const Device device = job.guard([&] { return open_device(options, job); });
  Backend& backend = *device.backend;
  std::unique_ptr<Collectives> collectives;
  job.guard([&] {
    console.say("hotrow {}, {}", HOTROW_VERSION, describe(job.launch()));
    const std::string own =
        fmt::format("rank {}: host {}, {}: {}, {} free", job.rank(), host_name(), backend.kind(),
                    backend.describe(), format_bytes(memory_of_rank(backend, job)));
    for (const std::string& line : job.gather(own, "the ranks' devices")) console.say("{}", line);
    for (const std::string& note : device.notes) console.say("Note: {}", note);
    require_agreement(job, {{"hotrow's version", HOTROW_VERSION}, {"the device", backend.kind()}},
                      "All ranks of a job must have the same version and kind of device.");
    if (job.is_alone())
      return console.say(
          "One rank exchanges nothing. To measure communication between ranks, use a launcher or "
          "--nproc_per_node.");
    job.now_doing("measuring collectives");
    collectives = job.open_collectives(backend);
    measure_collectives(job, backend, *collectives, console);
    job.finish();
  });
}

}  // namespace hotrow
