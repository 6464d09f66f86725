#include "data/criteo/criteo_records.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "data/criteo/prepared_record.h"

namespace hotrow {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr int64_t kRecordsSampled = 1024;

int64_t raw_record_bytes(const std::vector<int64_t>& bag_sizes) {
  return kWordBytes * std::reduce(bag_sizes.begin(), bag_sizes.end(), 1 + kCriteoDense);
}

/// Calls `visit` with the label and the dense values of the first records, as words.
void sample_raw_records(std::span<const std::byte> bytes, int64_t record_bytes, const auto& visit) {
  const int64_t rows = std::min(std::ssize(bytes) / record_bytes, kRecordsSampled);
  for (int64_t row = 0; row < rows; ++row) {
    std::array<uint32_t, 1 + kCriteoDense> words{};
    std::memcpy(words.data(), &bytes[row * record_bytes], sizeof words);
    visit(words[0], std::span(words).subspan(1));
  }
}

/// Why the file cannot hold records of this size, or nothing.
std::string raw_record_misfit(std::span<const std::byte> bytes, int64_t record_bytes) {
  bool has_labels = true;
  sample_raw_records(bytes, record_bytes, [&](uint32_t label, auto) { has_labels &= label <= 1; });
  if (!has_labels) return "they would not all start with a label of 0 or 1";
  if (bytes.size() % record_bytes == 0) return "";
  return fmt::format("{} bytes would be left over, as if it were cut off",
                     bytes.size() % record_bytes);
}

/// HugeCTR's older files hold counts. Read as floats, those below 2^23 would be subnormal.
bool has_dense_counts(std::span<const std::byte> bytes, int64_t record_bytes) {
  int64_t votes = 0;
  sample_raw_records(bytes, record_bytes, [&](uint32_t, std::span<const uint32_t> dense) {
    for (const uint32_t word : dense) votes += word == 0 ? 0 : word < 1U << 23 ? 1 : -1;
  });
  return votes > 0;
}

/// Ids that are read as floats are mostly subnormal, which no transformed count is.
bool has_only_dense_floats(std::span<const std::byte> bytes, int64_t record_bytes) {
  bool are_floats = true;
  sample_raw_records(bytes, record_bytes, [&](uint32_t, std::span<const uint32_t> dense) {
    for (const uint32_t word : dense) are_floats &= word == 0 || word >= 1U << 23;
  });
  return are_floats;
}

StoredColumn map_split_binary_file(const Path& path, StoredType type, int64_t width, int64_t rows) {
  MappedFile file(File::open(path));
  const int64_t bytes = std::ssize(file.bytes());
  if (bytes != rows * width * kWordBytes) {
    throw DataError(
        "{}: it has {} bytes, but the {} rows of label.bin need {}. Copy the files again, or make "
        "them with `hotrow prepare`: similar formats that store values in fewer than four bytes "
        "are not supported.",
        path.native(), format_count(bytes), format_count(rows),
        format_count(rows * width * kWordBytes));
  }
  return {path, std::make_shared<MappedRows>(std::move(file), width * kWordBytes), type, width};
}

}  // namespace

ShardRange map_raw_records(const File& file, const std::vector<int64_t>& bag_sizes) {
  MappedFile mapped(file);
  const int64_t record_bytes = raw_record_bytes(bag_sizes);
  const bool counts = has_dense_counts(mapped.bytes(), record_bytes);
  const auto rows = std::make_shared<MappedRows>(std::move(mapped), record_bytes);
  int64_t words = 0;
  const auto next = [&](StoredType type, int64_t width) {
    words += width;
    return StoredColumn{file.name(), rows, type, width, (words - width) * kWordBytes};
  };
  StoredShard shard{next(StoredType::kInt32, 1),
                    next(counts ? StoredType::kCount : StoredType::kFloat32, kCriteoDense)};
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    shard.bags[feature] = next(StoredType::kInt32, bag_sizes[feature]);
  }
  return whole_shard(std::move(shard));
}

ShardRange open_raw_records(const Path& path, std::vector<int64_t> multi_hot_sizes,
                            std::string_view remedy) {
  const File file = File::open(path);
  const MappedFile mapped(file);
  if (mapped.bytes().empty()) {
    throw DataError("{}: the file is empty. Check that it was written in full.", file.name());
  }
  if (!multi_hot_sizes.empty() && multi_hot_sizes.size() != kCriteoSparse) {
    throw OptionError("--multi_hot_sizes has {} values, but {} has {} features. Give one each.",
                      multi_hot_sizes.size(), file.name(), kCriteoSparse);
  }
  const std::vector<int64_t> one_hot(kCriteoSparse, 1);
  std::vector<std::vector<int64_t>> guesses = {one_hot};
  const auto prepared = PreparedSplit::find(path);
  if (prepared) {
    if (!prepared->record.multi_hot_sizes.empty()) guesses = {prepared->record.multi_hot_sizes};
    prepared->check_rows(std::ssize(mapped.bytes()) / raw_record_bytes(guesses.front()));
  } else if (!multi_hot_sizes.empty() && multi_hot_sizes != one_hot) {
    guesses.insert(guesses.begin(), std::move(multi_hot_sizes));
  }
  std::vector<std::string> misfits;
  std::erase_if(guesses, [&](const std::vector<int64_t>& sizes) {
    const std::string misfit = raw_record_misfit(mapped.bytes(), raw_record_bytes(sizes));
    if (misfit.empty()) return false;
    misfits.push_back(fmt::format("of {} bytes ({})", raw_record_bytes(sizes), misfit));
    return true;
  });
  if (guesses.empty()) {
    if (remedy.empty()) remedy = "Give the --multi_hot_sizes that it was written with";
    throw DataError("{}: the file does not hold raw records {}. {} it again.", file.name(),
                    fmt::join(misfits, " or "),
                    prepared ? "Copy or prepare" : fmt::format("{}, or copy", remedy));
  }
  // Several one-hot records, end to end, pass for a multi-hot one. The reverse takes ids that pass
  // for labels and for dense values.
  if (guesses.size() > 1 && !has_only_dense_floats(mapped.bytes(), raw_record_bytes(one_hot))) {
    throw DataError(
        "{}: it can be read as records of {} bytes, with bags, and of {}, with one id for each "
        "feature. Make it with `hotrow prepare`, whose record says which; or, if it has one id for "
        "each, train without --multi_hot_sizes.",
        file.name(), raw_record_bytes(guesses.front()), raw_record_bytes(one_hot));
  }
  return map_raw_records(file, guesses.back());
}

ShardRange open_split_binary(const Path& directory) {
  const Path labels = directory / "label.bin";
  const int64_t rows = File::open(labels).size() / kWordBytes;
  if (rows == 0) {
    throw DataError("{}: the file has no rows. Check that it was written in full.",
                    labels.native());
  }
  StoredShard shard{
      map_split_binary_file(labels, StoredType::kFloat32, 1, rows),
      map_split_binary_file(directory / "numerical.bin", StoredType::kFloat32, kCriteoDense, rows)};
  for (int64_t feature = 0; feature < kCriteoSparse; ++feature) {
    shard.bags[feature] = map_split_binary_file(directory / fmt::format("cat_{}.bin", feature),
                                                StoredType::kInt32, 1, rows);
  }
  return whole_shard(std::move(shard));
}

}  // namespace hotrow
