// The layouts in which a row's bytes are at places that follow from its number, so that threads
// write blocks of rows in any order.

#include <fcntl.h>
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>

#include "base/file.h"
#include "base/text.h"
#include "data/criteo/npy.h"
#include "data/criteo/zip_format.h"
#include "prepare/bag_maps.h"
#include "prepare/blocks.h"
#include "prepare/row_writer.h"

namespace hotrow {
namespace {

constexpr int64_t kStripeWordBytes = sizeof(uint32_t);

/// A range of a file that has `words` 32-bit words for each row.
struct Stripe {
  const File* file;
  int64_t first_byte;
  int64_t words;
  std::function<void(std::span<const RawRecord>, uint32_t* out)> encode;
  /// If set, called with each block once it is encoded.
  std::function<void(int64_t first_row, std::span<const uint32_t>)> observe;
};

class StripedWriter : public RowWriter {
 public:
  StripedWriter(WriterContext context, int64_t first_row)
      : context_(std::move(context)), next_row_(first_row) {}

  /// Opens a file, and keeps what it holds.
  const File& open(const std::string& name) {
    const File& file = files_.emplace_back(
        File::extend(context_.directory / name, std::numeric_limits<int64_t>::max()));
    fcntl(file.descriptor(), F_SETFL, 0);  // With O_APPEND, Linux ignores a write's offset.
    return file;
  }

  /// encode(row, out) writes one row's words.
  Stripe& add(const File& file, int64_t first_byte, int64_t words, auto encode) {
    return stripes_.emplace_back(
        Stripe{&file, first_byte, words, [=](std::span<const RawRecord> rows, uint32_t* out) {
                 for (size_t i = 0; i < rows.size(); ++i) encode(rows[i], out + i * words);
               }});
  }

  void write(std::span<const RawRecord> rows) override {
    constexpr int64_t kBufferWords = 1 << 17;
    constexpr int64_t kBlocksPerFlush = 64;
    const int64_t widest = std::ranges::max(stripes_, {}, &Stripe::words).words;
    const int64_t block_rows = std::clamp<int64_t>(kBufferWords / widest, 1, 2 * kBlockRows);
    Blocks blocks(0, std::ssize(rows), block_rows);
    blocks.share_among(context_.threads, [&] {
      const Pages<uint32_t> buffer(block_rows * widest);
      while (const auto block = blocks.next()) {
        for (const Stripe& stripe : stripes_) {
          write_block(stripe, next_row_ + block->first, rows.subspan(block->first, block->count),
                      buffer.span(0, block->count * stripe.words));
        }
        if (++blocks_written_ % kBlocksPerFlush == 0) start_flush();
      }
    });
    next_row_ += std::ssize(rows);
  }

  std::deque<File> finish() override {
    start_flush();
    return std::move(files_);
  }

 private:
  static void write_block(const Stripe& stripe, int64_t first_row, std::span<const RawRecord> rows,
                          std::span<uint32_t> words) {
    stripe.encode(rows, words.data());
    if (stripe.observe) stripe.observe(first_row, words);
    stripe.file->write_at(stripe.first_byte + first_row * stripe.words * kStripeWordBytes,
                          std::as_bytes(words));
  }

