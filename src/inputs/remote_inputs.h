#pragma once

#include "base/console.h"
#include "data/folders/remote_copy.h"
#include "dist/job.h"
#include "options/options.h"

namespace hotrow {

/// Has one rank on each host copy the data that is in S3, and points `data` at the copies on all.
/// They last as long as that rank keeps the result, which is null on the others.
std::unique_ptr<RemoteCopy> copy_remote_data(DataOptions& data, Job& job, Console& console);

}  // namespace hotrow
