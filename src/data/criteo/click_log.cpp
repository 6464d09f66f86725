#include "data/criteo/click_log.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "base/error.h"
#include "base/parallel_tasks.h"
#include "base/portable.h"
#include "data/criteo/click_world.h"
#include "data/criteo/npy.h"

namespace hotrow {
namespace {

struct TextChunk {
  std::string text;

  void clear() { text.clear(); }

  void add(const Impression& impression) {
    constexpr int kLongestField = 12;  // A tab, a sign and ten digits.
    std::array<char, (1 + kCriteoDense + kCriteoSparse) * kLongestField> line;
    char* end = line.data();
    *end++ = impression.clicked ? '1' : '0';
    for (const auto& count : impression.counts) {
      *end++ = '\t';
      if (count) end = std::to_chars(end, end + kLongestField - 1, *count).ptr;
    }
    for (const auto& id : impression.ids) {
      *end++ = '\t';
      if (!id) continue;
      for (int shift = 28; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[*id >> shift & 15];
    }
    *end++ = '\n';
    text.append(line.data(), end - line.data());
  }
};

struct NpyChunk {
  std::vector<float> dense;
  std::vector<int64_t> sparse;  // Half of the ids would be negative in 32 bits.
  std::vector<int32_t> labels;

  void clear() {
    dense.clear();
    sparse.clear();
    labels.clear();
  }

  void add(const Impression& impression) {
    for (const auto& count : impression.counts) {
      dense.push_back(criteo_dense_transform(count.value_or(0)));
    }
    for (const auto& id : impression.ids) sparse.push_back(id.value_or(0));
    labels.push_back(impression.clicked);
  }
};

/// Fills chunks of rows on all threads and hands them to `write` in order.
template <class Chunk, class Write>
ClickLogSummary generate_chunks(const ClickLogOptions& options, const Write& write) {
  constexpr int64_t kChunkRows = 1024;
  constexpr int64_t kChunksAtOnce = 64;
  constexpr int64_t kMostSummaryRows = 1'000'000;
  if (options.rows < 1) {
    throw OptionError("A click log cannot have {} rows. Ask for at least 1.", options.rows);
  }
  const ClickWorld world(options.world);
  ClickLogSummary summary;
  summary.logits.resize(std::min(options.rows, kMostSummaryRows));
  summary.labels.resize(summary.logits.size());

  std::vector<Chunk> chunks(kChunksAtOnce);
  int64_t clicks = 0;
  for (int64_t first = 0; first < options.rows; first += kChunksAtOnce * kChunkRows) {
    const int64_t used =
        ceil_div(std::min(kChunksAtOnce * kChunkRows, options.rows - first), kChunkRows);
    run_parallel_tasks(used, [&](int64_t i) {
      // Filled away from its neighbours, with which it would share a cache line.
      Chunk chunk = std::move(chunks[i]);
      chunk.clear();
      int64_t chunk_clicks = 0;
      const int64_t begin = first + i * kChunkRows;
      for (int64_t row = begin; row < std::min(begin + kChunkRows, options.rows); ++row) {
        const Impression impression = world.draw(options.seed, row);
        chunk.add(impression);
        chunk_clicks += impression.clicked;
        if (row >= kMostSummaryRows) continue;
        summary.logits[row] = impression.logit;
        summary.labels[row] = impression.clicked;
      }
      chunks[i] = std::move(chunk);
#pragma omp atomic
      clicks += chunk_clicks;
    });
    for (int64_t i = 0; i < used; ++i) write(chunks[i]);
  }
  summary.click_rate = static_cast<double>(clicks) / options.rows;
  return summary;
}

}  // namespace

ClickLogSummary write_click_log_text(const Path& file, const ClickLogOptions& options) {
  AtomicFile output(file);
  ClickLogSummary summary = generate_chunks<TextChunk>(
      options, [&](const TextChunk& chunk) { output.file().append(chunk.text); });
  output.commit();
  return summary;
}

ClickLogSummary write_click_log_npy(const Path& directory, const std::string& stem,
                                    const ClickLogOptions& options) {
  make_directory(directory);
  AtomicFile dense(directory / (stem + "_dense.npy"));
  AtomicFile sparse(directory / (stem + "_sparse.npy"));
  AtomicFile labels(directory / (stem + "_labels.npy"));
  dense.file().append(npy_header("<f4", {options.rows, kCriteoDense}));
  sparse.file().append(npy_header("<i8", {options.rows, kCriteoSparse}));
  labels.file().append(npy_header("<i4", {options.rows, 1}));
  ClickLogSummary summary = generate_chunks<NpyChunk>(options, [&](const NpyChunk& chunk) {
    dense.file().append(std::as_bytes(std::span(chunk.dense)));
    sparse.file().append(std::as_bytes(std::span(chunk.sparse)));
    labels.file().append(std::as_bytes(std::span(chunk.labels)));
  });
  for (AtomicFile* output : {&dense, &sparse, &labels}) output->commit();
  return summary;
}

}  // namespace hotrow
