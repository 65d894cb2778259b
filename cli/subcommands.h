#pragma once

#include <CLI/CLI.hpp>

#include "cli/invocation.h"

namespace tensoryard::cli {

// CLI11 would split "[1,2]" in two, and take "-:KEY" for an option. Guarded puts a space before
// such an argument to prevent that, and Unguarded removes it.
std::string Guarded(const std::string& argument);
std::string Unguarded(const std::string& argument);

// Adds the subcommands, each of which writes its arguments into `invocation`.
void AddSubcommands(CLI::App& app, Invocation& invocation);

}  // namespace tensoryard::cli
