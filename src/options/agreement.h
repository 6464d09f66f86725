#pragma once

#include <map>
#include <string>

#include "dist/job.h"
#include "options/options.h"

namespace hotrow {

/// Throws an OptionError that names each fact in which ranks differ, and who has what.
void require_agreement(Job& job, const std::map<std::string, std::string>& facts,
                       const char* remedy);

/// The version, and the options but for those that may differ from host to host.
void require_same_options(Job& job, const GivenOptions& given);

}  // namespace hotrow
