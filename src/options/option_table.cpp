#include "options/option_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <regex>
#include <utility>

#include "data/folders/remote_copy.h"

namespace hotrow {
namespace {

void require_path(const std::string& option, const std::string& text) {
  if (text.empty()) throw OptionError("--{} is empty. Give a path.", option);
}

}  // namespace

bool parse_switch(const std::string& option, std::string_view text) {
  bool value = false;
  if (absl::SimpleAtob(std::string(text), &value)) return value;
  throw OptionError("--{} has {}. Use true or false, or give no value.", option, quote(text));
}

int64_t parse_number(const std::string& option, std::string_view text, Range<int64_t> range) {
  int64_t value = 0;
  if (absl::SimpleAtoi(std::string(text), &value) && value >= range.least && value <= range.most) {
    return value;
  }
  throw OptionError("--{} has {}. Use a whole number from {} to {}.", option, quote(text),
                    range.least, range.most);
}

double parse_number(const std::string& option, std::string_view text, Range<double> range) {
  double value = 0;
  if (absl::SimpleAtod(std::string(text), &value) && value >= range.least && value <= range.most) {
    return value;
  }
  throw OptionError("--{} has {}. Use a number from {} to {}.", option, quote(text), range.least,
                    range.most);
}

int64_t parse_size(const std::string& option, std::string_view text) {
  static const std::regex form(R"((\d{1,18}(?:\.\d{1,9})?) ?(?:([kmgt])(ib|b)?|b)?)");
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  if (std::smatch parts; std::regex_match(lower, parts, form)) {
    const auto power = parts[2].matched ? 1 + std::string_view("kmgt").find(parts[2].str()) : 0;
    const double bytes = std::stod(parts[1]) * std::pow(parts[3] == "b" ? 1000 : 1024, power);
    if (bytes >= 1 && bytes < 0x1p56) return static_cast<int64_t>(bytes);
  }
  throw OptionError("--{} has {}. Use a size such as 512MiB or 16GiB.", option, quote(text));
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items = absl::StrSplit(std::string(text), ',');
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

const Option& OptionTable::find(const std::string& name) const {
  const auto found = std::ranges::find(options_, name, &Option::name);
  if (found != options_.end()) return *found;

  const auto distance = [&](const Option& option) {
    return option.name.starts_with(name) ? 1 : edit_distance(name, option.name);
  };
  const auto nearest = std::ranges::min_element(options_, {}, distance);
  const bool close = distance(*nearest) <= 1 + name.size() / 4;
  throw OptionError(
      "There is no option {}. {}", quote("--" + name),
      close ? fmt::format("Did you mean --{}?", nearest->name) : "--help lists the options.");
}

void OptionTable::add(const std::string& name, const std::string& value_name,
                      const std::string& help, const std::function<void(const std::string&)>& set) {
  options_.push_back({name, group_, value_name, help,
                      value_name.empty() ? Option::kSwitch : Option::kOne,
                      [set](const std::vector<std::string>& values) { set(values.front()); }});
}

double parse_duration(const std::string& option, std::string_view text) {
  // Abseil's units end at the hour.
  static const std::regex days(R"((\d{1,6}(?:\.\d{1,6})?)([dw])(.*))");
  std::string rest(text);
  double seconds = 0;
  if (std::smatch parts; std::regex_match(rest, parts, days)) {
    seconds = std::stod(parts[1]) * (parts[2] == "w" ? 7 : 1) * 86400;
    rest = parts[3].length() > 0 ? parts[3].str() : "0";
  }
  absl::Duration time;
  const bool is_read = absl::ParseDuration(rest, &time) || absl::ParseDuration(rest + 's', &time);
  seconds += absl::ToDoubleSeconds(time);
  if (is_read && seconds > 0 && std::isfinite(seconds)) return seconds;
  throw OptionError("--{} has {}. Use a time above 0, such as 90s, 10m, 2h, 30d or 1w.", option,
                    quote(text));
}

LayerSizes parse_sizes(const std::string& option, const std::string& text) {
  LayerSizes sizes;
  for (const std::string& item : split_list(text))
    sizes.push_back(parse_number(option, item, kSizes));
  return sizes;
}

void OptionTable::sizes(const std::string& name, std::optional<LayerSizes>& target,
                        const std::string& help) {
  add(name, kSizesValueName, help,
      [&target, name](const std::string& text) { target = parse_sizes(name, text); });
}

void OptionTable::word(const std::string& name, std::string& target, const std::string& help) {
  add(name, "NAME", help, [&target, name](const std::string& text) {
    if (text.empty()) throw OptionError("--{} is empty. Give a name.", name);
    target = text;
  });
}

void OptionTable::words(const std::string& name, std::vector<std::string>& target,
                        const std::string& help) {
  options_.push_back({name, group_, "NAME,...", help, Option::kMany,
                      [&target](const std::vector<std::string>& values) {
                        target = split_list(fmt::format("{}", fmt::join(values, ",")));
                        std::erase(target, "");
                      }});
}

void OptionTable::texts(const std::string& name, const std::string& value_name,
                        std::vector<std::string>& target, const std::string& help) {
  options_.push_back({name, group_, value_name, help, Option::kMany,
                      [&target](const std::vector<std::string>& values) { target = values; }});
}

void OptionTable::path(const std::string& name, std::optional<Path>& target,
                       const std::string& help) {
  add(name, "PATH", help, [&target, name](const std::string& text) {
    require_path(name, text);
    if (is_remote(text)) {
      throw OptionError(
          "--{} has {}, but only data can be in S3. Give a local path, and copy the files with "
          "another program.",
          name, quote(text));
    }
    target = text;
  });
}

void OptionTable::data_path(const std::string& name, std::optional<Path>& target,
                            const std::string& help) {
  add(name, "PATH", help, [&target, name](const std::string& text) {
    require_path(name, text);
    target = text;
  });
}

void OptionTable::paths(const std::string& name, std::vector<std::string>& target,
                        const std::string& help) {
  options_.push_back({name, group_, "PATH", help, Option::kMany,
                      [&target, name](const std::vector<std::string>& values) {
                        for (const std::string& text : values) require_path(name, text);
                        target = values;
                      }});
}

}  // namespace hotrow
