#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "options/names.h"

// Options as data, so that every front end offers the same ones and reads values alike.

namespace hotrow {

struct Option {
  enum Arity { kSwitch, kOne, kMany };

  std::string name;
  std::string group;
  std::string value_name;
  std::string help;
  Arity arity = kOne;
  /// Stores the value. Only a kMany option gets more than one. Throws an OptionError.
  std::function<void(const std::vector<std::string>&)> set;
};

template <class T>
struct Range {
  T least;
  T most;
};

constexpr Range<int64_t> kSizes{1, std::numeric_limits<uint32_t>::max()};

// Each of these throws an OptionError that names `option`.
bool parse_switch(const std::string& option, std::string_view text);
int64_t parse_number(const std::string& option, std::string_view text, Range<int64_t> range);
double parse_number(const std::string& option, std::string_view text, Range<double> range);
/// "16GiB", "24 GB", "1.5g" or a number of bytes. A lone letter is binary, as in Docker and SLURM.
int64_t parse_size(const std::string& option, std::string_view text);
/// "90s", "1h30m", "30d", "2w" or a number of seconds, as seconds.
double parse_duration(const std::string& option, std::string_view text);

template <Named T>
T parse_choice(const std::string& option, std::string_view text) {
  if (const auto value = from_name<T>(text)) return *value;
  throw OptionError("--{} has {}. Use one of: {}.", option, quote(text),
                    fmt::join(names_of(T{}), ", "));
}

template <Named T>
std::string choices_of() {
  return fmt::format("{}", fmt::join(names_of(T{}), "|"));
}

/// Positive whole numbers with commas between them.
LayerSizes parse_sizes(const std::string& option, const std::string& text);
constexpr const char* kSizesValueName = "N,N,...";

std::vector<std::string> split_list(std::string_view text);

/// Binds names to variables, which must outlive it. A variable may be a std::optional.
class OptionTable {
 public:
  const std::vector<Option>& options() const { return options_; }
  /// Throws an OptionError that suggests the nearest name.
  const Option& find(const std::string& name) const;

  /// The heading of the options added from now on.
  void group(std::string title) { group_ = std::move(title); }

  template <class Target>
  void flag(const std::string& name, Target& target, const std::string& help) {
    add(name, "", help, [&target, name](const auto& text) { target = parse_switch(name, text); });
  }

  template <class Target>
  void integer(const std::string& name, Target& target, Range<int64_t> range,
               const std::string& help) {
    add(name, "N", help,
        [&target, name, range](const auto& text) { target = parse_number(name, text, range); });
  }

  template <class Target>
  void real(const std::string& name, Target& target, Range<double> range, const std::string& help) {
    add(name, "X", help,
        [&target, name, range](const auto& text) { target = parse_number(name, text, range); });
  }

  template <Named T, class Target>
  void choice(const std::string& name, Target& target, const std::string& help) {
    add(name, choices_of<T>(), help,
        [&target, name](const auto& text) { target = parse_choice<T>(name, text); });
  }

  void sizes(const std::string& name, std::optional<LayerSizes>& target, const std::string& help);
  void word(const std::string& name, std::string& target, const std::string& help);
  /// Words with commas between them. Repeats of the option add up.
  void words(const std::string& name, std::vector<std::string>& target, const std::string& help);
  /// Each repeat of the option adds one text, whole.
  void texts(const std::string& name, const std::string& value_name,
             std::vector<std::string>& target, const std::string& help);
  void path(const std::string& name, std::optional<Path>& target, const std::string& help);
  /// These two are for data, which may be in S3.
  void data_path(const std::string& name, std::optional<Path>& target, const std::string& help);
  void paths(const std::string& name, std::vector<std::string>& target, const std::string& help);
  /// With no `value_name`, a switch.
  void add(const std::string& name, const std::string& value_name, const std::string& help,
           const std::function<void(const std::string&)>& set);

 private:
  std::string group_ = "Options";
  std::vector<Option> options_;
};

}  // namespace hotrow
