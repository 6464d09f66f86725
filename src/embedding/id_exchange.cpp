#include "embedding/id_exchange.h"

#include <algorithm>

namespace hotrow {
namespace {

constexpr const char* kWhat = "the next batch's ids";

void start_bags(int64_t rows, Batch& bags) {
  bags.rows = rows;
  bags.offsets.assign(1, 0);
  bags.ids.clear();
}

void select_tables(const Batch& batch, const std::vector<Shard>& shards, Batch& selected) {
  start_bags(batch.rows, selected);
  for (const Shard& shard : shards) {
    const uint32_t* offsets = &batch.offsets[shard.table * batch.rows];
    const uint32_t shift = selected.offsets.back() - offsets[0];
    for (int64_t row = 1; row <= batch.rows; ++row)
      selected.offsets.push_back(offsets[row] + shift);
    selected.ids.insert(selected.ids.end(), batch.ids.begin() + offsets[0],
                        batch.ids.begin() + offsets[batch.rows]);
  }
}

}  // namespace

IdExchange::IdExchange(const Placement& placement, std::unique_ptr<HostChannel> channel)
    : rank_(placement.rank),
      channel_(std::move(channel)),
      replicated_(placement.plan.replicated()),
      received_headers_(placement.ranks) {
  for (int rank = 0; rank < placement.ranks; ++rank)
    owned_.push_back(placement.plan.owned_by(rank));
}

int IdExchange::run(const Batch& batch, int flag, RankBags& bags) {
  select_tables(batch, replicated_, bags.replicated);
  if (!channel_) {
    select_tables(batch, owned_.front(), bags.owned);
    return flag;
  }
  sent_.clear();
  std::vector<Header> headers;
  std::vector<int64_t> send_bytes;
  for (const std::vector<Shard>& shards : owned_) {
    const size_t before = sent_.size();
    pack(batch, shards);
    send_bytes.push_back((sent_.size() - before) * sizeof(uint32_t));
    headers.push_back({send_bytes.back(), static_cast<int32_t>(batch.rows), flag});
  }
  const std::vector<int64_t> header_bytes(headers.size(), sizeof(Header));
  channel_->all_to_all(headers.data(), header_bytes, received_headers_.data(), header_bytes, kWhat);

  std::vector<int64_t> receive_bytes;
  for (const Header& header : received_headers_) {
    receive_bytes.push_back(header.bytes);
    flag = std::max(flag, header.flag);
  }
  received_.resize(std::reduce(receive_bytes.begin(), receive_bytes.end()) / sizeof(uint32_t));
  channel_->all_to_all(sent_.data(), send_bytes, received_.data(), receive_bytes, kWhat);
  bytes_sent_ += sent_.size() * sizeof(uint32_t) - send_bytes[rank_];
  unpack(bags.owned);
  return flag;
}

void IdExchange::pack(const Batch& batch, const std::vector<Shard>& shards) {
  for (const Shard& shard : shards) {
    const std::span offsets =
        std::span(batch.offsets).subspan(shard.table * batch.rows, batch.rows + 1);
    const auto is_not_one = [](uint32_t begin, uint32_t end) { return end - begin != 1; };
    const bool one_each = std::ranges::adjacent_find(offsets, is_not_one) == offsets.end();
    sent_.push_back(one_each ? 1 : 0);
    for (int64_t row = 0; row < batch.rows && !one_each; ++row)
      sent_.push_back(offsets[row + 1] - offsets[row]);
    sent_.insert(sent_.end(), batch.ids.begin() + offsets.front(),
                 batch.ids.begin() + offsets.back());
  }
}

void IdExchange::unpack(Batch& owned) const {
  std::vector<const uint32_t*> cursors;
  int64_t samples = 0;
  for (const uint32_t* block = received_.data(); const Header& header : received_headers_) {
    cursors.push_back(std::exchange(block, block + header.bytes / sizeof(uint32_t)));
    samples += header.samples;
  }
  start_bags(samples, owned);
  for (size_t table = 0; table < owned_[rank_].size(); ++table) {
    for (size_t rank = 0; rank < cursors.size(); ++rank) {
      const uint32_t*& next = cursors[rank];
      const bool one_each = *next++ != 0;
      for (int32_t sample = 0; sample < received_headers_[rank].samples; ++sample) {
        owned.offsets.push_back(owned.offsets.back() + (one_each ? 1 : *next++));
      }
      const size_t ids = owned.offsets.back() - owned.ids.size();
      owned.ids.insert(owned.ids.end(), next, next + ids);
      next += ids;
    }
  }
}

}  // namespace hotrow
