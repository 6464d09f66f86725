#pragma once

#include "task/labels.h"

namespace hotrow {

inline Labels binary_labels(int64_t count) {
  return Labels(std::vector<std::string>(count, "label"));
}

}  // namespace hotrow
