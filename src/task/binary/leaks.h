#pragma once

#include "data/row_sample.h"

namespace hotrow {

/// A warning that names each feature that alone all but decides a label, or "".
std::string check_leaks(const RowSample& train, const Schema& schema);

}  // namespace hotrow
