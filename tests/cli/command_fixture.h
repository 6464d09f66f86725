#pragma once

#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/commands.h"
#include "support/scratch.h"

namespace hotrow {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;

  friend void PrintTo(const Outcome& outcome, std::ostream* stream) {
    *stream << "status " << outcome.status << "\n" << outcome.out << outcome.err;
  }
};

template <class... Parts>
auto succeeds(const Parts&... parts) {
  return testing::FieldsAre(0, AllOf(testing::_, HasSubstr(parts)...), testing::_);
}

template <class... Parts>
auto fails(int status, const Parts&... parts) {
  return testing::FieldsAre(status, testing::_, AllOf(HasSubstr("error: "), HasSubstr(parts)...));
}

inline int64_t occurrences(const std::string& text, const std::string& part) {
  return std::ssize(std::vector<std::string>(absl::StrSplit(text, part))) - 1;
}

/// Runs commands in a scratch directory that has train.tsv (500 rows) and val.tsv (200).
class CommandTest : public testing::Test {
 protected:
  static constexpr const char* kTinyModel =
      "--embedding_dim 4 --dense_arch_layer_sizes 8,4 --over_arch_layer_sizes 8,1 "
      "--batch_size 64 --device cpu --precision fp32 --threads 1";

  CommandTest() {
    std::filesystem::current_path(scratch_.path());
    run("generate train.tsv --rows 500 --seed 1");
    run("generate val.tsv --rows 200 --seed 2");
  }
  ~CommandTest() override { std::filesystem::current_path(home_); }

  static Outcome run(const std::string& line) {
    std::ostringstream out;
    std::ostringstream err;
    const int status = run_command(absl::StrSplit(line, ' ', absl::SkipEmpty()), out, err, 0);
    return {status, out.str(), err.str()};
  }
  static Outcome train_on(const std::string& options) {
    return run(fmt::format("train {} {}", kTinyModel, options));
  }
  static Outcome train(const std::string& options) {
    return train_on("--train_data train.tsv --val_data val.tsv " + options);
  }

  static std::string contents(const Path& path) {
    return std::string(MappedFile(File::open(path)).text());
  }
  static nlohmann::json summary(const Path& directory) {
    return nlohmann::json::parse(contents(directory / "summary.json"));
  }
  static std::string weights(const Path& directory) {
    return contents(directory / "model/dense.safetensors") +
           contents(directory / "model/tables-00000.safetensors");
  }
  void write(const std::string& name, std::string_view text) const { scratch_.write(name, text); }

 private:
  Path home_ = std::filesystem::current_path();
  ScratchDir scratch_;
};

}  // namespace hotrow
