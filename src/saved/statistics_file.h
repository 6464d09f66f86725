#pragma once

#include "base/safetensors.h"
#include "features/statistics/id_statistics.h"

// A model's id statistics as one safetensors file. docs/reference/model-format.md specifies it.

namespace hotrow {

constexpr const char* kStatisticsFile = "statistics.safetensors";

void write_statistics(const Path& path, const IdStatistics& statistics, const Schema& schema);

/// Throws a DataError unless they fit the schema and the labels.
IdStatistics read_statistics(const SafetensorsReader& file, const Schema& schema,
                             const Labels& labels);

}  // namespace hotrow
