#include "model/item_search.h"

#include <bit>

namespace hotrow {
namespace {

constexpr int64_t kBlockQueries = 256;

template <class T>
T* upload_into(Scratch& room, Stream& stream, const std::vector<T>& values) {
  T* device = room.array<T>(std::ssize(values));
  stream.upload(device, values);
  return device;
}

}  // namespace

ItemSearch::ItemSearch(Backend& backend, std::span<const float> items, int64_t dim)
    : stream_(backend.make_stream(StreamRole::kCompute, Precision::kFp32)),
      pool_(backend, MemoryPool::kAllocate),
      items_{pool_.array<float>(&MemoryPlan::activations, std::ssize(items)), NumberType::kFloat32,
             std::ssize(items) / dim, dim, dim},
      scores_(pool_.matrix(&MemoryPlan::activations, NumberType::kFloat32, kBlockQueries,
                           std::bit_floor(backend.cache_bytes() / sizeof(float) / kBlockQueries))),
      vectors_(backend),
      offsets_(backend),
      hidden_(backend),
      bars_(backend),
      reached_(backend),
      best_(backend) {
  if (!items.empty()) stream_->upload_bytes(items_.data, items.data(), items_.bytes());
  stream_->wait();
}

ItemSearch::Results ItemSearch::find(const Queries& queries, int64_t count) {
  Stream& stream = *stream_;
  count = std::clamp<int64_t>(items_.rows, 1, count);
  const int64_t size = queries.size(), dim = items_.cols;
  const Matrix vectors{upload_into(vectors_, stream, queries.vectors), NumberType::kFloat32, size,
                       dim, dim};
  const RankItems all{
      .hidden_offsets = upload_into(offsets_, stream, queries.hidden_offsets),
      .hidden = upload_into(hidden_, stream, queries.hidden),
      .best = upload_into(best_, stream, std::vector<ScoredItem>(size * count)),
      .count = count,
      .bars = queries.bars.empty() ? nullptr : upload_into(bars_, stream, queries.bars),
      .reached = upload_into(reached_, stream, std::vector<uint32_t>(size))};
  // Items on the outside, so that each is read from memory once.
  for (int64_t item = 0; item < items_.rows; item += scores_.cols) {
    const Matrix items = items_.shifted(item * dim).top(std::min(scores_.cols, items_.rows - item));
    for (int64_t query = 0; query < size; query += kBlockQueries) {
      const Matrix scores =
          scores_.top(std::min(kBlockQueries, size - query)).columns(0, items.rows);
      stream.run(Product{.a = vectors.shifted(query * dim).top(scores.rows),
                         .b = items,
                         .c = scores,
                         .transpose_b = true});
      stream.run(RankItems{scores, static_cast<uint32_t>(item), all.hidden_offsets + query,
                           all.hidden, all.best + query * count, count,
                           all.bars == nullptr ? nullptr : all.bars + query, all.reached + query});
    }
  }
  Results results{.reached = stream.download(all.reached, size)};
  const std::vector<ScoredItem> heaps = stream.download(all.best, size * count);
  for (auto heap = heaps.begin(); heap != heaps.end(); heap += count) {
    std::vector<ScoredItem>& best = results.best.emplace_back(heap, heap + count);
    std::erase_if(best, [](const ScoredItem& one) { return one.item == ScoredItem{}.item; });
    std::ranges::sort(best, &ScoredItem::beats);
  }
  return results;
}

}  // namespace hotrow
