#pragma once

#include <vector>

#include "base/file.h"
#include "dist/job.h"

namespace hotrow {

/// The first rank of this rank's host.
int first_rank_of_host(const Job& job);

/// All ranks call it. Each host's first rank gives its open `files`, which need have no name, and
/// all ranks of that host get them, whatever user or process namespaces they are in.
std::vector<File> share_files_on_host(Job& job, std::vector<File> files, const char* what);

}  // namespace hotrow
