#include "options/arguments.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "options/config_file.h"
#include "options/option_page.h"

namespace hotrow {
namespace {

std::string with_underscores(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

/// "--batch-size=-1" becomes "--batch_size=-1". Throws for a name that the table lacks.
std::string canonical_argument(const std::string& argument, const OptionTable& table) {
  if (!argument.starts_with("--")) return argument;
  const size_t end = std::min(argument.find('='), argument.size());
  const std::string name = with_underscores(argument.substr(2, end - 2));
  if (name != "help" && name != "config") table.find(name);
  // The parser would take the next word for the value.
  if (end + 1 == argument.size()) throw OptionError("--{}= has no value. Give one.", name);
  return "--" + name + argument.substr(end);
}

void apply_config(const Path& path, const OptionTable& table, const CLI::App& app,
                  GivenOptions& given) {
  for (const ConfigEntry& entry : read_config_file(path)) {
    try {
      const Option& option = table.find(entry.name);
      const std::string rival = rival_of(entry.name);
      if (!rival.empty() && app.count("--" + rival) > 0) continue;
      option.set(given[option.name] =
                     option.arity == Option::kMany
                         ? entry.values
                         : std::vector{fmt::format("{}", fmt::join(entry.values, ","))});
    } catch (const OptionError& error) {
      throw OptionError("{}: {}", entry.place, error.what());
    }
  }
}

/// In lines that fit a terminal beside the options' names.
std::string wrapped(std::string text) {
  constexpr size_t kWidth = 68;
  for (size_t start = 0; text.size() - start > kWidth;) {
    const size_t space = text.rfind(' ', start + kWidth);
    if (space == std::string::npos || space < start) break;
    text[space] = '\n';
    start = space + 1;
  }
  return text;
}

void declare(CLI::App& app, const Option& option, bool positional) {
  const std::string name = "--" + option.name + (positional ? "," + option.name : "");
  CLI::Option* declared = app.add_option(name, CLI::callback_t(), wrapped(option.help));
  declared->group(option.group)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  declared->type_name(option.value_name);
  if (option.arity == Option::kSwitch) declared->expected(0);
  if (option.arity == Option::kMany) declared->expected(1, -1)->allow_extra_args();
}

}  // namespace

std::string rival_of(const std::string& name) {
  for (const auto& [one, other] :
       {std::pair{"adagrad", "optimizer"}, {"num_embeddings", "num_embeddings_per_feature"}}) {
    if (name == one || name == other) return name == one ? other : one;
  }
  return "";
}

std::optional<GivenOptions> parse_arguments(const CommandSyntax& syntax, const OptionTable& table,
                                            std::vector<std::string> arguments, Console& console) {
  if (arguments == std::vector<std::string>{kPageRequest}) {
    console.say("{}", option_page(syntax, table));
    return std::nullopt;
  }
  CLI::App app(syntax.description, "hotrow " + syntax.name);
  app.allow_extras();
  app.footer(syntax.footer);
  std::vector<std::string> configs;
  app.add_option("--config", configs,
                 "Read options from a TOML file. The command line overrides them")
      ->allow_extra_args(false)
      ->type_name("PATH");
  for (const Option& option : table.options())
    declare(app, option, option.name == syntax.positional);

  // Launch lines have a bare "--" before the options, which not every launcher removes.
  std::erase(arguments, "--");
  for (std::string& argument : arguments) argument = canonical_argument(argument, table);
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    console.say("{}", app.help());
    return std::nullopt;
  } catch (const CLI::Error& error) {
    throw OptionError("{}. --help lists the options.", error.what());
  }
  if (!app.remaining().empty()) {
    throw OptionError(
        "{} belongs to no option. Write a list without spaces (1,2,3), and turn a switch off with "
        "--name=false.",
        quote(app.remaining().front()));
  }

  GivenOptions given;
  for (const std::string& config : configs) apply_config(config, table, app, given);
  for (const Option& option : table.options()) {
    const std::vector<std::string>& values = app.get_option("--" + option.name)->results();
    if (values.empty()) continue;
    if (values.back().starts_with("--")) {
      throw OptionError("--{} has no value before {}. Give one.", option.name,
                        quote(values.back()));
    }
    option.set(given[option.name] =
                   option.arity == Option::kMany ? values : std::vector{values.back()});
  }
  return given;
}

}  // namespace hotrow