  /// Has the disk work while the threads do, and not only at the end.
  void start_flush() const {
    for (const File& file : files_) sync_file_range(file.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  WriterContext context_;
  int64_t next_row_;
  std::deque<File> files_;
  std::vector<Stripe> stripes_;
  std::atomic<int64_t> blocks_written_ = 0;
};

constexpr auto kEncodeDense = [](const RawRecord& row, uint32_t* out) {
  std::memcpy(out, row.dense.data(), sizeof row.dense);
};

void write_text_at(const File& file, int64_t offset, std::string_view text) {
  file.write_at(offset, std::as_bytes(std::span(text)));
}

/// Adds an archive of stored members in zip64, as numpy.savez writes it.
class NpzWriter final : public StripedWriter {
 public:
  NpzWriter(const WriterContext& context, const std::string& name, int64_t rows)
      : StripedWriter(context, 0), archive_(open(name)) {
    const BagMaps& bags = *context.bags;
    for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
      const int64_t words = bags.size(feature);
      Member& member = members_[feature];
      member.name = fmt::format("{}.npy", feature);
      member.npy_header = npy_header("<i4", {rows, words});
      member.offset = end_;
      member.value_bytes = rows * words * kStripeWordBytes;
      member.add_to_crc(std::as_bytes(std::span(member.npy_header)), member.value_bytes);
      end_ += std::ssize(member.start());
      add(archive_, end_, words, [&bags, feature](const RawRecord& row, uint32_t* out) {
        bags.expand(feature, row.ids[feature], out);
      }).observe = [&member, rows, words](int64_t first, std::span<const uint32_t> block) {
        member.add_to_crc(std::as_bytes(block),
                          ((rows - first) * words - std::ssize(block)) * kStripeWordBytes);
      };
      end_ += member.value_bytes;
    }
  }

  std::deque<File> finish() override {
    std::string directory;
    for (const Member& member : members_) {
      write_text_at(archive_, member.offset, member.start());
      directory +=
          bytes_of(ZipCentralHeader{.member = member.fields(3)}) + member.name +
          bytes_of(ZipExtraHeader{.bytes = 24}, member.bytes(), member.bytes(), member.offset);
    }
    const uint64_t end = end_;
    const auto size = static_cast<uint32_t>(directory.size());
    directory += bytes_of(
        Zip64End{.members_on_disk = kCriteoSparse,
                 .members = kCriteoSparse,
                 .directory_bytes = size,
                 .directory_offset = end},
        Zip64Locator{.end_offset = end + size},
        ZipEnd{
            .members_on_disk = kCriteoSparse, .members = kCriteoSparse, .directory_bytes = size});
    write_text_at(archive_, end_, directory);
    return StripedWriter::finish();
  }

 private:
  struct Member {
    std::string name;
    std::string npy_header;
    int64_t offset = 0;
    int64_t value_bytes = 0;
    std::atomic<uint32_t> crc = 0;

    /// A CRC is linear, so blocks add to it in any order.
    void add_to_crc(std::span<const std::byte> block, int64_t bytes_after) {
      const auto* data = reinterpret_cast<const Bytef*>(block.data());
      crc ^= crc32_combine(crc32_z(0, data, block.size()), 0, bytes_after);
    }
    int64_t bytes() const { return std::ssize(npy_header) + value_bytes; }
    ZipMemberFields fields(int wide_values) const {
      return {.crc = crc,
              .name_bytes = static_cast<uint16_t>(name.size()),
              .extra_bytes = static_cast<uint16_t>(sizeof(ZipExtraHeader) + 8L * wide_values)};
    }
    /// All that precedes the values.
    std::string start() const {
      return bytes_of(ZipLocalHeader{.member = fields(2)}) + name +
             bytes_of(ZipExtraHeader{.bytes = 16}, bytes(), bytes()) + npy_header;
    }
  };

  const File& archive_;
  std::array<Member, kCriteoSparse> members_;
  int64_t end_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> make_npy_writer(const WriterContext& context, const std::string& stem,
                                           int64_t rows) {
  std::unique_ptr<StripedWriter> writer;
  const auto add_npy = [&](const char* suffix, std::string_view dtype, int64_t columns,
                           auto encode) {
    const File& file = writer->open(stem + suffix);
    const std::string header = npy_header(dtype, {rows, columns});
    write_text_at(file, 0, header);
    writer->add(file, std::ssize(header), dtype == "<i8" ? 2 * columns : columns, encode);
  };
  if (context.bags != nullptr) {
    writer = std::make_unique<NpzWriter>(context, stem + "_sparse_multi_hot.npz", rows);
  } else if (writer = std::make_unique<StripedWriter>(context, 0); context.has_wide_ids) {
    add_npy("_sparse.npy", "<i8", kCriteoSparse, [](const RawRecord& row, uint32_t* out) {
      for (const uint32_t id : row.ids) {
        *out++ = id;
        *out++ = 0;
      }
    });
  } else {
    add_npy("_sparse.npy", "<i4", kCriteoSparse, [](const RawRecord& row, uint32_t* out) {
      std::memcpy(out, row.ids.data(), sizeof row.ids);
    });
  }
  add_npy("_dense.npy", "<f4", kCriteoDense, kEncodeDense);
  add_npy("_labels.npy", "<i4", 1, [](const RawRecord& row, uint32_t* out) { *out = row.label; });
  return writer;
}

std::unique_ptr<RowWriter> make_raw_writer(const WriterContext& context, const std::string& name,
                                           int64_t first_row) {
  auto writer = std::make_unique<StripedWriter>(context, first_row);
  const BagMaps* bags = context.bags;
  int64_t words = 1 + kCriteoDense;
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    words += bags == nullptr ? 1 : bags->size(feature);
  }
  writer->add(writer->open(name), 0, words, [bags](const RawRecord& row, uint32_t* out) {
    std::memcpy(out, &row, sizeof row);
    if (bags == nullptr) return;
    out += 1 + kCriteoDense;
    for (int64_t feature = 0; feature < kCriteoSparse; out += bags->size(feature++)) {
      bags->expand(feature, row.ids[feature], out);
    }
  });
  return writer;
}

std::unique_ptr<RowWriter> make_split_binary_writer(const WriterContext& context,
                                                    const std::string& name, int64_t first_row) {
  auto writer = std::make_unique<StripedWriter>(context, first_row);
  writer->add(writer->open(name + "/label.bin"), 0, 1, [](const RawRecord& row, uint32_t* out) {
    *out = std::bit_cast<uint32_t>(static_cast<float>(row.label));
  });
  writer->add(writer->open(name + "/numerical.bin"), 0, kCriteoDense, kEncodeDense);
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    writer->add(writer->open(fmt::format("{}/cat_{}.bin", name, feature)), 0, 1,
                [feature](const RawRecord& row, uint32_t* out) { *out = row.ids[feature]; });
  }
  return writer;
}

}  // namespace hotrow
