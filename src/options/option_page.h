#pragma once

#include "options/arguments.h"

namespace hotrow {

/// Asks a command for its part of docs/reference/options.md, and hotrow for the whole page.
constexpr const char* kPageRequest = "--help=markdown";

/// A command's options as Markdown. The page lists those of `train` once, and other commands that
/// take them all refer to it.
std::string option_page(const CommandSyntax& syntax, const OptionTable& table);

}  // namespace hotrow
