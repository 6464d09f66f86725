#include "options/option_page.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

namespace hotrow {
namespace {

std::string markdown_text(const std::string& text) {
  return absl::StrReplaceAll(text, {{"|", "\\|"}, {"<", "&lt;"}, {"*", "\\*"}, {"$", "\\$"}});
}

/// An option's help is its meaning, and then its default in brackets.
std::string row_of(const Option& option) {
  const size_t bracket = option.help.ends_with(']') ? option.help.rfind('[') : option.help.size();
  std::string meaning = option.help.substr(0, bracket);
  meaning.erase(meaning.find_last_not_of(' ') + 1);
  std::string fallback = option.arity == Option::kSwitch ? "off" : "";
  if (bracket < option.help.size())
    fallback = option.help.substr(bracket + 1, option.help.size() - bracket - 2);
  const std::string value =
      option.value_name.empty()
          ? ""
          : " `" + absl::StrReplaceAll(option.value_name, {{"|", "` or `"}}) + "`";
  return fmt::format("| `--{}`{} | {} | {} |\n", option.name, value, markdown_text(meaning),
                     markdown_text(fallback));
}

}  // namespace

std::string option_page(const CommandSyntax& syntax, const OptionTable& table) {
  TrainOptions unused;
  OptionTable of_train;
  add_train_options(of_train, unused);
  const auto is_in = [](const OptionTable& other) {
    return [&other](const Option& option) {
      return std::ranges::count(other.options(), option.name, &Option::name) > 0;
    };
  };
  const bool extends_train =
      syntax.name != "train" && std::ranges::all_of(of_train.options(), is_in(table));
  std::string page = fmt::format("## hotrow {}\n\n{}.\n", syntax.name, syntax.description);
  if (!syntax.positional.empty())
    page += fmt::format("The value of `--{}` may be given alone.\n", syntax.positional);
  if (extends_train) {
    page += "It takes every option of [hotrow train](#hotrow-train), and these.\n";
  } else if (!syntax.footer.empty()) {
    page += "\n" + syntax.footer + "\n";
  }
  std::string group;
  for (const Option& option : table.options()) {
    if (extends_train && is_in(of_train)(option)) continue;
    if (std::exchange(group, option.group) != option.group)
      page += fmt::format("\n**{}**\n\n| Option | Meaning | Default |\n|-|-|-|\n", group);
    page += row_of(option);
  }
  return page;
}

}  // namespace hotrow
