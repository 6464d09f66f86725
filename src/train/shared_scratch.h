#pragma once

#include "base/partial_path.h"
#include "inputs/host_parsing.h"
#include "spec/settings.h"

namespace hotrow {

/// A directory that all ranks see, and that goes with this object. They all make one together.
class SharedScratch {
 public:
  /// It lies in --output_dir, or else among the temporary files.
  SharedScratch(const Settings& settings, Job& job) {
    const std::optional<Path>& output = settings.output.directory;
    if (!output && std::ssize(job.neighbours()) < job.ranks()) return;
    if (job.is_leader())
      own_ = PartialDirectory::temporary(output ? *output : cache_directory(settings.data));
    const Path made = job.broadcast(own_ ? own_->path() : "", "a directory to keep models in");
    path_ = output ? *output / made.filename() : made;
  }

  /// Empty on several hosts without --output_dir.
  const Path& path() const { return path_; }

 private:
  std::unique_ptr<PartialDirectory> own_;  ///< On rank 0.
  Path path_;
};

}  // namespace hotrow
