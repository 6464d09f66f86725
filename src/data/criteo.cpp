#include "data/criteo.h"

#include <fmt/core.h>

namespace hotrow {

const Schema& criteo_schema() {
  static const Schema schema = [] {
    Schema names{.dense = {}, .sparse = {}, .labels = {"label"}};
    for (int i = 0; i < kCriteoDense; ++i) names.dense.push_back(fmt::format("int_{}", i));
    for (int i = 0; i < kCriteoSparse; ++i) names.sparse.push_back(fmt::format("cat_{}", i));
    return names;
  }();
  return schema;
}

}  // namespace hotrow
