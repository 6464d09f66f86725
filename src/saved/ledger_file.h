#pragma once

#include "base/safetensors.h"
#include "features/updates/id_ledger.h"

namespace hotrow {

constexpr const char* kLedgerFile = "id_counts.safetensors";

void write_ledger(const Path& path, const IdLedger& ledger, const Schema& schema);
/// For the features of `schema`. Those that the file lacks have no ids.
IdLedger read_ledger(const SafetensorsReader& file, const Schema& schema);

}  // namespace hotrow
