#pragma once

#include "base/safetensors.h"
#include "features/events/event_data.h"

namespace hotrow {

constexpr const char* kEventsFile = "events.safetensors";

/// A ranker keeps only as many of each user's last events as its history has.
void write_event_data(const Path& path, const EventData& data, const Columns& columns);

EventData read_event_data(const SafetensorsReader& file, const Columns& columns);

}  // namespace hotrow
