#pragma once

#include <string>
#include <vector>

#include "base/console.h"
#include "options/option_table.h"
#include "options/options.h"

namespace hotrow {

struct CommandSyntax {
  std::string name;
  std::string description;
  /// The option that may also be given as a bare word, if any.
  std::string positional;
  std::string footer;  ///< Ends its help.
};

/// The option that says the same thing in other words, or "".
std::string rival_of(const std::string& name);

/// Sets the table's variables from --config, then from the other arguments. Returns what was given,
/// or nothing if they ask for help, which it prints. Throws an OptionError.
std::optional<GivenOptions> parse_arguments(const CommandSyntax& syntax, const OptionTable& table,
                                            std::vector<std::string> arguments, Console& console);

}  // namespace hotrow
