#include "saved/ledger_file.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

/// The id, its count, and the bits of two doubles: its recent uses and its last time.
using LedgerRow = std::array<int64_t, 4>;

}  // namespace

void write_ledger(const Path& path, const IdLedger& ledger, const Schema& schema) {
  std::vector<TensorInfo> tensors;
  tensors.reserve(schema.sparse.size());
  for (size_t feature = 0; const std::string& name : schema.sparse)
    tensors.push_back({name, "I64", {std::ssize(ledger.uses()[feature++]), LedgerRow().size()}});
  SafetensorsWriter writer(path, tensors);
  for (const IdLedger::Uses& uses : ledger.uses()) {
    std::vector<LedgerRow> rows;
    rows.reserve(uses.size());
    for (const auto& [id, use] : uses) {
      rows.push_back({id, use.count, std::bit_cast<int64_t>(double{use.recent}),
                      std::bit_cast<int64_t>(use.last_time)});
    }
    std::ranges::sort(rows);
    writer.append(rows);
  }
  writer.commit();
}

IdLedger read_ledger(const SafetensorsReader& file, const Schema& schema) {
  IdLedger ledger(std::ssize(schema.sparse));
  for (size_t feature = 0; feature < schema.sparse.size(); ++feature) {
    if (!file.tensors().contains(schema.sparse[feature])) continue;
    const std::vector<int64_t> words = file.integers(schema.sparse[feature]);
    for (size_t at = 0; at + LedgerRow().size() <= words.size(); at += LedgerRow().size()) {
      const auto recent = std::bit_cast<double>(words[at + 2]);
      const auto last_time = std::bit_cast<double>(words[at + 3]);
      if (words[at + 1] < 0 || !(recent >= 0 && recent < 1e17) || std::isnan(last_time)) {
        throw DataError("{}: the counts of {} are not counts. Copy the model again.",
                        file.path().native(), quote(schema.sparse[feature]));
      }
      ledger.uses()[feature][words[at]] = {words[at + 1], static_cast<float>(recent), false,
                                           last_time};
    }
  }
  return ledger;
}

}  // namespace hotrow
