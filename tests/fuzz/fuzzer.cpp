// libFuzzer's entry points. Usage: fuzzer CORPUS [libFuzzer's options], where the directory CORPUS
// has the name of a parser.

#include <cstdint>

#include "base/error.h"
#include "fuzz/parsers.h"

namespace {

const hotrow::FuzzedParser* chosen_parser = nullptr;
hotrow::Path scratch_directory;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const hotrow::Path corpus = *count > 1 ? (*arguments)[1] : "";
  for (const hotrow::FuzzedParser& parser : hotrow::fuzzed_parsers()) {
    if (corpus.filename() == parser.name) chosen_parser = &parser;
  }
  if (chosen_parser == nullptr) throw hotrow::Error("{} names no parser.", corpus.native());
  scratch_directory = corpus.native() + ".scratch";
  std::filesystem::create_directories(corpus);
  std::filesystem::create_directories(scratch_directory);
  for (int number = 0; const std::string& seed : chosen_parser->seeds(scratch_directory)) {
    hotrow::write_file_atomically(corpus / fmt::format("seed-{}", number++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    chosen_parser->parse(scratch_directory, {reinterpret_cast<const char*>(data), size});
  } catch (const hotrow::DataError&) {  // NOLINT(bugprone-empty-catch): a refusal is a good answer.
  }
  return 0;
}

// Weak, since the test that holds this file has no libFuzzer.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (seed % 4 != 0) return LLVMFuzzerMutate(data, size, most);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  std::mt19937 random(seed);
  hotrow::damage(bytes, random);
  return bytes.copy(reinterpret_cast<char*>(data), most);
}

// NOLINTEND(readability-identifier-naming)
