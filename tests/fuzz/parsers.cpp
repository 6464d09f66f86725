#include "fuzz/parsers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "base/error.h"
#include "base/safetensors.h"
#include "base/text.h"
#include "data/criteo/criteo_text_reader.h"
#include "data/criteo/npy.h"
#include "data/criteo/npz.h"
#include "saved/manifest.h"
#include "server/inference_request.h"

namespace hotrow {
namespace {

using Seeds = std::vector<std::string>;

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

Path saved(const Path& path, std::string_view bytes) {
  // Emptying a file in place makes some file systems flush it.
  std::filesystem::remove(path);
  File::create(path).append(bytes);
  return path;
}

std::string loaded(const Path& path) {
  return std::string(MappedFile(File::open(path)).text());
}

void require_within(std::string_view part, std::string_view whole) {
  require(part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size(),
          "values lie within their file");
}

void require_size(const std::vector<int64_t>& shape, int64_t item_bytes, size_t bytes) {
  long double size = item_bytes;
  for (const int64_t extent : shape) {
    require(extent >= 0, "no extent is negative");
    size = extent == 0 || size == 0 ? 0 : size * extent;
  }
  require(size == bytes, "the values fill the shape");
}

Seeds criteo_text_seeds(const Path& /*scratch*/) {
  std::string counts = "-1\t\t260.0", ids, names = "label";
  for (int i = 3; i < kCriteoDense; ++i) counts += fmt::format("\t{}", i * i * i);
  for (uint32_t i = 1; i <= kCriteoSparse; ++i) ids += fmt::format("\t{:08x}", i * 0x9E3779B9);
  for (int i = 1; i < kCriteoFields; ++i) names += "\t" + criteo_column_name(i);
  const std::string row = counts + ids;
  const std::string gappy = counts + "\tNA\t" + ids.substr(27) + "\t";
  std::string csv = fmt::format("A title\r\nId\t{}\r\n7\t\"1\"\t{}\r\n8\t0\t{}", names, row, gappy);
  std::ranges::replace(csv, '\t', ',');
  return {fmt::format("1\t{}\n0\t{}\n1\t{}\n", row, gappy, row), csv,
          fmt::format("{}\n{}\n", row, row.substr(0, row.size() - 9))};
}

std::vector<CriteoRecord> read_criteo_rows(const Path& file, BadRows& bad_rows) {
  CriteoTextReader reader(file, {.bad_rows = &bad_rows, .needs_labels = false});
  std::vector<CriteoRecord> rows;
  for (CriteoBlock block; reader.read(block);) {
    require(block.lines.size() == block.rows.size() &&
                std::ranges::adjacent_find(block.lines, std::greater_equal()) == block.lines.end(),
            "each row has a line of its own");
    rows.insert(rows.end(), block.rows.begin(), block.rows.end());
  }
  return rows;
}

void try_criteo_text(const Path& scratch, std::string_view bytes) {
  is_criteo_text(bytes);
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view line = take_line(rest);
    CriteoRecord quick{}, slow{};
    if (!parse_criteo_line(line, {}, quick)) {
      require(!explain_criteo_line(line, {}).empty(), "a refusal has a cause");
    } else if (std::ssize(line) < kLongestCriteoLine) {
      require(parse_criteo_line(fmt::format(" {}", line), {}, slow) && quick == slow,
              "padding, which leaves the clean path, changes nothing");
    }
  }
  const Path file = saved(scratch / "input.tsv", bytes);
  BadRows skipping{.are_skipped = true}, strict;
  const auto rows = read_criteo_rows(file, skipping);
  for (const CriteoRecord& row : rows) {
    require(
        row.label <= 1 && std::ranges::all_of(row.dense, [](float x) { return x >= 0 && x < 44; }),
        "labels and dense values are in range");
  }
  try {
    require(read_criteo_rows(file, strict) == rows && skipping.count == 0,
            "no good row is skipped");
  } catch (const DataError&) {
    require(skipping.count > 0, "a bad row is counted");
    throw;
  }
}

Seeds npy_seeds(const Path& /*scratch*/) {
  return {npy_header("<f4", {2, 3}) + std::string(24, 'x'),
          npy_header("<i8", {1}) + std::string(8, 'x')};
}

void try_npy(const Path& scratch, std::string_view bytes) {
  const NpyArray array = parse_npy(scratch / "input.npy", bytes);
  require_within(array.values, bytes);
  require_size(array.shape, array.item_bytes, array.values.size());
}

Seeds npz_seeds(const Path& /*scratch*/) {
  return {loaded(HOTROW_FIXTURES "/fuzz/plain.npz"), loaded(HOTROW_FIXTURES "/fuzz/zip64.npz")};
}

void try_npz(const Path& scratch, std::string_view bytes) {
  for (const auto& [name, member] : parse_npz(scratch / "input.npz", bytes)) {
    require_within(member, bytes);
    try_npy(scratch, member);
  }
}

Seeds safetensors_seeds(const Path& scratch) {
  SafetensorsWriter writer(scratch / "seed", {{"w", "F32", {2, 3}}, {"ids", "I64", {1}}},
                           {{"format", "pt"}});
  writer.append(std::vector<float>(8));
  writer.commit();
  return {loaded(scratch / "seed")};
}

void try_safetensors(const Path& scratch, std::string_view bytes) {
  const SafetensorsReader file(saved(scratch / "input.safetensors", bytes));
  for (const auto& [name, tensor] : file.tensors()) {
    require_within({reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size()},
                   file.file().text());
    if (tensor.dtype == "F32") require_size(tensor.shape, 1, file.floats(name).size());
    if (tensor.dtype == "I64") require_size(tensor.shape, 1, file.integers(name).size());
  }
}

Seeds manifest_seeds(const Path& scratch) {
  const NumberTransform transform{0, 9, 4, 2, {1, 2.5}, {0, 1}};
  const Columns columns{
      .used = {{"n", Role::kNumber, transform}, {"c", Role::kList}, {"y", Role::kLabel}}};
  const Manifest manifest{.schema = columns.schema(),
                          .model = {.dense_features = 1,
                                    .embedding = {.features = {{"n", 5}, {"c", 7}}, .dim = 4},
                                    .dense_layers = {4},
                                    .over_layers = {8, 1},
                                    .interaction = InteractionType::kDcn,
                                    .dcn_layers = 2},
                          .weight_files = {"weights"},
                          .files = {{"weights", {1, "0123456789abcdef"}}},
                          .columns = columns};
  manifest.write(scratch);
  return {loaded(scratch / Manifest::kFileName)};
}

void try_manifest(const Path& scratch, std::string_view bytes) {
  const Path file = saved(scratch / Manifest::kFileName, bytes);
  const Manifest manifest = Manifest::parse(bytes, file);
  for (const FeatureConfig& table : manifest.model.embedding.features) {
    require(table.rows > 0 && table.initial_bound >= 0 && std::isfinite(table.initial_bound),
            "a table has rows, which start finite");
  }
  manifest.write(scratch);
  const std::string written = loaded(file);
  try {
    Manifest::parse(written, file).write(scratch);
  } catch (const DataError& error) {
    require(false, error.what());
  }
  require(loaded(file) == written, "what was read is written and read again unchanged");
}

/// An input is the header Inference-Header-Content-Length on a line, and then the body.
Seeds inference_seeds(const Path& /*scratch*/) {
  const std::string json = R"({"id":"7","inputs":[
    {"name":"a","datatype":"BYTES","shape":[2],"parameters":{"binary_data_size":10}},
    {"name":"b","datatype":"FP32","shape":[2,2],"data":[[1,2.5],[3,4]]},
    {"name":"c","datatype":"UINT64","shape":[1,1],"parameters":{"binary_data_size":8}},
    {"name":"d","datatype":"FP16","shape":[2],"parameters":{"binary_data_size":4}}],
    "outputs":[{"name":"y","parameters":{"binary_data":true}}]})";
  return {fmt::format("{}\n{}{}ab{}", json.size(), json, bytes_of(2U),
                      bytes_of(0U, ~uint64_t{0}, 0x3C003C00U)),
          R"(
{"inputs":[{"name":"a","datatype":"BOOL","shape":[1],"data":[true]}]})"};
}

