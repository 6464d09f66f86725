#include "base/safetensors.h"

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_numbers.h"
#include "base/portable.h"
#include "base/text.h"

namespace hotrow {
namespace {

static_assert(std::endian::native == std::endian::little, "hotrow's files are little-endian");

constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.

/// The size that the type and shape imply, or -1 if they are not valid.
int64_t tensor_bytes(const TensorInfo& tensor) {
  static const std::map<std::string, int64_t> kWidths = {
      {"F64", 8}, {"I64", 8}, {"U64", 8}, {"F32", 4}, {"I32", 4}, {"U32", 4},  {"BF16", 2},
      {"F16", 2}, {"I16", 2}, {"U16", 2}, {"I8", 1},  {"U8", 1},  {"BOOL", 1},
  };
  const auto width = kWidths.find(tensor.dtype);
  if (width == kWidths.end()) return -1;
  int64_t bytes = width->second;
  for (const int64_t extent : tensor.shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) return -1;
  }
  return bytes;
}

template <class T>
std::vector<T> copy_values(const StoredTensor& tensor) {
  std::vector<T> values(tensor.bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), tensor.bytes.data(), tensor.bytes.size());
  return values;
}

}  // namespace

SafetensorsReader::SafetensorsReader(const Path& path)
    : SafetensorsReader(path, std::make_shared<MappedFile>(File::open(path))) {}

SafetensorsReader::SafetensorsReader(const Path& path, std::shared_ptr<const MappedFile> file)
    : path_(path), file_(std::move(file)) {
  const auto damaged = [&](std::string_view cause) {
    return DataError("{}: not a whole safetensors file: {}. Copy or save it again.", path.native(),
                     cause);
  };
  const auto bytes = file_->bytes();
  if (file_->text().starts_with("PK\3\4")) {
    throw DataError(
        "{}: this is a zip file, as torch.save writes. Save the state_dict with "
        "safetensors.torch.save_file instead.",
        path.native());
  }
  uint64_t header_size = 0;
  if (bytes.size() < sizeof header_size) throw damaged("it is too short to have a header");
  std::memcpy(&header_size, bytes.data(), sizeof header_size);
  if (header_size > std::min(kLongestHeader, bytes.size() - sizeof header_size)) {
    throw damaged("its first 8 bytes are not the length of a header");
  }
  const auto data = bytes.subspan(sizeof header_size + header_size);

  try {
    const auto header =
        nlohmann::json::parse(file_->text().substr(sizeof header_size, header_size));
    for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
      if (name == "__metadata__") {
        entry.get_to(metadata_);
        continue;
      }
      const TensorInfo info{name, entry.at("dtype"), whole_numbers(entry.at("shape"))};
      const uint64_t begin = whole_number(entry.at("data_offsets").at(0));
      const uint64_t end = whole_number(entry.at("data_offsets").at(1));
      if (begin > end || end > data.size()) {
        throw damaged(
            fmt::format("tensor {} ends at byte {} of {}", quote(name), end, data.size()));
      }
      if (tensor_bytes(info) != static_cast<int64_t>(end - begin)) {
        throw damaged(fmt::format("tensor {} has {} bytes, which does not fit its type and shape",
                                  quote(name), end - begin));
      }
      tensors_[name] = {info, data.subspan(begin, end - begin)};
    }
  } catch (const nlohmann::json::exception& error) {
    throw damaged(fmt::format("its header is not valid ({})", quote(error.what())));
  }
}

const StoredTensor& SafetensorsReader::tensor(const std::string& name,
                                              std::string_view dtype) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    throw DataError("{}: there is no tensor {}. Check that it is the right file.", path_.native(),
                    quote(name));
  }
  if (found->second.dtype != dtype) {
    throw DataError("{}: tensor {} has type {}. Save it as {}.", path_.native(), quote(name),
                    found->second.dtype, dtype);
  }
  return found->second;
}

std::vector<float> SafetensorsReader::floats(const std::string& name) const {
  return copy_values<float>(tensor(name, "F32"));
}

std::vector<int64_t> SafetensorsReader::integers(const std::string& name) const {
  return copy_values<int64_t>(tensor(name, "I64"));
}

SafetensorsWriter::SafetensorsWriter(const Path& path, const std::vector<TensorInfo>& tensors,
                                     const std::map<std::string, std::string>& metadata)
    : output_(path) {
  auto header = nlohmann::json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  int64_t end = 0;
  for (const TensorInfo& tensor : tensors) {
    const int64_t begin = end;
    end += tensor_bytes(tensor);
    header[tensor.name] = {
        {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {begin, end}}};
  }
  std::string text = header.dump();
  text.resize(round_up(std::ssize(text), 8), ' ');
  append(std::vector<uint64_t>{text.size()});
  output_.file().append(text);
  final_size_ = output_.file().size() + end;
}

void SafetensorsWriter::commit() {
  if (output_.file().size() != final_size_) {
    throw Error("{}: {} bytes were written where the header promises {}. This is a bug in hotrow.",
                output_.file().name(), output_.file().size(), final_size_);
  }
  output_.commit();
}

}  // namespace hotrow
