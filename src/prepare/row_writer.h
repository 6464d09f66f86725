#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>

#include "data/criteo/criteo_records.h"

namespace hotrow {

class BagMaps;

/// Takes rows in order, and writes them on all threads.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  virtual void write(std::span<const RawRecord> rows) = 0;
  /// Returns the complete files, which may not be on the disk yet.
  virtual std::deque<File> finish() = 0;
};

struct WriterContext {
  Path directory;
  int threads = 1;
  bool has_wide_ids = false;      ///< Whether ids may be 2^31 or more.
  const BagMaps* bags = nullptr;  ///< Null without the multi-hot expansion.
};

/// What a Parquet writer takes at a time. The others take only a buffer for each thread.
constexpr int64_t kParquetWriterBytes = 24 << 20;

// Names are relative to the context's directory, and their own directories must exist.

/// The three files of a stem: with `bags`, an .npz for the ids.
std::unique_ptr<RowWriter> make_npy_writer(const WriterContext& context, const std::string& stem,
                                           int64_t rows);
/// These two start at `first_row` of files whose earlier rows they keep.
std::unique_ptr<RowWriter> make_raw_writer(const WriterContext& context, const std::string& name,
                                           int64_t first_row);
std::unique_ptr<RowWriter> make_split_binary_writer(const WriterContext& context,
                                                    const std::string& name, int64_t first_row);
std::unique_ptr<RowWriter> make_parquet_writer(const WriterContext& context,
                                               const std::string& name);

}  // namespace hotrow