void try_inference(const Path& scratch, std::string_view bytes) {
  const std::string header(take_line(bytes));
  // On the heap and of its exact size, so that a sanitizer sees any read beyond it.
  const std::vector<char> body(bytes.begin(), bytes.end());
  const ServerLimits limits{.rows = 100};
  try {
    const InferenceRequest request({body.data(), body.size()},
                                   header.empty() ? std::nullopt : std::optional(header), limits);
    for (const InferenceRequest::Tensor& tensor : request.inputs) {
      require(tensor.rows <= limits.rows, "the limit on rows holds");
      require_size({tensor.rows, tensor.width}, 1, tensor.values.size());
      for (const CellValue& value : tensor.values) cell_of(value, {});
    }
  } catch (const DataError& error) {
    // A request has no file for its error to name.
    throw DataError("{}: {}", scratch.native(), error.what());
  }
}

}  // namespace

void damage(std::string& bytes, std::mt19937& random) {
  constexpr std::array kNumbers = {
      "0", "-1", "2.5", "1e99", "4294967296", "9223372036854775808", "null", "[]", "\"\"", ""};
  if (bytes.empty()) return;
  const size_t place = random() % bytes.size();
  const size_t length = random() % 12;
  switch (random() % 6) {
    case 0:
      bytes[place] = static_cast<char>(random());
      break;
    case 1:
      bytes.erase(place, length == 0 ? bytes.npos : length);
      break;
    case 2:
      bytes.insert(place, bytes.substr(random() % bytes.size(), length));
      break;
    default:
      const size_t number = std::min(bytes.find_first_of("0123456789", place), bytes.size());
      bytes.replace(number, bytes.find_first_not_of("0123456789.", number) - number,
                    kNumbers[random() % kNumbers.size()]);
  }
}

const std::vector<FuzzedParser>& fuzzed_parsers() {
  static const std::vector<FuzzedParser> parsers = {
      {"criteo_text", criteo_text_seeds, try_criteo_text},
      {"npy", npy_seeds, try_npy},
      {"npz", npz_seeds, try_npz},
      {"safetensors", safetensors_seeds, try_safetensors},
      {"manifest", manifest_seeds, try_manifest},
      {"inference", inference_seeds, try_inference}};
  return parsers;
}

}  // namespace hotrow
