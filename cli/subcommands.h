#pragma once

#include <CLI/CLI.hpp>

#include "cli/invocation.h"

namespace tensoryard::cli {

// CLI11 would split "[1,2]" in two, and take "-:KEY" for an option, so they pass through it behind
// a space.
std::string Guarded(const std::string& argument);
std::string Unguarded(const std::string& argument);

// Each writes its arguments into the invocation.
void AddSubcommands(CLI::App& app, Invocation& invocation);

}  // namespace tensoryard::cli
