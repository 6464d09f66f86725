#include "inputs/remote_inputs.h"

#include "inputs/host_parsing.h"

namespace hotrow {

std::unique_ptr<RemoteCopy> copy_remote_data(DataOptions& data, Job& job, Console& console) {
  std::unique_ptr<RemoteCopy> copy;
  std::optional<ProgressBar> bar;
  const auto show = [&](int64_t bytes, int64_t total) {
    console.stop_if_interrupted();
    job.note_finished_step();
    if (bar->is_due()) bar->show(bytes >> 20, total >> 20);
  };
  const int copier = job.neighbours().front();
  const auto local_path = [&](const std::string& address, RemoteCopy::Extent extent) {
    job.now_doing("copying data from S3", Progress::kWriting);
    const std::string own = job.guard([&]() -> std::string {
      if (job.rank() != copier) return "";
      if (!copy) copy = std::make_unique<RemoteCopy>(cache_directory(data));
      bar.emplace(console, "Copying from S3", "MiB");
      return copy->fetch(address, extent, show);
    });
    return job.all_gather(own, "the copy of the data in S3")[copier];
  };
  for (auto* patterns : {&data.train, &data.val, &data.test, &data.users, &data.items}) {
    for (std::string& pattern : *patterns) {
      if (is_remote(pattern)) pattern = local_path(pattern, RemoteCopy::kDataFiles);
    }
  }
  for (auto* folder : {&data.npy_directory, &data.npz_directory, &data.binary_path}) {
    if (*folder && is_remote((*folder)->native()))
      *folder = local_path(**folder, RemoteCopy::kWholeFolder);
  }
  if (copy) console.say("{}", copy->describe());
  return copy;
}

}  // namespace hotrow
