#pragma once

#include "data/batch.h"
#include "dist/host_channel.h"
#include "embedding/placement.h"

namespace hotrow {

/// The bags that one rank pools. Neither batch has dense values or labels.
struct RankBags {
  Batch replicated;  ///< Its own samples, in the replicated tables.
  Batch owned;       ///< The whole global batch, in the tables that it holds rows of.
};

/// Sends each table's ids to the ranks that hold it, from host memory and a batch ahead.
///
/// Ids travel before the multi-hot expansion, which makes them up to a hundred times fewer. Every
/// holder of a split table gets all of its ids, expands them and keeps its own rows.
class IdExchange {
 public:
  /// With one rank, `channel` may be null.
  IdExchange(const Placement& placement, std::unique_ptr<HostChannel> channel);

  /// `batch` is this rank's slice, with table rows for ids. Returns the largest `flag` of any rank.
  int run(const Batch& batch, int flag, RankBags& bags);

  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  struct Header {
    int64_t bytes;
    int32_t samples;
    int32_t flag;
  };

  void pack(const Batch& batch, const std::vector<Shard>& shards);
  void unpack(Batch& owned) const;

  int rank_;
  std::unique_ptr<HostChannel> channel_;
  std::vector<Shard> replicated_;
  std::vector<std::vector<Shard>> owned_;  ///< By rank.
  std::vector<Header> received_headers_;
  /// For each table: whether every bag has one id; if not, each bag's length; then the ids.
  std::vector<uint32_t> sent_;
  std::vector<uint32_t> received_;
  std::atomic<int64_t> bytes_sent_ = 0;
};

}  // namespace hotrow
