#include "options/config_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr size_t kLargestConfig = size_t{1} << 20;

std::string place_in(const Path& path, const toml::source_region& region) {
  return fmt::format("{}: line {}", path.native(), region.begin.line);
}

std::string value_text(const Path& path, const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return fmt::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  if (const auto* on = node.as_boolean()) return fmt::to_string(on->get());
  throw OptionError("{}: a value must be text, a number, true, false or a list of those.",
                    place_in(path, node.source()));
}

void collect_entries(const Path& path, const toml::table& table,
                     std::vector<ConfigEntry>& entries) {
  for (const auto& [key, node] : table) {
    if (const auto* group = node.as_table()) {
      collect_entries(path, *group, entries);
      continue;
    }
    ConfigEntry entry{std::string(key.str()), {}, place_in(path, node.source())};
    std::ranges::replace(entry.name, '-', '_');
    if (std::ranges::count(entries, entry.name, &ConfigEntry::name) > 0) {
      throw OptionError("{}: {} is set twice in this file. Keep one.", entry.place,
                        quote(entry.name));
    }
    if (const auto* list = node.as_array()) {
      for (const toml::node& item : *list) entry.values.push_back(value_text(path, item));
    } else {
      entry.values = {value_text(path, node)};
    }
    entries.push_back(std::move(entry));
  }
}

}  // namespace

std::vector<ConfigEntry> read_config_file(const Path& path) {
  std::string text(kLargestConfig + 1, '\0');
  text.resize(File::open(path).read(text));
  if (text.size() > kLargestConfig) {
    throw OptionError("{}: a --config file has at most {}. Check that it is the right file.",
                      path.native(), format_bytes(kLargestConfig));
  }
  std::vector<ConfigEntry> entries;
  try {
    collect_entries(path, toml::parse(text), entries);
  } catch (const toml::parse_error& error) {
    throw OptionError(
        "{}: not valid TOML: {}. Save it as UTF-8, with lines such as interaction_type = \"dcn\" "
        "and over_arch_layer_sizes = [64, 1].",
        place_in(path, error.source()), error.description());
  }
  return entries;
}

}  // namespace hotrow
