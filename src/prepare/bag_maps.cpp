#include "prepare/bag_maps.h"

#include <algorithm>
#include <numeric>

#include "base/file.h"
#include "embedding/reference_bags.h"

namespace hotrow {

double BagShapes::bytes() const {
  double bytes = 0;
  for (size_t feature = 0; feature < sizes.size(); ++feature) bytes += 4.0 * words(feature);
  return bytes;
}

void draw_bag_maps(const BagShapes& shapes, const Step& step, PrepareObserver& observer) {
  // Rows that no id uses are drawn too, since the next table's draws come after them.
  std::vector<int64_t> draw_counts(kCriteoSparse);
  bool is_followed = false;
  for (int64_t feature = kCriteoSparse - 1; feature >= 0; --feature) {
    draw_counts[feature] = is_followed ? shapes.table_rows[feature] * (shapes.sizes[feature] - 1)
                                       : shapes.words(feature);
    is_followed |= shapes.sizes[feature] > 1;
  }
  StageProgress progress(observer, "Drawing bags", StageProgress::kIds,
                         std::reduce(draw_counts.begin(), draw_counts.end()));
  step.begin();
  ReferenceBagDraws draws(shapes.distribution);
  const Pages<uint32_t> buffer(1 << 16);
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    File file = File::create(step.file(criteo_schema().sparse[feature]));
    for (int64_t done = 0; done < draw_counts[feature]; done += buffer.size()) {
      const int64_t count = least(buffer.size(), draw_counts[feature] - done);
      draws.fill(shapes.table_rows[feature], buffer.span(0, count));
      const int64_t kept = std::clamp<int64_t>(shapes.words(feature) - done, 0, count);
      file.append(std::as_bytes(buffer.span(0, kept)));
      progress.advance(count);
    }
  }
  step.finish();
  progress.finish();
}

BagMaps::BagMaps(BagShapes shapes, const Step& step, int64_t memory_bytes)
    : shapes_(std::move(shapes)) {
  files_.reserve(kCriteoSparse);
  for (const std::string& name : criteo_schema().sparse)
    files_.push_back(File::open(step.file(name)));

  // Equal shares, with what the small maps leave going to the large ones.
  std::array<int64_t, kCriteoSparse> features{};
  std::iota(features.begin(), features.end(), 0);
  std::ranges::sort(features, {}, [&](int64_t feature) { return shapes_.words(feature); });
  int64_t words_left = memory_bytes / int64_t{sizeof(uint32_t)};
  for (int64_t features_left = kCriteoSparse; const int64_t feature : features) {
    held_[feature] = Pages<uint32_t>(least(shapes_.words(feature), words_left / features_left--));
    read_items(files_[feature], 0, held_[feature].span());
    words_left -= held_[feature].size();
  }
}

void BagMaps::expand(int64_t feature, uint32_t id, uint32_t* bag) const {
  const int64_t others = size(feature) - 1;
  const int64_t first = id * others;
  bag[0] = id;
  if (first + others <= held_[feature].size()) {
    std::ranges::copy(held_[feature].span(first, others), bag + 1);
  } else {
    read_items(files_[feature], first, std::span(bag + 1, others));
  }
}

}  // namespace hotrow
